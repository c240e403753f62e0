"""Application Auto Scaling, for DynamoDB's tables and global indexes."""
