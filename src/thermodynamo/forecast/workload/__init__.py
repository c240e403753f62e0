"""What a forecast plays: tables, traffic, functions and actions."""
