"""A feed for a database that can't signal: it polls the table of wake-ups.

That table's ids must follow commit order with no holes, and its newest row must never be deleted.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Protocol, TypeVar

from ..errors import NotificationsError
from ..item import Row
from .feed import READ_ROWS, READ_ROWS_EACH, Cursor, Feed
from .place import Place
from .reads import Reader
from .selection import Selection
from .wakeups import Wakeups

T = TypeVar("T")

POLL_SECONDS = 0.025
WAKEUPS_PER_POLL = 500


class Source(Protocol):
    """A connection on which each read sees all that has been committed."""

    def locate(self) -> Place: ...

    def last_wakeup(self) -> int:
        """The highest id that was ever committed, or 0."""

    def wakeups_after(self, id: int, limit: int) -> Sequence[tuple[int, str]]:
        """Ids and payloads, in order. If there are none, the newest row."""

    def read(self, reads: Callable[[Reader], T]) -> T:
        """Run some quick reads, and start them again if a lock is in the way."""


class Pollers:
    """The pollers of one store, which this process's own commits wake at once."""

    def __init__(
        self, connect: Callable[[], AbstractContextManager[Source]], seconds: float
    ) -> None:
        self._connect = connect
        self._seconds = seconds
        self._pollers: list[weakref.ref[_Poller]] = []

    def new(self) -> Feed:
        poller = _Poller(self._connect, self._seconds)
        self._pollers = [*(ref for ref in self._pollers if ref()), weakref.ref(poller)]
        return poller

    def wake(self) -> None:
        for ref in self._pollers:
            if poller := ref():
                poller.wake()


class _Poller:
    waiting_since: float | None = None  # a file can't go half-open

    def __init__(
        self, connect: Callable[[], AbstractContextManager[Source]], seconds: float
    ) -> None:
        self._connect = connect
        self._seconds = seconds
        self._woken = threading.Event()
        self._resources = ExitStack()

    def open(self) -> Place:
        self._source = self._resources.enter_context(self._connect())
        self._last = self._source.last_wakeup()
        return self._source.locate()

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
        def reads(reader: Reader) -> list[tuple[int, Row]]:
            found: list[tuple[int, Row]] = []
            for index, (user_id, after) in enumerate(cursors):
                found += [(index, row) for row in reader.after(user_id, after, READ_ROWS_EACH)]
                if len(found) >= READ_ROWS:
                    break
            return found[:READ_ROWS]

        _give_way(cursors)
        return self._source.read(reads)

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]:
        _give_way(cursors)
        return self._source.read(
            lambda reader: [reader.unread(Selection(user, up_to=id)) for user, id in cursors]
        )

    def wake(self) -> None:
        self._woken.set()

    abort = wake

    def close(self) -> None:
        self._resources.close()


def _give_way(cursors: Sequence[Cursor]) -> None:
    if len(cursors) > 1:
        time.sleep(0)  # a local database's reads never wait, so nothing else would
