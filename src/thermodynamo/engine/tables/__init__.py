"""A table and its indexes: the objects in memory, and the records that are stored for them."""
