"""Counts the transactions that a database has undone by itself, unknown to SQLAlchemy.

A host may catch such an error and commit, although the writes that its calls tell of are gone.
"""

from __future__ import annotations

from collections.abc import Callable

from sqlalchemy import event
from sqlalchemy.engine import Connection, Engine, ExceptionContext

_KEY = "sse_notifications_rollbacks"

Listener = Callable[[ExceptionContext], None]


def watch(engine: Engine, listener: Listener) -> None:
    """The listener hears of each error, and calls ``note`` for one that has undone everything."""
    if not event.contains(engine, "handle_error", listener):
        event.listen(engine, "handle_error", listener)


def note(connection: Connection) -> None:
    connection.info[_KEY] = count(connection) + 1


def count(connection: Connection) -> int:
    so_far: int = connection.info.get(_KEY, 0)
    return so_far
