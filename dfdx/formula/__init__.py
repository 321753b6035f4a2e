"""A formula and some columns become a design."""
