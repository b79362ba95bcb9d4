"""What our own channels need beside ``deliver``'s arguments, and how they say more than "sent"."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime

from ..db.access import Access
from ..errors import ConfigurationError, NotificationsError
from ..item import Item
from ..recipient import Recipient
from ..settings import Settings
from ..words import Words
from .base import Channel


class Unreachable(NotificationsError):
    """The user has no address, or no device. That is nobody's fault, so it is not logged."""


class TryLater(NotificationsError):
    def __init__(self, reason: str, seconds: float = 0) -> None:
        super().__init__(reason)
        self.seconds = seconds  # the wait that the other side has asked for


@dataclass
class Attempt:
    stored_id: str  # the user's, with their tenant
    settings: Settings
    access: Access
    words: Words  # in the recipient's language
    now: datetime  # when it was claimed, by the database's clock
    left_out: int = 0  # how many older items are unread and unsent, beside those that it has
    is_urgent: bool = False  # all of its items are, and they may overtake older ones
    report: list[str] = field(default_factory=list)  # a line for each device
    faults: list[str] = field(default_factory=list)  # those of the lines that tell of a failure
    mail: bytes | None = None  # what was sent, for tests to see


# Told of each delivery that has succeeded.
Observer = Callable[[Channel, Recipient, list[Item], Attempt], None]

_current: ContextVar[Attempt] = ContextVar("attempt")


@contextmanager
def attempting(attempt: Attempt) -> Iterator[None]:
    token = _current.set(attempt)
    try:
        yield
    finally:
        _current.reset(token)


def current_attempt() -> Attempt:
    try:
        return _current.get()
    except LookupError:
        raise ConfigurationError(
            "A channel's deliver() is for the runner to call.",
            fix="Use notifications.testing.run_due(), or 'flask notifications test'.",
        ) from None
