"""What every command needs to write to a terminal."""
