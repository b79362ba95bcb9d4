"""Real servers and clients for the tests, all on loopback."""
