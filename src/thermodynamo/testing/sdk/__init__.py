"""Hooks in botocore and aiobotocore, through which their clients reach a database."""
