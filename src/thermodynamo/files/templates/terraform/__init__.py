"""Terraform: its source, and the JSON of a plan or a state."""
