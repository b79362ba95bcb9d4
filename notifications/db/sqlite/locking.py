"""Writes to SQLite: its single writer gives the order, and wake-ups are short-lived rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection
from sqlalchemy.exc import OperationalError

from .. import ids
from ..poller import WAKEUP_KEPT_SECONDS
from ..sql import Sql
from ..statements import Statement, given
from ..writer import Writer
from .waiting import is_locked, no_busy_wait, patiently


@contextmanager
def locked(writer: Writer, floor: int | None, *, committing: bool) -> Iterator[None]:
    # Nothing may yield to another greenlet from the lock to the commit: a write of the host's
    # there would wait for us inside the driver, where we can't run.
    connection = writer.connection
    driver: Any = connection.connection.driver_connection
    run = connection.exec_driver_sql
    begins = not driver.in_transaction
    if not begins:
        try:
            with no_busy_wait(driver):
                writer.send(_expire_wakeups)
        except OperationalError as error:
            if not (committing and is_locked(error)):
                raise
            if _may_write_elsewhere(connection):
                patiently(driver, lambda: writer.send(_expire_wakeups))
            else:
                # A transaction that had written would hold the lock. This one has only read,
                # and can't write once another commits, so it ends here.
                run("ROLLBACK")
                begins = True
    if begins:
        # EXCLUSIVE is IMMEDIATE in WAL mode. In the others it also waits for readers here,
        # where the wait can yield, and not in COMMIT.
        patiently(driver, lambda: run("BEGIN EXCLUSIVE"))
    # In this mode the driver's commit() and rollback() do nothing.
    ours_to_end = begins and committing and getattr(driver, "autocommit", None) is True
    try:
        if begins:
            writer.send(_expire_wakeups)
        with ids.above(writer, floor):
            yield
        if ours_to_end:
            run("COMMIT")
    finally:
        if ours_to_end and not connection.invalidated and driver.in_transaction:
            driver.execute("ROLLBACK")


def _may_write_elsewhere(connection: Connection) -> bool:
    """Writes to an attached database or a TEMP table take no lock on ours."""
    run = connection.exec_driver_sql
    attached = {name for _, name, _ in run("PRAGMA database_list")} - {"main", "temp"}
    return bool(attached or run("SELECT 1 FROM temp.sqlite_master").all())


class SQLiteWriter(Writer):
    def wake(self, payloads: list[str]) -> None:
        for payload in payloads:
            self.send(_insert_wakeup, payload=payload)


def _insert_wakeup(sql: Sql) -> Statement:
    return sql.tables.wakeups.insert().inline().values(payload=given("payload"), created_at=sql.now)


def _expire_wakeups(sql: Sql) -> Statement:
    """The newest stays, as a poller finds its place by it."""
    wakeups, others = sql.tables.wakeups, sql.tables.wakeups.alias("others").c
    since = sa.func.datetime("now", f"-{WAKEUP_KEPT_SECONDS} seconds")
    first_recent = (
        sa.select(others.id).where(others.created_at > since).order_by(others.id).limit(1)
    )
    newest = sa.select(sa.func.max(others.id))
    first_kept = sa.func.coalesce(first_recent.scalar_subquery(), newest.scalar_subquery())
    return wakeups.delete().where(wakeups.c.id < first_kept)
