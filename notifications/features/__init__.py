"""All that a plain inbox can do without."""
