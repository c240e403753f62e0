"""A Lambda function that reads a table's stream, through an event source mapping."""
