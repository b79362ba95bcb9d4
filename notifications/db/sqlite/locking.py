"""Writes to SQLite: its single writer gives the order, and wake-ups are short-lived rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy.engine import Connection
from sqlalchemy.exc import OperationalError

from .. import ids
from ..poller import WAKEUP_KEPT_SECONDS
from ..sql import Sql
from ..writer import Writer
from .waiting import is_locked, no_busy_wait, patiently


@contextmanager
def locked(
    writer: Writer, connection: Connection, floor: int | None, *, committing: bool
) -> Iterator[Writer]:
    # Nothing may yield to another greenlet from the lock to the commit: a write of the host's
    # there would wait for us inside the driver, where we can't run.
    driver: Any = connection.connection.driver_connection
    run, sql = connection.exec_driver_sql, writer.sql
    # The newest wake-up stays, as a poller finds its place by it.
    expire_wakeups = (
        f"DELETE FROM {sql.wakeups} WHERE id < coalesce((SELECT id FROM {sql.wakeups} "
        f"WHERE created_at > datetime('now', '-{WAKEUP_KEPT_SECONDS} seconds') "
        f"ORDER BY id LIMIT 1), (SELECT max(id) FROM {sql.wakeups}))"
    )
    begins = not driver.in_transaction
    if not begins:
        try:
            with no_busy_wait(driver):
                run(expire_wakeups)
        except OperationalError as error:
            if not (committing and is_locked(error)):
                raise
            if _may_write_elsewhere(connection):
                patiently(driver, lambda: run(expire_wakeups))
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
            run(expire_wakeups)
        with ids.above(writer, floor):
            yield writer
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
    def __init__(self, sql: Sql, connection: Connection, user_ids: set[str] | None) -> None:
        super().__init__(sql, user_ids)
        self._run = connection.exec_driver_sql

    def count(self, statement: str, params: Mapping[str, Any]) -> int:
        return self._run(statement, params).rowcount

    def query(self, statement: str, params: Mapping[str, Any]) -> Sequence[Any]:
        return self._run(statement, params).all()

    def _announce(self, payloads: list[str]) -> None:
        self._run(
            f"INSERT INTO {self.sql.wakeups} (payload, created_at) VALUES (?, {self.sql.now})",
            [(payload,) for payload in payloads],
        )
