"""Array helpers that know no statistics and no frame: threads, numbering and grouped sums."""
