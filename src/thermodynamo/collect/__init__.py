"""Saves what AWS shows of a real table, with read-only calls that read no item."""
