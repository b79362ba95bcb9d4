"""Gives the host application a channel, on which the type "away" goes out at once."""

import time
from datetime import timedelta
from typing import Any

from notifications import Item, Recipient
from notifications.channels import Channel, EmailDigest

from .host import Order, db, notifier


class Slow(Channel):
    name = "slow"

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def deliver(self, recipient: Recipient, items: list[Item]) -> None:
        time.sleep(self.seconds)


def add_channel(seconds: float | None) -> None:
    """One that takes this long, or else email."""
    at_once: dict[str, Any] = {"delay": timedelta(0), "min_interval": timedelta(0)}
    channel = EmailDigest(None, **at_once) if seconds is None else Slow(seconds)
    notifier.add_channel(channel)
    notifier.add_type("away", channels=[channel.name])

    @notifier.recipient_loader
    def recipient(user_id: str) -> Recipient:
        db.session.get(Order, int(user_id))  # as a real one reads its user
        return Recipient(email=f"{user_id}@example.com", locale="de", timezone="Europe/Berlin")
