"""Reads a request rate over time from a CSV file, such as CloudWatch's export."""
