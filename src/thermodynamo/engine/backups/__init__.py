"""On-demand backups, and the log of changes behind point-in-time recovery."""
