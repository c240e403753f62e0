"""What becomes of a test's calls to the AWS services that the database does not answer."""
