"""A design and counts become a logistic regression."""
