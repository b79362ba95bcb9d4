"""Writes to MySQL and MariaDB. One row's lock gives the order, and wake-ups are short-lived rows.

InnoDB has no lock that ends with a transaction but a row's. With one row for each of several
stripes, the gap locks of our own statements deadlock, and wake-ups commit out of order.
"""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection, CursorResult

from .. import ids
from ..gathering import Bound, GatheringWriter, joined
from ..poller import WAKEUP_KEPT_SECONDS
from ..pools import driver_apart
from ..reader import Reader, run_on_driver
from ..sql import Sql
from ..statements import Builder, Statement, given
from . import settings
from .connections import OFF_WHILE_WRITING, Variables
from .sql import MySQLSql

# Every process that writes has to lock this row of the wake-ups' table, in every release.
LOCK_ID = -1
# How long a frozen process can keep other writers waiting.
FROZEN_SECONDS = 10
EXPIRY_SECONDS = 10

_EXPIRED_AT = "sse_notifications_expired_at"  # in a pooled connection's info


def _insert_lock_row(sql: Sql) -> Statement:
    insert = sql.insert(sql.tables.wakeups)
    return sql.or_skip(insert.values(id=LOCK_ID, payload="", created_at=sql.now))


def _lock_row(sql: Sql, locking: bool) -> Statement:
    # As a range, which also locks the gap before the row. If a later statement asked for that,
    # it would queue behind the writers who wait for us.
    id = sql.tables.wakeups.c.id
    row = sa.select(id).where(id <= LOCK_ID).order_by(id).limit(1)
    return row.with_for_update() if locking else row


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
    writer: MySQLWriter, variables: Variables, floor: int | None, *, committing: bool
) -> Iterator[None]:
    connection = writer.connection
    # Under autocommit, the lock would be gone before the insert.
    wanted = {"autocommit": 0}
    wanted["sql_safe_updates"] = 0  # which refuses whatever its planner would scan for
    if committing:
        wanted["wait_timeout"] = FROZEN_SECONDS
    wanted |= {name: 0 for name in OFF_WHILE_WRITING if name in variables}
    settings.change(connection, wanted)
    try:
        writer.lock()
        with ids.above(writer, floor):
            yield
        writer.finish()
    except BaseException:
        if not connection.invalidated:
            driver: Any = connection.connection.dbapi_connection
            if committing:
                with suppress(driver.Error):
                    driver.rollback()  # first, as a return to autocommit commits
            settings.restore(connection)
        raise
    if not committing:
        settings.restore(connection)


class MySQLWriter(GatheringWriter):
    sql: MySQLSql

    def lock(self) -> None:
        plain = Reader(self.sql, self.run)
        plain.owes_a_check = self.owes_a_check
        if not plain.checked(_lock_row, True):
            self.send(_insert_lock_row)
        self.owes_a_check = plain.owes_a_check

    def query(self, builder: Builder, /, *options: Hashable, **values: Any) -> Sequence[Any]:
        self.gather(*self.sql.latest.compiled(builder, options).bound(values))
        return self._run_gathered().all()

    def _run_together(self, statements: list[Bound]) -> CursorResult[Any]:
        """MySQL takes several at once only from a connection that the host has opened for that."""
        results = [self.connection.exec_driver_sql(text, [values]) for text, values in statements]
        return results[-1]

    def wake(self, payloads: list[str]) -> None:
        for payload in payloads:
            self.send(_insert_wakeup, payload=payload)
        info, now = self.connection.info, time.monotonic()
        if _EXPIRED_AT not in info or now - info[_EXPIRED_AT] > EXPIRY_SECONDS:
            info[_EXPIRED_AT] = now
            for (first_kept,) in self.query(_first_recent_wakeup):
                self.send(_delete_wakeups_before, id=first_kept)


class MariaDBWriter(MySQLWriter):
    """Sends its statements in one block, so that the lock is held for fewer round trips."""

    def lock(self) -> None:
        row = self.sql.compiled(_lock_row, (True,)).text
        insert = self.sql.compiled(_insert_lock_row, ()).text
        self.gather(f"IF ({row}) IS NULL THEN {insert}; END IF")

    def count(self, builder: Builder, /, *options: Hashable, **values: Any) -> int:
        self.flush()  # a block's count is that of all its statements
        return super().count(builder, *options, **values)

    def _run_together(self, statements: list[Bound]) -> CursorResult[Any]:
        text, values = joined(statements)
        if len(statements) > 1:
            text = f"BEGIN NOT ATOMIC {text}; END"
        return self.connection.exec_driver_sql(text, [values])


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
