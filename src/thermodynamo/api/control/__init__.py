"""Operations that AWS does not have: a table's inner state, pausing an index, and faults."""
