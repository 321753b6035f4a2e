"""Rows become counts, and the counts of separate batches add up."""
