"""The browsers that take a user's pushes."""
