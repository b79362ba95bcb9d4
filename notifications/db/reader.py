"""Runs queries on one connection."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from ..errors import UndeclaredTenant
from ..item import parse_time
from .sql import Sql
from .statements import Builder, Select, Statement

# Runs a driver's statement with its values, and returns its rows.
Run = Callable[[str, tuple[Any, ...]], Sequence[Any]]


class Reader:
    def __init__(self, sql: Sql, run: Run) -> None:
        self.sql = sql
        self.run = run
        # Its session has yet to show that it is not steered to other tables. See ``Home``.
        self.owes_a_check = False

    def query(self, builder: Builder, /, *options: Hashable, **values: Any) -> Sequence[Any]:
        return self.run(*self.sql.compiled(builder, options).bound(values))

    def value(self, builder: Builder, /, *options: Hashable, **values: Any) -> Any:
        """The result of a query that has one row and one column."""
        [(value,)] = self.query(builder, *options, **values)
        return value

    def checked(self, builder: Builder, /, *options: Hashable, **values: Any) -> Sequence[Any]:
        """A query whose rows also make the check that is owed, at no further cost."""
        if not self.owes_a_check:
            return self.query(builder, *options, **values)
        rows = self.query(_with_the_check, builder, options, **values)
        if rows:
            self._settle_check(rows[0][-1])
        return [row[:-1] for row in rows]

    def make_owed_check(self) -> None:
        if self.owes_a_check:
            self._settle_check(self.value(the_check))

    def _settle_check(self, is_steered: object) -> None:
        if is_steered:
            raise UndeclaredTenant
        self.owes_a_check = False

    def clock(self, at: datetime | None = None) -> datetime:
        """The database's time, or ``at``, rounded up, as times are read to the millisecond."""
        at = at or parse_time(self.value(_now))
        return at.replace(microsecond=at.microsecond // 1000 * 1000) + timedelta(milliseconds=1)


def the_check(sql: Sql) -> Select:
    return sa.select(sa.false() if sql.is_steered is None else sql.is_steered)


def _with_the_check(sql: Sql, builder: Callable[..., Any], options: tuple[Any, ...]) -> Any:
    return builder(sql, *options).add_columns(sql.is_steered)


def _now(sql: Sql) -> Statement:
    return sa.select(sql.iso(sql.now))


def run_on(connection: Connection) -> Run:
    """Run statements through SQLAlchemy, so that the host's events and its echo see them."""

    def run(text: str, values: tuple[Any, ...]) -> Sequence[Any]:
        result = connection.exec_driver_sql(text, [values])
        return result.all() if result.returns_rows else []

    return run


def run_on_driver(driver: Any) -> Run:
    return lambda text, values: fetch(driver.cursor(), text, values)


def fetch(cursor: Any, text: str, values: tuple[Any, ...] = ()) -> list[Any]:
    """Run one statement on a driver's cursor, and close the cursor."""
    try:
        cursor.execute(text, values)
        return list(cursor.fetchall()) if cursor.description else []
    finally:
        cursor.close()
