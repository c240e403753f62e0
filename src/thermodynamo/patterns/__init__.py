"""Access patterns: which requests do the same thing to keys of the same template."""
