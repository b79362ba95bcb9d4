"""The demo's parts, which app.py puts together."""
