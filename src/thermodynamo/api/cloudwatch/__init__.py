"""The CloudWatch operations that read a table's metrics, and metric math."""
