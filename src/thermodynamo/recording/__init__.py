"""Recordings of requests: their format, the recorder that writes one, and their reader."""
