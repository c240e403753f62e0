"""A recording's access patterns: what each costs, what is wasteful, and what breaks first."""
