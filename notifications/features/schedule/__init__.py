"""Notifications that wait unseen until ``deliver_at``."""
