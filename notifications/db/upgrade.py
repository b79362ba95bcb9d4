"""Adds what a database lacks, beside a running site.

It looks again before each step, and each step commits by itself. So it can be run twice, or at the
same time as another, or again after a kill.
"""

from __future__ import annotations

import time
from collections.abc import Iterator

from sqlalchemy.exc import DBAPIError

from ..errors import ConfigurationError, NotificationsError
from ..tenants import has_own_tables
from .database import Database
from .reader import Reader, run_on
from .sql import Sql

PATIENCE_SECONDS = 120
RETRY_SECONDS = 0.5


def steps_left(database: Database) -> list[str]:
    """List the SQL statements that an upgrade would still run."""
    return _look(database)[1]


def _look(database: Database) -> tuple[Sql, list[str]]:
    backend = database.backend
    with backend.engine.connect() as connection:
        # The new tables belong beside the old, which may not be first on a search path.
        named, location = database.home.locate(connection)
        sql = backend.sql_class(database.tables, location.schema or named, named)
        if has_own_tables(database.tenants.current()):
            sql = database.current_store().sql
        inspector = backend.inspector_class(
            connection, Reader(sql, run_on(connection)), database.tables
        )
        if fault := inspector.clash():
            raise ConfigurationError(fault.what, fix=fault.fix)
        return sql, inspector.upgrade_steps()


def upgrade(database: Database) -> Iterator[str]:
    """Yields each step as it begins."""
    backend, current, deadline = database.backend, None, 0.0
    while True:
        sql, steps = _look(database)
        if not steps:
            return
        if steps[0] != current:
            current, deadline = steps[0], time.monotonic() + PATIENCE_SECONDS
            yield current
        try:
            backend.inspector_class.change_schema(backend, sql, current)
        except DBAPIError as error:
            if not backend.gave_way(error):
                if current in steps_left(database):  # or else another run has just done it
                    raise
            elif time.monotonic() < deadline:
                time.sleep(RETRY_SECONDS)
            else:
                raise NotificationsError(
                    f"A transaction has kept the table locked for {PATIENCE_SECONDS} seconds. "
                    "End it, and run this again"
                ) from None
