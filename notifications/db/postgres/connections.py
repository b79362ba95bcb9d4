"""Drivers' own connections, which may belong to a pool that SQLAlchemy doesn't know of.

With a ``creator``, closing a connection can hand it to the host's next request.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ...sockets import break_socket
from ..sql import fetch


def retire(pooled: Any) -> None:
    """End a connection whose settings we have changed, so that no pool can lend it again."""
    driver = pooled.dbapi_connection
    with suppress(driver.Error):
        break_socket(driver.fileno())
        fetch(driver.cursor(), "SELECT 1")  # which shows the driver that it is dead
    # psycopg's close() returns only a live connection. Its pool would be one short for good.
    if pool := getattr(driver, "_pool", None):
        pool.putconn(driver)
    driver.close()
    pooled.invalidate()
