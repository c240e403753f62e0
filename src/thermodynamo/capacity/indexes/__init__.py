"""How a global index is filled: its backlog of writes, and the backfill of a new one."""
