"""The operations that clients call, by service: each checks its request and calls the engine."""
