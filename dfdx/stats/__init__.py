"""Stage 4, measure: functions from arrays to arrays."""
