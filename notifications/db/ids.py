"""Keeps an id from being issued twice, whatever becomes of the database's counter.

A restored backup takes the counter back, and so does a deleted top row in a SQLite table that has
lost AUTOINCREMENT. A client whose cursor was then issued again would miss that item unawares. So
each commit first raises the counter to the clock, which no restore takes back. A clock that goes
back lowers nothing.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from .writer import Writer


def id_floor() -> int:
    """Microseconds since 1970. They outrun any inserts, and stay below 2^53 until the year 2255."""
    return time.time_ns() // 1000


@contextmanager
def above(writer: Writer, floor: int | None) -> Iterator[None]:
    """For a database with one writer at a time, whose next id is above any row that it has.

    The row is nobody's, and is gone before the commit.
    """
    if floor is None:
        yield
        return
    sql, params = writer.sql, {"id": floor}
    writer.send(
        f"INSERT INTO {sql.table} (id, user_id, type, title, data, created_at) "
        f"VALUES (:id, '', '', '', '', {sql.now}) {sql.or_skip('id')}",
        params,
    )
    yield
    writer.send(f"DELETE FROM {sql.table} WHERE id = :id AND user_id = ''", params)
