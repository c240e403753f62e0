"""Moves counts of requests, so that its time and memory do not depend on how many there are."""
