"""Durations, sizes and numbers, read and written as people spell them."""
