"""PartiQL's operations, which run statements as the reads and writes of the other operations."""
