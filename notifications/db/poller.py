"""A feed for a database that can't signal: it polls the table of wake-ups.

That table's ids must follow commit order with no holes, and its newest row must never be deleted.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Protocol

from ..errors import NotificationsError
from ..inbox.read import Reader
from ..item import Row
from .feed import READ_ROWS, READ_ROWS_EACH, Cursor, Feed
from .place import Place
from .wakeups import Wakeups

POLL_SECONDS = 0.025
WAKEUPS_PER_POLL = 500
WAKEUP_KEPT_SECONDS = 60


class Source(Protocol):
    """A connection on which each read sees all that has been committed. See ``Feed``."""

    waiting_since: float | None

    def open(self) -> Place: ...

    def last_wakeup(self) -> int:
        """The highest id that was ever committed, or 0."""

    def wakeups_after(self, id: int, limit: int) -> Sequence[tuple[int, str]]:
        """Ids and payloads, in order. If there are none, the newest row."""

    def items_after(self, cursors: Sequence[Cursor]) -> list[tuple[int, Row]]: ...

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]: ...

    def is_disconnect(self, error: Exception) -> bool: ...

    def abort(self) -> None: ...

    def close(self) -> None: ...


def items_one_by_one(reader: Reader, cursors: Sequence[Cursor]) -> list[tuple[int, Row]]:
    """``items_after``, with a query for each cursor."""
    found: list[tuple[int, Row]] = []
    for index, (user_id, after) in enumerate(cursors):
        found += [(index, row) for row in reader.after(user_id, after, READ_ROWS_EACH)]
        if len(found) >= READ_ROWS:
            break
    return found[:READ_ROWS]


class Pollers:
    """The pollers of one store, which this process's own commits wake at once."""

    def __init__(self, new_source: Callable[[], Source], seconds: float) -> None:
        self._new_source = new_source
        self._seconds = seconds
        self._pollers: list[weakref.ref[_Poller]] = []

    def new(self) -> Feed:
        poller = _Poller(self._new_source(), self._seconds)
        self._pollers = [*(ref for ref in self._pollers if ref()), weakref.ref(poller)]
        return poller

    def wake(self) -> None:
        for ref in self._pollers:
            if poller := ref():
                poller.wake()


class _Poller:
    def __init__(self, source: Source, seconds: float) -> None:
        self._source = source
        self._seconds = seconds
        self._woken = threading.Event()

    @property
    def waiting_since(self) -> float | None:
        return self._source.waiting_since

    def open(self) -> Place:
        place = self._source.open()
        self._last = self._source.last_wakeup()
        return place

    def wait(self) -> Wakeups:
        self._woken.wait(self._seconds)
        self._woken.clear()
        payloads = dict(self._source.wakeups_after(self._last, WAKEUPS_PER_POLL))
        first = min(payloads, default=self._last)
        if first == self._last:
            return Wakeups()
        if first != self._last + 1:
            raise NotificationsError("commits were missed, or the database was restored")
        self._last = max(payloads)
        return Wakeups.from_payloads(payloads.values())

    def items_after(self, cursors: Sequence[Cursor]) -> list[tuple[int, Row]]:
        return self._source.items_after(cursors)

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]:
        return self._source.unread_up_to(cursors)

    def is_disconnect(self, error: Exception) -> bool:
        return self._source.is_disconnect(error)

    def wake(self) -> None:
        self._woken.set()

    def abort(self) -> None:
        self._source.abort()
        self.wake()

    def close(self) -> None:
        self._source.close()
