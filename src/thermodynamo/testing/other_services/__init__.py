"""Handles a test's calls to other AWS services: they go to moto, or pass through."""
