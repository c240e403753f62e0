"""The command that calls a real AWS account."""
