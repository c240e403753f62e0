"""DynamoDB's own operations, each with the shape of its request."""
