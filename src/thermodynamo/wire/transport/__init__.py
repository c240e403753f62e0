"""The HTTP server: listening, connections, parsing, and the limits on each."""
