"""The written report, made from the tables of the verbs."""
