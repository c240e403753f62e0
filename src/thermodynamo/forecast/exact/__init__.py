"""Plays every request through the real engine, as the check on the flow model."""
