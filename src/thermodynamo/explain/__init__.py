"""Says why a live table throttles, and what would end that."""
