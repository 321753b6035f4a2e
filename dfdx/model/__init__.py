"""Stage 3, fit: a formula and pattern counts become a logistic regression."""
