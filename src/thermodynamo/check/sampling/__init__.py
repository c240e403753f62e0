"""What one pass over a sample of items shows: units, sizes, and crowded keys."""
