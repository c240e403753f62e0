"""Findings: what is wrong with a table, and what each fix would do."""
