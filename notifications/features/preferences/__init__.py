"""A user's switches, for each type and channel."""
