"""Plays a workload on the capacity model. Every figure about the future comes from here."""
