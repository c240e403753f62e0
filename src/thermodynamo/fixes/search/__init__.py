"""Finds fixes by replaying a whole scenario with changes, until its harm is gone."""
