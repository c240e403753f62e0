"""Fixes: typed changes to a scenario, and the effect that a forecast finds for each."""
