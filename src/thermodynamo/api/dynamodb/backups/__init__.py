"""Backups, point-in-time recovery, and restoring a table from either."""
