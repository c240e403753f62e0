"""The record of what one request did, and the errors, metrics and log lines made from it."""
