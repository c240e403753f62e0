"""The protocols in which metrics are read: CloudWatch's three, and Prometheus's text."""
