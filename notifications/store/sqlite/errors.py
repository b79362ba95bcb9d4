"""Notices when an error has made SQLite undo a whole transaction."""

from __future__ import annotations

import sqlite3
from typing import Any

from sqlalchemy.engine import Connection, ExceptionContext

from .. import rollbacks

_HAS_TRANSACTIONS = "sse_notifications_has_transactions"
_MAY_UNDO = ("database or disk is full", "disk I/O error")


def watch(connection: Connection) -> None:
    driver: Any = connection.connection.driver_connection
    # Under AUTOCOMMIT, having no transaction after an error says nothing.
    autocommits = driver.isolation_level is None or getattr(driver, "autocommit", None) is True
    connection.info[_HAS_TRANSACTIONS] = driver.in_transaction or not autocommits
    rollbacks.watch(connection.engine, _note_rollback)


def _note_rollback(context: ExceptionContext) -> None:
    connection = context.connection
    if connection is None or context.is_disconnect or connection.invalidated:
        return
    driver: Any = connection.connection.driver_connection
    if connection.info.get(_HAS_TRANSACTIONS) and _may_undo(context) and not driver.in_transaction:
        rollbacks.note(connection)


def _may_undo(context: ExceptionContext) -> bool:
    """The driver begins a transaction only for a write, so a failed read may have had none."""
    error = context.original_exception
    if str(error) == "interrupted":
        return not (context.statement or "").lstrip().upper().startswith("SELECT")
    # A constraint does so under ON CONFLICT ROLLBACK, and a trigger by RAISE(ROLLBACK).
    return isinstance(error, (sqlite3.IntegrityError, MemoryError)) or str(error) in _MAY_UNDO
