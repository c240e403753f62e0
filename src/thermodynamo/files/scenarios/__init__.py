"""Reads a scenario file. A mistake in it raises ThermodynamoError, as `FILE:LINE: cause`."""

from thermodynamo.files.scenarios.document import read_scenario

__all__ = ["read_scenario"]
