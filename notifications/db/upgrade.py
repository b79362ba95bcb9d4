"""Adds what a database lacks, beside a running site.

It looks again before each step, and each step commits by itself. So it can be run twice, or at the
same time as another, or again after a kill.
"""

from __future__ import annotations

import time
from collections.abc import Iterator

from sqlalchemy.exc import DBAPIError

from ..errors import ConfigurationError, NotificationsError
from .store import Store

PATIENCE_SECONDS = 120
RETRY_SECONDS = 0.5


def steps_left(store: Store) -> list[str]:
    """As SQL statements."""
    with store.engine.connect() as connection:
        # The new tables belong beside the old, which may not be first on a search path.
        schema = store.tables.notifications.schema
        if quoted := store.locate(connection).schema:
            [schema] = connection.dialect.identifier_preparer.unformat_identifiers(quoted)
        inspector = store.inspector(connection, store.tables.in_schema(schema))
        if fault := inspector.clash():
            raise ConfigurationError(fault.what, fix=fault.fix)
        return inspector.upgrade_steps()


def upgrade(store: Store) -> Iterator[str]:
    """Yields each step as it begins."""
    current, deadline = None, 0.0
    while steps := steps_left(store):
        if steps[0] != current:
            current, deadline = steps[0], time.monotonic() + PATIENCE_SECONDS
            yield current
        try:
            store.change_schema(current)
        except DBAPIError as error:
            if not store.gave_way(error):
                if current in steps_left(store):  # or else another run has just done it
                    raise
            elif time.monotonic() < deadline:
                time.sleep(RETRY_SECONDS)
            else:
                raise NotificationsError(
                    f"A transaction has kept the table locked for {PATIENCE_SECONDS} seconds. "
                    "End it, and run this again"
                ) from None
