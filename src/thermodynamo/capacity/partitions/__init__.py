"""Partitions: the ranges of keys that they hold, their heat, and where one can be split."""
