"""How a process learns of commits: what its listener needs from a database."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from ..errors import ConfigurationError
from ..item import Row
from .wakeups import Wakeups

# One read of the hub holds at most this many notifications, and this many for one cursor.
READ_ROWS = 400
READ_ROWS_EACH = 50

Cursor = tuple[str, int]  # a user, and the last id that they were sent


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

    def wait(self) -> Wakeups:
        """Block until a wake-up or a ``wake``, but for a few seconds at most."""

    def items_after(self, cursors: Sequence[Cursor]) -> list[tuple[int, Row]]:
        """Rows after each cursor, with that cursor's index, ordered by index and id."""

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]: ...

    def is_disconnect(self, error: Exception) -> bool:
        """Whether one of its calls has raised this because the connection is gone."""

    def wake(self) -> None: ...

    def abort(self) -> None:
        """Make a blocked call fail."""

    def close(self) -> None: ...
