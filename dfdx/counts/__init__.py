"""Stage 2, reduce: rows become counts, and the counts of separate batches add up."""
