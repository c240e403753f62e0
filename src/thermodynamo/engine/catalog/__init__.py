"""Which tables exist, and creating, resizing and deleting them."""
