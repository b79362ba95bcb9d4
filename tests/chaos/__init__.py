"""Racing writers, one-second streams and faults, against real gunicorn and a real database."""
