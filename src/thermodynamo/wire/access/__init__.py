"""Who may call the server: the checks on browsers, and on SigV4 signatures."""
