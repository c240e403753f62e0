"""Many routers on one PostgreSQL database.

Every router reads and writes items itself, and admits them from a recent copy of the model. One of
them is also the leader, which holds the model itself. It learns of each request from a journal,
does the background work, and answers all calls that are not on items.
"""
