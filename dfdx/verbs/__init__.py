"""A file for each verb: its arguments, its output schema and its docstring."""
