"""Writes to MySQL and MariaDB. One row's lock gives the order, and wake-ups are short-lived rows.

InnoDB has no lock that ends with a transaction but a row's. With one row for each of several
stripes, the gap locks of our own statements deadlock, and wake-ups commit out of order.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from sqlalchemy.engine import Connection, CursorResult

from ...host.sessions import before_return_to_pool
from ...inbox.selection import Where
from .. import ids
from ..networked import connect_apart
from ..poller import WAKEUP_KEPT_SECONDS
from ..sql import Sql, fetch
from ..writer import Writer
from .connections import SNAPSHOT_ISOLATION, Variables
from .sql import bind, queries_on, reading_the_latest

# Every process that writes has to lock this row of the wake-ups' table, in every release.
LOCK_ID = -1
# How long a frozen process can keep other writers waiting.
FROZEN_SECONDS = 10
EXPIRY_SECONDS = 10

# In a pooled connection's info
_RESTORE = "sse_notifications_restore"
_EXPIRED_AT = "sse_notifications_expired_at"


def _insert_lock_row(sql: Sql) -> str:
    return (
        f"INSERT INTO {sql.wakeups} (id, payload, created_at) VALUES ({LOCK_ID}, '', {sql.now}) "
        "ON DUPLICATE KEY UPDATE id = id"
    )


def _take_lock(sql: Sql, connection: Connection) -> None:
    # As a range, which also locks the gap before the row. If a later statement asked for that,
    # it would queue behind the writers who wait for us.
    lock = f"SELECT id FROM {sql.wakeups} WHERE id <= {LOCK_ID} ORDER BY id LIMIT 1 FOR UPDATE"
    if not connection.exec_driver_sql(lock).all():
        connection.exec_driver_sql(_insert_lock_row(sql))


def create_lock_row(sql: Sql, connection: Connection) -> None:
    """In a transaction of its own: if its creator rolled back, those who waited would deadlock."""
    # If this fails, as for want of a free connection, taking the lock makes the row.
    driver: Any = connection.connection.dbapi_connection
    with suppress(driver.Error), closing(connect_apart(connection.engine.pool)) as apart:
        query = queries_on(apart)
        if not query(f"SELECT 1 FROM {sql.wakeups} WHERE id = {LOCK_ID}", {}):
            query(_insert_lock_row(sql), {})
            apart.commit()


@contextmanager
def locked(
    writer: Writer,
    connection: Connection,
    variables: Variables,
    floor: int | None,
    *,
    committing: bool,
) -> Iterator[Writer]:
    # Under autocommit, the lock would be gone before the insert.
    settings = {"autocommit": 0}
    settings["sql_safe_updates"] = 0  # which refuses whatever its planner would scan for
    if committing:
        settings["wait_timeout"] = FROZEN_SECONDS
    if SNAPSHOT_ISOLATION in variables:  # or a row that changed since the snapshot fails the commit
        settings[SNAPSHOT_ISOLATION] = 0
    _change_settings(connection, settings)
    try:
        _take_lock(writer.sql, connection)
        with ids.above(writer, floor):
            yield writer
    except BaseException:
        if not connection.invalidated:
            driver: Any = connection.connection.dbapi_connection
            if committing:
                with suppress(driver.Error):
                    driver.rollback()  # first, as a return to autocommit commits
            restore_settings(connection)
        raise
    if not committing:
        restore_settings(connection)


def _change_settings(connection: Connection, settings: Mapping[str, int]) -> None:
    """Until the commit is over. The server has no settings that end with a transaction."""
    info = connection.info
    if _RESTORE in info:
        return
    saved = {name: f"@sse_notifications_{name}" for name in settings}
    changes = [f"{saved[name]} = @@{name}, {name} = {value}" for name, value in settings.items()]
    connection.exec_driver_sql(f"SET {', '.join(changes)}")
    info[_RESTORE] = f"SET {', '.join(f'{name} = {old}' for name, old in saved.items())}"
    before_return_to_pool(connection, lambda driver: _restore(driver, info))


def restore_settings(connection: Connection) -> None:
    _restore(connection.connection.dbapi_connection, connection.info)


def _restore(driver: Any, info: dict[Any, Any]) -> None:
    if statement := info.pop(_RESTORE, None):
        with suppress(driver.Error):  # it has died, and the commit's outcome stands
            fetch(driver.cursor(), statement)


class MySQLWriter(Writer):
    def __init__(self, sql: Sql, connection: Connection, user_ids: set[str] | None) -> None:
        super().__init__(sql, user_ids)
        self._connection = connection

    def count(self, statement: str, params: Mapping[str, Any]) -> int:
        return self._run(statement, params).rowcount

    def query(self, statement: str, params: Mapping[str, Any]) -> Sequence[Any]:
        return self._run(reading_the_latest(statement), params).all()

    def where_in(self, column: str, query: str, params: Mapping[str, Any]) -> Iterator[Where]:
        values = [value for (value,) in self.query(query, params) if value is not None]
        for part in self.in_parts(values):
            yield self.sql.is_among(column, ":values", "text"), {"values": self.sql.pack(part)}

    def _run(self, statement: str, params: Mapping[str, Any]) -> CursorResult[Any]:
        text, values = bind(statement, params)
        return self._connection.exec_driver_sql(text, [values])

    def _announce(self, payloads: list[str]) -> None:
        sql = self.sql
        for payload in payloads:
            # AUTO_INCREMENT would leave a hole at each rollback, which pollers take for a loss.
            self.send(
                f"INSERT INTO {sql.wakeups} (id, payload, created_at) "
                f"SELECT greatest(id, 0) + 1, :payload, {sql.now} FROM {sql.wakeups} AS newest "
                "ORDER BY id DESC LIMIT 1",
                {"payload": payload},
            )
        info, now = self._connection.info, time.monotonic()
        if _EXPIRED_AT not in info or now - info[_EXPIRED_AT] > EXPIRY_SECONDS:
            info[_EXPIRED_AT] = now
            self._expire_wakeups()

    def _expire_wakeups(self) -> None:
        sql = self.sql
        for (first_kept,) in self.query(
            f"SELECT id FROM {sql.wakeups} WHERE id > 0 AND created_at > {sql.now} - "
            f"INTERVAL {WAKEUP_KEPT_SECONDS} SECOND ORDER BY id LIMIT 1",
            {},
        ):
            self.send(f"DELETE FROM {sql.wakeups} WHERE id > 0 AND id < :id", {"id": first_kept})
