"""Reads a request rate over time from a file: CloudWatch's CSV or JSON, or a plain CSV."""
