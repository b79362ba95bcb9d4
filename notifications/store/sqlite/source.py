"""The connection that a poller reads SQLite through."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from ..place import Place
from ..reads import Reader
from ..sql import Query, Sql
from .waiting import patiently

T = TypeVar("T")


class SQLiteSource:
    def __init__(
        self,
        driver: Any,
        sql: Sql,
        wakeups_name: str,
        locate: Callable[[Query], Place],
        *,
        shared: bool,
    ) -> None:
        """A ``shared`` connection is also the host's, so it never meets a lock."""
        self._driver = driver
        self._table = sql.wakeups
        self._name = wakeups_name
        self._locate = locate
        self._shared = shared
        self._reader = Reader(
            sql, self._query, cache(lambda: sql.find_format(self._query).is_upgraded)
        )

    def locate(self) -> Place:
        return self.read(lambda reader: self._locate(reader.query))

    def last_wakeup(self) -> int:
        statement = (
            "SELECT coalesce(max(id), (SELECT seq FROM sqlite_sequence WHERE name = :name), 0) "
            f"FROM {self._table}"
        )
        [(id,)] = self.read(lambda reader: reader.query(statement, {"name": self._name}))
        return int(id)

    def wakeups_after(self, id: int, limit: int) -> Sequence[tuple[int, str]]:
        # Ids have no holes, as a rollback takes its own back.
        statement = (
            f"SELECT id, payload FROM {self._table} "
            f"WHERE id >= min(:id + 1, (SELECT max(id) FROM {self._table})) "
            f"ORDER BY id LIMIT {limit}"
        )
        return self.read(lambda reader: reader.query(statement, {"id": id}))

    def read(self, reads: Callable[[Reader], T]) -> T:
        if self._shared:
            return reads(self._reader)
        return patiently(self._driver, lambda: reads(self._reader))

    def _query(self, statement: str, params: Mapping[str, Any]) -> Sequence[Any]:
        rows: list[Any] = self._driver.execute(statement, params).fetchall()
        return rows
