"""The statistics: functions from arrays to arrays."""
