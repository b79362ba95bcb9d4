"""Changes a connection's settings until its commit is over. None ends with a transaction here."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from ..reader import fetch

_RESTORE = "sse_notifications_restore"  # in a pooled connection's info


def change(connection: Connection, settings: Mapping[str, int]) -> None:
    info = connection.info
    if _RESTORE in info:
        return
    saved = {name: f"@sse_notifications_{name}" for name in settings}
    changes = [f"{saved[name]} = @@{name}, {name} = {value}" for name, value in settings.items()]
    # In a trip of its own, as only then is it sure that there is something to restore.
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


def restore(connection: Connection) -> None:
    _restore(connection.connection.dbapi_connection, connection.info)


def _restore(driver: Any, info: dict[Any, Any]) -> None:
    if statement := info.pop(_RESTORE, None):
        with suppress(driver.Error):  # it has died, and the commit's outcome stands
            fetch(driver.cursor(), statement)
