"""What the verbs share: the request, the assessment that answers it, and the fitted model."""
