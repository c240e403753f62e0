"""`--harsh`: what AWS may do to a caller, done often and by a seed."""
