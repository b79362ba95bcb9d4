"""How a process learns of commits: what its listener needs from a database."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from ..errors import ConfigurationError
from ..host import green
from ..item import Row
from .reader import Reader
from .wakeups import Wakeups

T = TypeVar("T")

# One read of the hub holds at most this many notifications, and this many for one cursor.
READ_ROWS = 400
READ_ROWS_EACH = 50

Cursor = tuple[str, int]  # a user, and the last id that they were sent


class Found(NamedTuple):
    rows: list[tuple[int, Row]]  # each with its cursor's index
    # ``Sql.newest_shared`` as each row's own query saw it, by the same index.
    newest_shared: dict[int, int]

    @classmethod
    def of(cls, results: Sequence[Sequence[Any]]) -> Found:
        """Each result is an index, the newest announcement's id and the values of a ``Row``."""
        rows = [(each[0], Row._make(each[2:])) for each in results]
        return cls(rows, {each[0]: each[1] for each in results if each[1]})


def timed(feed: Any, driver: str, call: Callable[[], T]) -> T:
    """Make a call to the database, during which the feed has a ``waiting_since``."""
    feed.waiting_since = time.monotonic()
    try:
        return green.without_blocking(driver, call)
    finally:
        feed.waiting_since = None


class NothingHeard(ConfigurationError):
    """The connection works, but wake-ups don't arrive on it."""


class Feed(Protocol):
    """One process's connection for wake-ups. The hub also reads through it.

    One thread uses a feed; any thread may call ``wake`` and ``abort``. A read for several cursors
    lets other greenlets run, so that a broadcast's first streams write while more is read.
    """

    @property
    def waiting_since(self) -> float | None:
        """The monotonic time since which it has been waiting for the database's answer."""

    def open(self) -> None:
        """Return once every later commit is certain to be heard."""

    @property
    def reader(self) -> Reader:
        """Runs any other query on its connection, once it is open."""

    def wait(self, most_seconds: float) -> Wakeups:
        """Block until a wake-up or a ``wake``. It may return sooner."""

    def items_after(self, cursors: Sequence[Cursor]) -> Found:
        """Read the rows after each cursor, ordered by the cursor's index and then by id."""

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]: ...

    def is_disconnect(self, error: Exception) -> bool:
        """Whether one of its calls has raised this because the connection is gone."""

    def wake(self) -> None: ...

    def abort(self) -> None:
        """Make a blocked call fail."""

    def close(self) -> None: ...
