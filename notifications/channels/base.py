"""What every channel is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from datetime import timedelta

from flask import Flask

from ..item import Item
from ..recipient import Recipient
from ..settings import Settings


class Channel(ABC):
    """A subclass has a ``name`` and a ``deliver``. It may have a ``label``, for the preferences.

    :param delay: how long an item has to stay unread before it goes out.
    :param min_interval: the least time between two deliveries to one user.
    :param concurrency: the most deliveries at once, in all processes together. By default, each
        process makes up to 10.
    """

    name: str
    label: object = None
    delay = timedelta(0)
    min_interval = timedelta(0)
    concurrency: int | None = None

    # The rest of the private names are for this package's own channels.
    _needs_device = False
    _needs_recipient_loader = False
    _offers_timing = False  # on the preferences page

    def __init__(
        self,
        *,
        delay: timedelta | None = None,
        min_interval: timedelta | None = None,
        concurrency: int | None = None,
    ) -> None:
        if delay is not None:
            self.delay = delay
        if min_interval is not None:
            self.min_interval = min_interval
        if concurrency is not None:
            self.concurrency = concurrency

    @abstractmethod
    def deliver(self, recipient: Recipient, items: list[Item]) -> None:
        """Send 1 to 100 unread items, oldest first and in the recipient's language.

        It runs in an application context with no request, on several threads at once. Raise
        ``Undeliverable`` if a retry can't help, or ``NotBefore`` to wait. Any other is retried.
        """

    def _require_settings(self, app: Flask, settings: Settings) -> None:  # noqa: B027
        """Raise ``ConfigurationError`` for what would fail every delivery."""

    def _is_suppressed(self, app: Flask) -> bool:
        """Whether a setting has it take each delivery and send nothing."""
        return False

    def _rest(self) -> None:  # noqa: B027
        """Nothing is due. Let go of what was kept for the next delivery."""
