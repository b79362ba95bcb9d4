"""Writes to MySQL and MariaDB. One row's lock gives the order, and wake-ups are short-lived rows.

InnoDB has no lock that ends with a transaction but a row's. With one row for each of several
stripes, the gap locks of our own statements deadlock, and wake-ups commit out of order.
"""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from .. import ids
from ..poller import WAKEUP_KEPT_SECONDS
from ..pools import driver_apart
from ..reader import Reader, fetch, run_on_driver
from ..sql import Sql
from ..statements import Builder, Statement, given
from ..writer import Writer
from .connections import OFF_WHILE_WRITING, Variables
from .sql import MySQLSql

# Every process that writes has to lock this row of the wake-ups' table, in every release.
LOCK_ID = -1
# How long a frozen process can keep other writers waiting.
FROZEN_SECONDS = 10
EXPIRY_SECONDS = 10

# In a pooled connection's info
_RESTORE = "sse_notifications_restore"
_EXPIRED_AT = "sse_notifications_expired_at"


def _insert_lock_row(sql: Sql) -> Statement:
    insert = sql.insert(sql.tables.wakeups)
    return sql.or_skip(insert.values(id=LOCK_ID, payload="", created_at=sql.now))


def _lock_row(sql: Sql, locking: bool) -> Statement:
    # As a range, which also locks the gap before the row. If a later statement asked for that,
    # it would queue behind the writers who wait for us.
    id = sql.tables.wakeups.c.id
    row = sa.select(id).where(id <= LOCK_ID).order_by(id).limit(1)
    return row.with_for_update() if locking else row


def _take_lock(writer: Writer) -> None:
    plain = Reader(writer.sql, writer.run)
    plain.owes_a_check = writer.owes_a_check
    if not plain.checked(_lock_row, True):
        writer.send(_insert_lock_row)
    plain.make_owed_check()
    writer.owes_a_check = False


def create_lock_row(sql: Sql, connection: Connection) -> None:
    """Commit it apart: if its creator rolled back, those who waited for it would deadlock."""
    # If this fails, as for want of a free connection, taking the lock makes the row.
    driver: Any = connection.connection.dbapi_connection
    with suppress(driver.Error), closing(driver_apart(connection.engine.pool)) as apart:
        reader = Reader(sql, run_on_driver(apart))
        if not reader.query(_lock_row, False):
            reader.query(_insert_lock_row)
            apart.commit()


@contextmanager
def locked(
    writer: Writer, variables: Variables, floor: int | None, *, committing: bool
) -> Iterator[None]:
    connection = writer.connection
    # Under autocommit, the lock would be gone before the insert.
    settings = {"autocommit": 0}
    settings["sql_safe_updates"] = 0  # which refuses whatever its planner would scan for
    if committing:
        settings["wait_timeout"] = FROZEN_SECONDS
    settings |= {name: 0 for name in OFF_WHILE_WRITING if name in variables}
    _change_settings(connection, settings)
    try:
        _take_lock(writer)
        with ids.above(writer, floor):
            yield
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
    """Change them until the commit is over, as no setting here ends with a transaction."""
    info = connection.info
    if _RESTORE in info:
        return
    saved = {name: f"@sse_notifications_{name}" for name in settings}
    changes = [f"{saved[name]} = @@{name}, {name} = {value}" for name, value in settings.items()]
    connection.exec_driver_sql(f"SET {', '.join(changes)}")
    info[_RESTORE] = f"SET {', '.join(f'{name} = {old}' for name, old in saved.items())}"
    if not sa.event.contains(connection.engine, "reset", _before_return_to_pool):
        sa.event.listen(connection.engine, "reset", _before_return_to_pool)


def _before_return_to_pool(*args: Any) -> None:
    """The settings are still ours if the commit itself has failed."""
    driver, record = args[:2]  # SQLAlchemy 2 passes one more
    if record is not None and _RESTORE in record.info:
        with suppress(driver.Error):
            driver.rollback()  # first, as a return to autocommit commits
        _restore(driver, record.info)


def restore_settings(connection: Connection) -> None:
    _restore(connection.connection.dbapi_connection, connection.info)


def _restore(driver: Any, info: dict[Any, Any]) -> None:
    if statement := info.pop(_RESTORE, None):
        with suppress(driver.Error):  # it has died, and the commit's outcome stands
            fetch(driver.cursor(), statement)


class MySQLWriter(Writer):
    sql: MySQLSql

    def query(self, builder: Builder, /, *options: Hashable, **values: Any) -> Sequence[Any]:
        return self.run(*self.sql.latest.compiled(builder, options).bound(values))

    def wake(self, payloads: list[str]) -> None:
        for payload in payloads:
            self.send(_insert_wakeup, payload=payload)
        info, now = self.connection.info, time.monotonic()
        if _EXPIRED_AT not in info or now - info[_EXPIRED_AT] > EXPIRY_SECONDS:
            info[_EXPIRED_AT] = now
            for (first_kept,) in self.query(_first_recent_wakeup):
                self.send(_delete_wakeups_before, id=first_kept)


def _insert_wakeup(sql: Sql) -> Statement:
    # AUTO_INCREMENT would leave a hole at each rollback, which pollers take for a loss.
    newest = sql.tables.wakeups.alias("newest")
    # Not by ORDER BY and LIMIT, for which the table that is being inserted into is copied whole.
    next_id = sa.func.greatest(sa.func.max(newest.c.id), 0) + 1
    next_row = sa.select(next_id, given("payload"), sql.now)
    return sql.tables.wakeups.insert().from_select(["id", "payload", "created_at"], next_row)


def _first_recent_wakeup(sql: Sql) -> Statement:
    wakeup = sql.tables.wakeups.c
    since = sa.func.timestampadd(sa.text("SECOND"), -WAKEUP_KEPT_SECONDS, sql.now)
    recent = sa.select(wakeup.id).where(wakeup.id > 0, wakeup.created_at > since)
    return recent.order_by(wakeup.id).limit(1)


def _delete_wakeups_before(sql: Sql) -> Statement:
    wakeups = sql.tables.wakeups
    return wakeups.delete().where(wakeups.c.id > 0, wakeups.c.id < given("id"))
