"""Notices when an error has made SQLite undo a whole transaction."""

from __future__ import annotations

import sqlite3
from typing import Any

from sqlalchemy import event
from sqlalchemy.engine import Connection, ExceptionContext

from .. import rollbacks

_WAS_OPEN = "sse_notifications_was_in_a_transaction"
_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE")  # before these, the driver begins one
_FAILURES_OF_A_WRITE = ("database or disk is full", "disk I/O error", "interrupted")


def watch(connection: Connection) -> None:
    rollbacks.watch(connection.engine, _note_rollback)
    if not event.contains(connection, "before_cursor_execute", _note_whether_open):
        event.listen(connection, "before_cursor_execute", _note_whether_open)


def _note_whether_open(connection: Connection, cursor: Any, *rest: object) -> None:
    connection.info[_WAS_OPEN] = cursor.connection.in_transaction


def _note_rollback(context: ExceptionContext) -> None:
    connection = context.connection
    if connection is None or context.is_disconnect or connection.invalidated:
        return
    driver: Any = connection.connection.driver_connection
    # An error with no statement, as in preparing its values, has not reached the listener.
    was_open = connection.info.pop(_WAS_OPEN, False) and isinstance(
        context.original_exception, (sqlite3.Error, MemoryError)
    )
    if not driver.in_transaction and (was_open or _has_begun_one(context, driver)):
        rollbacks.note(connection)


def _has_begun_one(context: ExceptionContext, driver: Any) -> bool:
    if driver.isolation_level is None or getattr(driver, "autocommit", None) is True:
        return False
    error = context.original_exception
    has_run = isinstance(error, sqlite3.IntegrityError) or str(error) in _FAILURES_OF_A_WRITE
    return has_run and (context.statement or "").lstrip().upper().startswith(_WRITES)
