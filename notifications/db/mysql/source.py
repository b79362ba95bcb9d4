"""The connection that a poller reads MySQL through."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from sqlalchemy.engine import Engine

from ...host import green
from ...inbox.read import Reader
from ...item import Row, compact
from ..feed import READ_ROWS, READ_ROWS_EACH, Cursor
from ..networked import connect_apart, is_disconnect
from ..place import Place
from ..poller import items_one_by_one
from .connections import break_connection, require_utf8mb4, variables_of
from .sql import MySQLSql, queries_on

T = TypeVar("T")


class MySQLSource:
    def __init__(self, engine: Engine, sql: MySQLSql) -> None:
        self.waiting_since: float | None = None
        self._engine = engine
        self._sql = sql
        self._resources = ExitStack()
        self._driver: Any = None

    def open(self) -> Place:
        pooled = self._timed(lambda: connect_apart(self._engine.pool))
        self._resources.callback(pooled.invalidate)  # close() would log a dead one's rollback
        self._driver = driver = pooled.dbapi_connection
        # With a ``creator``, closing it may hand it to the host's next request.
        self._resources.callback(self._set_autocommit, driver.get_autocommit())
        self._timed(driver.rollback)
        self._timed(lambda: driver.autocommit(True))  # or it would go on reading one snapshot
        require_utf8mb4(variables_of({}, self._query))
        return self._sql.locate(self._query, self._engine)

    def last_wakeup(self) -> int:
        [(id,)] = self._query(f"SELECT max(id) FROM {self._sql.wakeups}", {})
        return max(id or 0, 0)

    def wakeups_after(self, id: int, limit: int) -> Sequence[tuple[int, str]]:
        table = self._sql.wakeups
        return self._query(
            f"SELECT id, CASE WHEN id > :id THEN payload END FROM {table} "
            f"WHERE id >= greatest(1, least(:id + 1, (SELECT max(id) FROM {table}))) "
            f"ORDER BY id LIMIT {limit}",
            {"id": id},
        )

    def items_after(self, cursors: Sequence[Cursor]) -> list[tuple[int, Row]]:
        sql = self._sql
        # One query does for them all, unless some have so much that the order of cursors matters.
        ranges = [
            f"{sql.is_user(f':user{n}')} AND id > {id:d}" for n, (_, id) in enumerate(cursors)
        ]
        rows = self._query(
            f"SELECT user_id, {sql.row_columns} FROM {sql.table_by('user_id_id')} "
            f"WHERE {' OR '.join(ranges)} ORDER BY user_id, id LIMIT {READ_ROWS + 1}",
            {f"user{n}": user_id for n, (user_id, _) in enumerate(cursors)},
        )
        if len(rows) > READ_ROWS:
            return items_one_by_one(Reader(sql, self._query), cursors)
        by_user: dict[str, list[Row]] = {}
        for user_id, *values in rows:
            by_user.setdefault(user_id, []).append(Row._make(values))
        found: list[tuple[int, Row]] = []
        for index, (user_id, after) in enumerate(cursors):
            theirs = [row for row in by_user.get(user_id, ()) if row.id > after]
            found += [(index, row) for row in theirs[:READ_ROWS_EACH]]
        return found[:READ_ROWS]

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]:
        sql = self._sql
        count = sql.count_unread("owner", "AND id <= place")
        records = sql.records(":rows", n="integer", owner="text", place="bigint")
        rows = [{"n": n, "owner": user, "place": id} for n, (user, id) in enumerate(cursors)]
        counts = dict(self._query(f"SELECT n, ({count}) FROM {records}", {"rows": compact(rows)}))
        return [counts[n] for n in range(len(cursors))]

    def is_disconnect(self, error: Exception) -> bool:
        return is_disconnect(self._engine, error, self._driver)

    def abort(self) -> None:
        if self._driver is not None and self.waiting_since is not None:
            break_connection(self._driver)

    def close(self) -> None:
        self._timed(self._resources.close)

    def _set_autocommit(self, value: bool) -> None:
        with suppress(self._driver.Error):  # it has died
            self._driver.autocommit(value)

    def _query(self, statement: str, params: Mapping[str, Any]) -> Sequence[Any]:
        return self._timed(lambda: queries_on(self._driver)(statement, params))

    def _timed(self, call: Callable[[], T]) -> T:
        self.waiting_since = time.monotonic()
        try:
            return green.without_blocking(self._engine.driver, call)
        finally:
            self.waiting_since = None
