"""What one process's hub knows of the announcements, and how they join its streams' items."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence

import sqlalchemy as sa

from ..db.feed import Cursor
from ..db.reader import Reader
from ..db.sql import Sql
from ..db.statements import Statement
from ..db.wakeups import Wakeups
from ..inbox import shared
from ..inbox.read import with_shared
from ..item import Row, parse_time

# The database's clock is read to the millisecond, so one may have expired by that and not yet.
LOOK_AFTER_SECONDS = 0.005
LONGEST_WAIT_SECONDS = 600.0  # after which the two clocks are compared again


class Bulletin:
    """It asks nothing until a stream or a wake-up has told it of an announcement.

    An expiry is no commit, so no wake-up tells of it. This class keeps the time instead.
    """

    def __init__(self) -> None:
        # No live one that a stream has been sent, or that a wake-up has told of, is newer.
        self.newest = 0
        self._look_at = math.inf
        self._lock = threading.Lock()  # streams call ``note`` while the listener looks
        self._expired: set[int] = set()

    @property
    def seconds_to_wait(self) -> float:
        return max(self._look_at - time.monotonic(), 0)

    def note(self, id: int) -> bool:
        """A query has seen this one. Return whether it is news, for which ``look`` has to run."""
        if id <= self.newest:
            return False
        with self._lock:
            self.newest, self._look_at = max(id, self.newest), 0
        return True

    def look(self, reader: Reader, wakeups: Wakeups) -> None:
        """If it is due, read what is live, and add a wake-up for what has expired."""
        if not (wakeups.announced or wakeups.all_inbox) and self.seconds_to_wait:
            return
        known = self.newest
        seconds_left: dict[int, float] = {}
        expired: dict[int, str] = {}
        for id, prefix, expires_at, now in reader.query(_all):
            left = (parse_time(expires_at) - parse_time(now)).total_seconds() + LOOK_AFTER_SECONDS
            if left > 0:
                seconds_left[id] = left
            else:
                expired[id] = prefix
        wakeups.all_inbox += [prefix for id, prefix in expired.items() if id not in self._expired]
        self._expired = set(expired)
        wait = min(LONGEST_WAIT_SECONDS, *seconds_left.values()) if seconds_left else math.inf
        with self._lock:
            if self.newest == known:
                self.newest, self._look_at = max(seconds_left, default=0), time.monotonic() + wait
            else:  # a stream has told of one that this query may have missed
                self.newest = max([self.newest, *seconds_left])


def _all(sql: Sql) -> Statement:
    row = sql.tables.announcements.c
    return sa.select(row.id, row.prefix, sql.iso(row.expires_at), sql.iso(sql.now))


def add_rows(
    reader: Reader, cursors: Sequence[Cursor], rows: dict[int, list[Row]], ends: Sequence[int]
) -> None:
    """Put the announcements among each cursor's ``rows``, as far as that cursor's end.

    Up to its end, a cursor's own items must all be there.
    """
    found = shared.after_each(reader, cursors, max(ends))
    wanted = {n: [a for a in found[n] if a.is_listed and a.id <= ends[n]] for n in found}
    row_of = shared.rows_of(reader, {each for theirs in wanted.values() for each in theirs})
    for index, theirs in wanted.items():
        announced = [row_of[each] for each in theirs if each in row_of]
        rows[index] = sorted([*rows.get(index, ()), *announced], key=lambda row: row.id)


def add_counts(
    reader: Reader, cursors: Sequence[Cursor], counts: Sequence[int], newest: int
) -> list[int]:
    """Add the unread announcements up to each cursor."""
    found = shared.after_each(reader, [(user_id, 0) for user_id, _ in cursors], newest)
    return [
        with_shared(0, count, [each for each in found[index] if each.id <= up_to])[1]
        for index, ((_, up_to), count) in enumerate(zip(cursors, counts, strict=True))
    ]
