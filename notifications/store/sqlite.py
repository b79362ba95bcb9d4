"""SQLite: its single writer gives the order, and a short-lived table is the doorbell."""

from __future__ import annotations

import json
import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar

from sqlalchemy.engine import URL, Connection, Engine
from sqlalchemy.exc import OperationalError
from sqlalchemy.pool import StaticPool

from ..errors import NotificationsError
from ..item import Row
from .base import Query, Store, Writer, fetch
from .doorbell import READ_ROWS, READ_ROWS_EACH, Line, Rings
from .tables import Tables

T = TypeVar("T")

POLL_SECONDS = 0.025
RING_KEPT_SECONDS = 60
LOCK_WAIT_SECONDS = 30


class SQLiteStore(Store):
    now = "strftime('%Y-%m-%d %H:%M:%f000', 'now')"

    def __init__(self, engine: Engine, tables: Tables) -> None:
        super().__init__(engine, tables)
        self.doorbell = engine.dialect.identifier_preparer.format_table(tables.doorbell)
        self._lines: list[weakref.ref[_SQLiteLine]] = []

    def iso(self, column: str) -> str:
        return f"strftime('%Y-%m-%dT%H:%M:%fZ', {column})"

    def is_user(self, value: str) -> str:
        return f"user_id = {value}"

    def each(self, parameter: str, sql_type: str) -> str:
        return f"json_each({parameter})"

    def pack(self, values: Sequence[str] | Sequence[int]) -> object:
        return json.dumps(values, ensure_ascii=False)

    def query_on(self, connection: Connection) -> Query:
        driver = connection.connection.driver_connection
        return lambda sql, params: _patiently(
            driver, lambda: connection.exec_driver_sql(sql, params).all()
        )

    def only_connection(self) -> Any:
        """An in-memory database's one connection. Checking it in would roll the host back."""
        pool = self.engine.pool
        return pool.connection.driver_connection if isinstance(pool, StaticPool) else None

    @contextmanager
    def borrow(self) -> Iterator[Query]:
        if shared := self.only_connection():
            yield lambda sql, params: fetch(shared.cursor(), sql, params)
            return
        with closing(self.engine.raw_connection()) as pooled:
            driver: Any = pooled.driver_connection
            yield lambda sql, params: _patiently(
                driver, lambda: fetch(driver.cursor(), sql, params)
            )

    @contextmanager
    def writer(
        self, connection: Connection, user_ids: set[str], *, committing: bool
    ) -> Iterator[Writer]:
        # Nothing may yield to another greenlet from the lock to the commit: a write of the
        # host's there would wait for us inside the driver, where we can't run.
        driver: Any = connection.connection.driver_connection
        run = connection.exec_driver_sql
        # The newest ring stays, as a line finds its place by it.
        expire_rings = (
            f"DELETE FROM {self.doorbell} WHERE id < coalesce((SELECT id FROM {self.doorbell} "
            f"WHERE created_at > datetime('now', '-{RING_KEPT_SECONDS} seconds') "
            f"ORDER BY id LIMIT 1), (SELECT max(id) FROM {self.doorbell}))"
        )
        begins = not driver.in_transaction
        if not begins:
            try:
                with _no_busy_wait(driver):
                    run(expire_rings)
            except OperationalError as error:
                if not (committing and _is_locked(error)):
                    raise
                if _may_write_elsewhere(connection):
                    _patiently(driver, lambda: run(expire_rings))
                else:
                    # A transaction that had written would hold the lock. This one has only read,
                    # and can't write once another commits, so it ends here.
                    run("ROLLBACK")
                    begins = True
        if begins:
            # EXCLUSIVE is IMMEDIATE in WAL mode. In the others it also waits for readers here,
            # where the wait can yield, and not in COMMIT.
            _patiently(driver, lambda: run("BEGIN EXCLUSIVE"))
        # In this mode the driver's commit() and rollback() do nothing.
        ours_to_end = begins and committing and getattr(driver, "autocommit", None) is True
        try:
            if begins:
                run(expire_rings)
            yield _SQLiteWriter(self, connection)
            if ours_to_end:
                run("COMMIT")
        finally:
            if ours_to_end and not connection.invalidated and driver.in_transaction:
                driver.execute("ROLLBACK")

    def line(self, listen_uri: URL | None) -> Line:
        line = _SQLiteLine(self)
        self._lines = [*(ref for ref in self._lines if ref()), weakref.ref(line)]
        return line

    def committed(self) -> None:
        for ref in self._lines:
            if line := ref():
                line.wake()


class _SQLiteWriter:
    def __init__(self, store: SQLiteStore, connection: Connection) -> None:
        self._store = store
        self._connection = connection

    def send(self, sql: str, params: Mapping[str, Any]) -> None:
        self.count(sql, params)

    def count(self, sql: str, params: Mapping[str, Any]) -> int:
        return self._connection.exec_driver_sql(sql, params).rowcount

    def ring(self, payloads: list[str]) -> None:
        store = self._store
        self._connection.exec_driver_sql(
            f"INSERT INTO {store.doorbell} (payload, created_at) VALUES (?, {store.now})",
            [(payload,) for payload in payloads],
        )


