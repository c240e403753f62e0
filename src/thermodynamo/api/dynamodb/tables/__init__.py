"""Creating, describing, changing and deleting tables, with their TTL, tags and policies."""
