"""What the verbs share: their options, the run through the stages, and the output table."""