class _SQLiteLine:
    """Polls the doorbell table for other processes' commits; this one's wake it at once."""

    waiting_since: float | None = None  # a file can't go half-open

    def __init__(self, store: SQLiteStore) -> None:
        self._store = store
        self._woken = threading.Event()
        self._resources = ExitStack()

    def open(self) -> None:
        self._connection = self._store.only_connection()
        self._poll_seconds = 5.0  # no other process can write to memory
        self._own = self._connection is None
        if self._own:
            pooled = self._store.engine.pool.recreate().connect()
            self._connection = pooled.driver_connection
            pooled.detach()
            self._resources.callback(pooled.close)
            self._poll_seconds = POLL_SECONDS
        [(self._last,)] = self._query(
            "SELECT coalesce(max(id), (SELECT seq FROM sqlite_sequence WHERE name = ?), 0) "
            f"FROM {self._store.doorbell}",
            (self._store.tables.doorbell.name,),
        )

    def wait(self) -> Rings:
        self._woken.wait(self._poll_seconds)
        self._woken.clear()
        table = self._store.doorbell
        rows = self._query(
            f"SELECT id, payload FROM {table} "
            f"WHERE id >= min(? + 1, (SELECT max(id) FROM {table})) ORDER BY id LIMIT 500",
            (self._last,),
        )
        if not rows or rows[0][0] == self._last:
            return Rings()
        # Ids have no holes, as a rollback takes its own back.
        if rows[0][0] != self._last + 1:
            raise NotificationsError("rings were missed, or the database was restored")
        self._last = rows[-1][0]
        return Rings.from_payloads(payload for _, payload in rows)

    def items_after(self, cursors: Sequence[tuple[str, int]]) -> list[tuple[int, Row]]:
        sql = (
            f"SELECT {self._store.item_columns} FROM {self._store.table} "
            f"WHERE user_id = ? AND id > ? ORDER BY id LIMIT {READ_ROWS_EACH}"
        )

        def read() -> list[tuple[int, Row]]:
            found: list[tuple[int, Row]] = []
            for index, cursor in enumerate(cursors):
                found += [(index, row) for row in self._connection.execute(sql, cursor)]
                if len(found) >= READ_ROWS:
                    break
            return found[:READ_ROWS]

        _give_way(cursors)
        return self._read(read)

    def unread_up_to(self, cursors: Sequence[tuple[str, int]]) -> list[int]:
        sql = self._store.unread_sql("?", "AND id <= ?")
        _give_way(cursors)
        return [self._query(sql, cursor)[0][0] for cursor in cursors]

    def wake(self) -> None:
        self._woken.set()

    abort = wake

    def close(self) -> None:
        self._resources.close()

    def _query(self, sql: str, params: Sequence[Any] = ()) -> list[Any]:
        return self._read(lambda: fetch(self._connection.cursor(), sql, params))

    def _read(self, read: Callable[[], T]) -> T:
        return _patiently(self._connection, read) if self._own else read()


def _may_write_elsewhere(connection: Connection) -> bool:
    """Writes to an attached database or a TEMP table take no lock on ours."""
    run = connection.exec_driver_sql
    attached = {name for _, name, _ in run("PRAGMA database_list")} - {"main", "temp"}
    return bool(attached or run("SELECT 1 FROM temp.sqlite_master").all())


def _give_way(cursors: Sequence[object]) -> None:
    if len(cursors) > 1:
        time.sleep(0)  # SQLite's reads never wait, so nothing else would


def _patiently(driver: Any, attempt: Callable[[], T]) -> T:
    """Wait out a lock with ``time.sleep``. SQLite's own wait stops every greenlet."""
    started = time.monotonic()
    while True:
        with _no_busy_wait(driver) as host_seconds:
            try:
                return attempt()
            except (sqlite3.OperationalError, OperationalError) as error:
                waited = time.monotonic() - started
                if (
                    not _is_locked(error)
                    or _is_stale(error)
                    or waited > max(host_seconds, LOCK_WAIT_SECONDS)
                ):
                    raise
        time.sleep(random.uniform(0.5, 1) * min(0.002 + waited, 0.03))


@contextmanager
def _no_busy_wait(driver: Any) -> Iterator[float]:
    [(milliseconds,)] = driver.execute("PRAGMA busy_timeout").fetchall()
    driver.execute("PRAGMA busy_timeout = 0").fetchall()
    try:
        yield milliseconds / 1000
    finally:
        driver.execute(f"PRAGMA busy_timeout = {milliseconds}").fetchall()


def _is_stale(error: Exception) -> bool:
    """No wait helps a transaction that read before another's commit. Python 3.10 can't tell."""
    return getattr(getattr(error, "orig", error), "sqlite_errorname", "") == "SQLITE_BUSY_SNAPSHOT"


def _is_locked(error: Exception) -> bool:
    return str(getattr(error, "orig", error)) == "database is locked"
