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

import sqlalchemy as sa

from .reader import Reader
from .sql import Sql
from .statements import Statement, given
from .writer import Writer


def id_floor() -> int:
    """Microseconds since 1970. They outrun any inserts, and stay below 2^53 until the year 2255."""
    return time.time_ns() // 1000


@contextmanager
def above(writer: Writer, floor: int | None) -> Iterator[None]:
    """Hold a row at the floor, in a database with one writer whose next id is above any row.

    The row is nobody's, and is gone before the commit.
    """
    if floor is None:
        yield
        return
    writer.send(_insert_floor, id=floor)
    yield
    writer.send(_delete_floor, id=floor)


def _insert_floor(sql: Sql) -> Statement:
    empty = dict.fromkeys(["user_id", "type", "title", "data"], "")
    insert = sql.insert(sql.tables.notifications)
    return sql.or_skip(insert.values(id=given("id"), created_at=sql.now, **empty))


def _delete_floor(sql: Sql) -> Statement:
    inbox = sql.tables.notifications
    return inbox.delete().where(inbox.c.id == given("id"), inbox.c.type == "")


def in_use(reader: Reader, archived: bool = False) -> range:
    """Return the range from the lowest id of any user through the highest."""
    [(first, last)] = reader.query(_lowest_and_highest, archived)
    return range(1, 1) if first is None else range(first, last + 1)


def highest(reader: Reader) -> int:
    """Every new item's id will be above this."""
    return max(in_use(reader, archived).stop - 1 for archived in (False, True))


def _lowest_and_highest(sql: Sql, archived: bool) -> Statement:
    id = sql.tables.of_items(archived).c.id
    return sa.select(
        *(sa.select(end).scalar_subquery() for end in (sa.func.min(id), sa.func.max(id)))
    )
