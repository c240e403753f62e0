"""The commands that forecast from files, with no server: `simulate` and `check`."""
