"""The commands that inspect or change a running server, through its control API."""
