"""What we need of a connection, whichever of the two drivers made it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy.engine import Connection, CursorResult
from sqlalchemy.exc import DBAPIError

from ...sockets import break_socket
from ..reader import fetch, run_on

# SQLSTATEs
ALREADY_ABORTED = "25P02"
LOCK_NOT_AVAILABLE = "55P03"
DEADLOCK = "40P01"

_savepoints: WeakKeyDictionary[Connection, int] = WeakKeyDictionary()


def retire(pooled: Any) -> None:
    """End a connection whose settings we have changed, so that no pool can lend it again.

    With a ``creator``, closing a connection can hand it to the host's next request.
    """
    driver = pooled.dbapi_connection
    with suppress(driver.Error):
        break_socket(driver.fileno())
        fetch(driver.cursor(), "SELECT 1")  # which shows the driver that it is dead
    # psycopg's close() returns only a live connection. Its pool would be one short for good.
    if pool := getattr(driver, "_pool", None):
        pool.putconn(driver)
    driver.close()
    pooled.invalidate()


def in_one_trip(connection: Connection, text: str, values: tuple[Any, ...]) -> CursorResult[Any]:
    """Run several statements, and return the result of the last."""
    if connection.dialect.driver == "psycopg2":
        return connection.exec_driver_sql(text, [values])
    driver: Any = connection.connection.driver_connection
    hosts_factory, driver.cursor_factory = driver.cursor_factory, _cursor_for_several()
    try:
        return connection.exec_driver_sql(text, [values])
    finally:
        driver.cursor_factory = hosts_factory


@cache
def _cursor_for_several() -> type:
    """psycopg 3's usual cursor binds on the server, which takes one statement at a time."""

    class Cursor(sys.modules["psycopg"].ClientCursor):  # type: ignore[misc]
        def execute(self, *args: Any, **options: Any) -> Any:
            super().execute(*args, **options)
            while self.nextset():
                pass
            return self

    return Cursor


def run_guarded(connection: Connection, text: str, values: tuple[Any, ...]) -> Sequence[Any]:
    """Run a query whose failure must not abort the host's transaction.

    Its savepoint is sent with it, and ends with the transaction: a release would be another trip.
    """
    # With a name that was used before, a failure could undo what the host has done since.
    _savepoints[connection] = number = _savepoints.get(connection, 0) + 1
    savepoint = f"SAVEPOINT sse_notifications_{number}"
    try:
        return in_one_trip(connection, f"{savepoint}; {text}", values).all()
    except DBAPIError as error:
        if not error.connection_invalidated and sqlstate(error) != ALREADY_ABORTED:
            run_on(connection)(f"ROLLBACK TO {savepoint}", ())
        raise


def sqlstate(error: Exception) -> str | None:
    """The server's code for a SQLAlchemy error. The two drivers name it differently."""
    cause = getattr(error, "orig", None)
    return getattr(cause, "pgcode", None) or getattr(cause, "sqlstate", None)
