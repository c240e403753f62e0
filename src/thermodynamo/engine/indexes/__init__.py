"""Keeping secondary indexes in step with their table: entries, the queue, and backfills."""
