"""Measurements of speed, memory, and the size and power of the tests. All data is simulated."""
