"""Readers of item files: DynamoDB's exports, JSON, CSV and NoSQL Workbench's sample items."""
