"""Reading and writing items, and charging capacity for it."""
