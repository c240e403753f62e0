"""Keeps the calls of a test's child processes from reaching AWS."""
