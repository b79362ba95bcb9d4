"""A feed for a database that can't signal: it polls the table of wake-ups.

That table's ids must follow commit order with no holes, and its newest row must never be deleted.
"""

from __future__ import annotations

import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from ..errors import NotificationsError
from .feed import READ_ROWS, READ_ROWS_EACH, Cursor, Found
from .reader import Reader
from .sql import Sql
from .statements import Statement, given
from .wakeups import Wakeups

P = TypeVar("P", bound="Poller")

POLL_SECONDS = 0.025
WAKEUPS_PER_POLL = 500
WAKEUP_KEPT_SECONDS = 60


class Poller(ABC):
    """A subclass gives it a connection on which each read sees all that has been committed."""

    seconds = POLL_SECONDS
    waiting_since: float | None = None

    def __init__(self, find_sql: Callable[[], Sql]) -> None:
        self._find_sql = find_sql
        self._woken = threading.Event()

    @abstractmethod
    def _connect(self) -> Reader: ...

    @abstractmethod
    def _last_wakeup(self) -> int:
        """The highest id that was ever committed, or 0."""

    def open(self) -> None:
        self.reader = self._connect()
        self._last = self._last_wakeup()

    def wait(self, most_seconds: float) -> Wakeups:
        self._woken.wait(min(self.seconds, most_seconds))
        self._woken.clear()
        payloads = dict(self.reader.query(_wakeups_after, id=self._last))
        first = min(payloads, default=self._last)
        if first == self._last:
            return Wakeups()
        if first != self._last + 1:
            raise NotificationsError("commits were missed, or the database was restored")
        self._last = max(payloads)
        return Wakeups.from_payloads(payloads.values())

    def wake(self) -> None:
        self._woken.set()

    def abort(self) -> None:
        self.wake()


def _wakeups_after(sql: Sql) -> Statement:
    """Select the later ids and payloads in order or, if there are none, the newest id."""
    wakeup, after = sql.tables.wakeups.c, given("id")
    newest = sa.select(sa.func.max(wakeup.id)).correlate(None).scalar_subquery()
    first = sa.case((newest > after, after + 1), else_=newest)
    query = sa.select(wakeup.id, sa.case((wakeup.id > after, wakeup.payload)))
    return (
        query.where(wakeup.id > 0, wakeup.id >= first).order_by(wakeup.id).limit(WAKEUPS_PER_POLL)
    )


def newest_wakeup(sql: Sql) -> Statement:
    return sa.select(sa.func.max(sql.tables.wakeups.c.id))


def items_one_by_one(reader: Reader, cursors: Sequence[Cursor]) -> Found:
    """``Feed.items_after``, with a query for each cursor."""
    found: list[tuple[Any, ...]] = []
    for index, (user_id, after) in enumerate(cursors):
        found += [(index, *row) for row in reader.query(_after, user=user_id, id=after)]
        if len(found) >= READ_ROWS:
            break
    return Found.of(found[:READ_ROWS])


def _after(sql: Sql) -> Statement:
    rows = sql.by(sql.in_id_order(given("user"), sql.newest_shared(), *sql.row()), "user_id_id")
    return rows.where(sql.tables.notifications.c.id > given("id")).limit(READ_ROWS_EACH)


def unread_in_one_query(reader: Reader, cursors: Sequence[Cursor]) -> list[int]:
    """``Feed.unread_up_to``."""
    rows = [{"n": n, "owner": user_id, "place": id} for n, (user_id, id) in enumerate(cursors)]
    counts = dict(reader.query(_unread_up_to, cursors=rows))
    return [counts[n] for n in range(len(cursors))]


def _unread_up_to(sql: Sql) -> Statement:
    cursor = sql.records("cursors", n="integer", owner="text", place="bigint").c
    up_to = sql.tables.notifications.c.id <= cursor.place
    return sa.select(cursor.n, sql.count_unread(cursor.owner, up_to))


class Pollers:
    """The pollers of one backend, which this process's own commits wake at once."""

    def __init__(self) -> None:
        self._pollers: list[weakref.ref[Poller]] = []

    def add(self, poller: P) -> P:
        self._pollers = [*(ref for ref in self._pollers if ref()), weakref.ref(poller)]
        return poller

    def wake(self) -> None:
        for ref in self._pollers:
            if poller := ref():
                poller.wake()
