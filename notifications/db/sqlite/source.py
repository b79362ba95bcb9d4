"""The connection that a poller reads SQLite through."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, TypeVar

from sqlalchemy.engine import Engine

from ...inbox.read import Reader
from ...inbox.selection import Selection
from ...item import Row
from ..feed import Cursor
from ..place import Place
from ..poller import items_one_by_one
from ..sql import Query, Sql
from .waiting import patiently

T = TypeVar("T")


class SQLiteSource:
    waiting_since: float | None = None  # a file can't go half-open

    def __init__(
        self, engine: Engine, sql: Sql, locate: Callable[[Query, Engine], Place], shared: Any
    ) -> None:
        """A ``shared`` driver's connection is also the host's, so it never meets a lock."""
        self._engine = engine
        self._table = sql.wakeups
        self._name = sql.tables.wakeups.name
        self._locate = locate
        self._shared = self._driver = shared
        self._resources = ExitStack()
        self._reader = Reader(sql, self._query)

    def open(self) -> Place:
        if self._shared is None:
            pooled = self._resources.enter_context(closing(self._engine.pool.recreate().connect()))
            self._driver = pooled.driver_connection
            pooled.detach()
        return self._read(lambda reader: self._locate(reader.query, self._engine))

    def last_wakeup(self) -> int:
        statement = (
            "SELECT coalesce(max(id), (SELECT seq FROM sqlite_sequence WHERE name = :name), 0) "
            f"FROM {self._table}"
        )
        [(id,)] = self._read(lambda reader: reader.query(statement, {"name": self._name}))
        return int(id)

    def wakeups_after(self, id: int, limit: int) -> Sequence[tuple[int, str]]:
        # Ids have no holes, as a rollback takes its own back.
        statement = (
            f"SELECT id, payload FROM {self._table} "
            f"WHERE id >= min(:id + 1, (SELECT max(id) FROM {self._table})) "
            f"ORDER BY id LIMIT {limit}"
        )
        return self._read(lambda reader: reader.query(statement, {"id": id}))

    def items_after(self, cursors: Sequence[Cursor]) -> list[tuple[int, Row]]:
        _give_way(cursors)
        return self._read(lambda reader: items_one_by_one(reader, cursors))

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]:
        _give_way(cursors)
        return self._read(
            lambda reader: [reader.unread(Selection(user, up_to=id)) for user, id in cursors]
        )

    def is_disconnect(self, error: Exception) -> bool:
        return False

    def abort(self) -> None:
        pass

    def close(self) -> None:
        self._resources.close()

    def _read(self, reads: Callable[[Reader], T]) -> T:
        """Run some quick reads, and start them again if a lock is in the way."""
        if self._shared is not None:
            return reads(self._reader)
        return patiently(self._driver, lambda: reads(self._reader))

    def _query(self, statement: str, params: Mapping[str, Any]) -> Sequence[Any]:
        rows: list[Any] = self._driver.execute(statement, params).fetchall()
        return rows


def _give_way(cursors: Sequence[Cursor]) -> None:
    if len(cursors) > 1:
        time.sleep(0)  # a local database's reads never wait, so nothing else would
