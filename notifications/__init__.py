"""Live in-app notifications for Flask, on the database and login it already has.

The names below, ``notifications.channels`` and ``notifications.testing`` are the public API. Every
other module is private.
"""

from .actor import Actor
from .errors import ConfigurationError, InvalidNotification, NotificationsError
from .extension import Notifications
from .features.outbox.deliveries import DeliveryRecord
from .host.gunicorn import prepare_worker
from .item import Item, Page
from .recipient import Recipient
from .subject import Subject
from .tenants import Tenant

__all__ = [
    "Actor",
    "ConfigurationError",
    "DeliveryRecord",
    "InvalidNotification",
    "Item",
    "Notifications",
    "NotificationsError",
    "Page",
    "Recipient",
    "Subject",
    "Tenant",
    "prepare_worker",
]
