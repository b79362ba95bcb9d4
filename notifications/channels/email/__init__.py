"""Email: a digest, its headers, its link to unsubscribe, and SMTP."""
