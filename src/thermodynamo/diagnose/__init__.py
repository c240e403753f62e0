"""Explains a real table from what AWS shows of it."""
