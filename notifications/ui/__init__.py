"""The template tags, with their labels, templates, scripts and styles."""
