"""Polls MySQL for wake-ups, on a connection of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.engine import Engine

from ...sockets import Breaker
from ..feed import READ_ROWS, READ_ROWS_EACH, Cursor, Found, timed
from ..poller import Poller, items_one_by_one, newest_wakeup, unread_in_one_query
from ..pools import driver_apart, is_disconnect
from ..reader import Reader, fetch
from ..sql import Sql
from ..statements import Statement, given
from .connections import require_utf8mb4, socket_of, variables_of

T = TypeVar("T")


class MySQLFeed(Poller):
    def __init__(self, engine: Engine, find_sql: Callable[[], Sql]) -> None:
        super().__init__(find_sql)
        self._engine = engine
        self._resources = ExitStack()
        self._driver: Any = None
        self._breaker = Breaker(None)

    def _connect(self) -> Reader:
        pooled = self._timed(lambda: driver_apart(self._engine.pool))
        self._resources.callback(pooled.invalidate)  # close() would log a dead one's rollback
        self._driver = driver = pooled.dbapi_connection
        self._breaker = Breaker(socket_of(driver))
        # With a ``creator``, closing it may hand it to the host's next request.
        self._resources.callback(self._set_autocommit, driver.get_autocommit())
        self._timed(driver.rollback)
        self._timed(lambda: driver.autocommit(True))  # or it would go on reading one snapshot
        require_utf8mb4(variables_of({}, self._run))
        return Reader(self._timed(self._find_sql), self._run)

    def _last_wakeup(self) -> int:
        return max(self.reader.value(newest_wakeup) or 0, 0)

    def items_after(self, cursors: Sequence[Cursor]) -> Found:
        # One query does for them all, unless some have so much that the order of cursors matters.
        # The last is repeated up to a power of two, so that there are few statements to compile.
        size = 1 << (len(cursors) - 1).bit_length()
        values: dict[str, object] = {}
        for n in range(size):
            values[f"user{n}"], values[f"id{n}"] = cursors[min(n, len(cursors) - 1)]
        rows = self.reader.query(_after_any, size, **values)
        if len(rows) > READ_ROWS:
            return items_one_by_one(self.reader, cursors)
        by_user: dict[str, list[Any]] = {}
        for user_id, *row in rows:
            by_user.setdefault(user_id, []).append(row)
        found: list[tuple[Any, ...]] = []
        for index, (user_id, after) in enumerate(cursors):
            theirs = [
                (newest, id, *row) for newest, id, *row in by_user.get(user_id, ()) if id > after
            ]
            found += [(index, *row) for row in theirs[:READ_ROWS_EACH]]
        return Found.of(found[:READ_ROWS])

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]:
        return unread_in_one_query(self.reader, cursors)

    def is_disconnect(self, error: Exception) -> bool:
        return is_disconnect(self._engine, error, self._driver)

    def abort(self) -> None:
        if self.waiting_since is not None:
            self._breaker.pull()
        super().abort()

    def close(self) -> None:
        self._timed(self._resources.close)

    def _set_autocommit(self, value: bool) -> None:
        with suppress(self._driver.Error):  # it has died
            self._driver.autocommit(value)

    def _run(self, text: str, values: tuple[Any, ...]) -> Sequence[Any]:
        return self._timed(lambda: fetch(self._driver.cursor(), text, values))

    def _timed(self, call: Callable[[], T]) -> T:
        return timed(self, self._engine.driver, call)


def _after_any(sql: Sql, cursors: int) -> Statement:
    item = sql.tables.notifications.c
    ranges = [
        sql.is_user(sql.tables.notifications, given(f"user{n}")) & (item.id > given(f"id{n}"))
        for n in range(cursors)
    ]
    rows = sql.by(
        sa.select(item.user_id, sql.newest_shared(), *sql.row()).where(sa.or_(*ranges)),
        "user_id_id",
    )
    return rows.order_by(item.user_id, item.id).limit(READ_ROWS + 1)
