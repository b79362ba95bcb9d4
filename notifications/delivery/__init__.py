"""From the doorbell to a client's socket. Nothing here knows SQL."""
