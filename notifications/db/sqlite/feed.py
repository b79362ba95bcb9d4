"""Polls SQLite for wake-ups."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any, TypeVar

from sqlalchemy.engine import Engine

from ..feed import Cursor, Found
from ..poller import Poller, items_one_by_one, newest_wakeup, unread_in_one_query
from ..pools import driver_apart
from ..reader import Reader, run_on_driver
from ..sql import Sql
from .waiting import patiently

T = TypeVar("T")

# No other process can write to memory.
MEMORY_POLL_SECONDS = 5.0


class SQLiteFeed(Poller):
    def __init__(self, engine: Engine, find_sql: Callable[[], Sql], shared: Any) -> None:
        """A ``shared`` driver's connection is also the host's, so it never meets a lock."""
        super().__init__(find_sql)
        self._engine = engine
        self._shared = self._driver = shared
        self._resources = ExitStack()
        if shared is not None:
            self.seconds = MEMORY_POLL_SECONDS

    def _connect(self) -> Reader:
        if self._shared is None:
            pooled = self._resources.enter_context(closing(driver_apart(self._engine.pool)))
            self._driver = pooled.dbapi_connection
        run = run_on_driver(self._driver)
        self._impatient = Reader(self._find_sql(), run)
        return Reader(self._impatient.sql, lambda *query: self._patiently(lambda: run(*query)))

    def _last_wakeup(self) -> int:
        # Ids have no holes, as a rollback takes its own back.
        if newest := self.reader.value(newest_wakeup):
            return int(newest)
        name = self.reader.sql.tables.wakeups.name
        issued = self.reader.run("SELECT seq FROM sqlite_sequence WHERE name = ?", (name,))
        return int(issued[0][0]) if issued else 0

    def items_after(self, cursors: Sequence[Cursor]) -> Found:
        _give_way(cursors)
        return self._patiently(lambda: items_one_by_one(self._impatient, cursors))

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]:
        _give_way(cursors)
        return unread_in_one_query(self.reader, cursors)

    def is_disconnect(self, error: Exception) -> bool:
        return False

    def close(self) -> None:
        self._resources.close()

    def _patiently(self, reads: Callable[[], T]) -> T:
        """Run some quick reads, and start them again if a lock is in the way."""
        return reads() if self._shared is not None else patiently(self._driver, reads)


def _give_way(cursors: Sequence[Cursor]) -> None:
    if len(cursors) > 1:
        time.sleep(0)  # a local database's reads never wait, so nothing else would
