"""The HTTP routes of the control API, under /_thermo."""
