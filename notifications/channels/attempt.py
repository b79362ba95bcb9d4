"""What our own channels need beside ``deliver``'s arguments, and how they say more than "sent"."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from ..db.access import Access
from ..errors import ConfigurationError, NotificationsError
from ..item import Item
from ..recipient import Recipient
from ..rendering import Language
from ..settings import Settings
from ..words import Words
from .base import Channel


class Unreachable(NotificationsError):
    """The user has no address, or no device. That is nobody's fault, so nobody is warned."""


class TryLater(NotificationsError):
    def __init__(self, reason: str, seconds: float = 0) -> None:
        super().__init__(reason)
        self.seconds = seconds  # the wait that the other side has asked for


@dataclass
class Attempt:
    stored_id: str  # the user's, with their tenant
    settings: Settings
    access: Access
    language: Language  # the recipient's
    now: datetime  # by the database's clock
    zone: tzinfo  # the one in effect for them
    # By type, how many more items are unread and unsent, beside those that it has.
    others: Mapping[str, int] = field(default_factory=dict)
    every: str | None = None  # "day" or "week", if it is such a delivery
    is_urgent: bool = False  # all of its items are, and they may overtake older ones
    report: list[str] = field(default_factory=list)  # a line for each device
    faults: list[str] = field(default_factory=list)  # those of the lines that tell of a failure
    caveat: str | None = None  # for the log, about a delivery that has succeeded
    mail: bytes | None = None  # what was sent, for tests to see

    @property
    def words(self) -> Words:
        return self.language.words

    @property
    def left_out(self) -> int:
        return sum(self.others.values())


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
