"""Copies what is sound in a damaged SQLite store to a new one, and says what was lost."""
