"""Finds the cheapest capacity for a scenario's tables that loses no more than is allowed."""
