"""The few phrases that databases spell differently, for the SQL that they otherwise share.

It is text and not SQLAlchemy Core, so that the hot paths compile nothing, and so that it also runs
on a bare driver's connection.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy.engine import Dialect

from ..item import FIELDS, GIVEN_FIELDS, Kind
from .tables import Tables

MAX_UNREAD = 1000

# Runs one statement, written with :name parameters, and returns its rows.
Query = Callable[[str, Mapping[str, Any]], Sequence[Any]]


class Sql(ABC):
    now: str
    # Ends an INSERT, so that it leaves out the users who have its key.
    skip_taken_keys = 'ON CONFLICT (user_id, "key") WHERE "key" IS NOT NULL DO NOTHING'

    def __init__(self, dialect: Dialect, tables: Tables, schema: str | None = None) -> None:
        """A quoted ``schema`` takes the place of the tables' own."""
        names = dialect.identifier_preparer
        self.table, self.wakeups = (
            f"{schema}.{names.quote(table.name)}" if schema else names.format_table(table)
            for table in (tables.notifications, tables.wakeups)
        )
        self.key = names.quote_identifier("key")
        self.given_columns = ", ".join(names.quote(field.name) for field in GIVEN_FIELDS)
        self.given_values = ", ".join(f":{field.name}" for field in GIVEN_FIELDS)
        self.item_bytes = " + ".join(
            f"coalesce({self.size(names.quote(field.name))}, 0)" for field in GIVEN_FIELDS
        )
        self.item_columns = ", ".join(
            self.iso(names.quote(f.name)) if f.kind is Kind.TIME else names.quote(f.name)
            for f in FIELDS
        )

    def count_unread(self, user: str, condition: str = "") -> str:
        return (
            f"SELECT count(*) FROM (SELECT 1 FROM {self.table} WHERE {self.is_user(user)} "
            f"AND read_at IS NULL {condition} ORDER BY user_id, id {self.limit(MAX_UNREAD)}"
            ") AS unread"
        )

    def is_user(self, value: str) -> str:
        """Picks one user's rows, for a query ordered by ``user_id, id``."""
        return f"user_id = {value}"

    def limit(self, rows: int | str) -> str:
        """For a query that has to walk an index, however many rows its user has."""
        return f"LIMIT {rows}"

    def is_among(self, column: str, parameter: str, sql_type: str) -> str:
        """Tests a column against a list that came from ``pack``."""
        return f"{column} IN (SELECT value FROM {self.each(parameter, sql_type)})"

    def size(self, column: str) -> str:
        """The bytes of a text."""
        return f"octet_length({column})"

    @abstractmethod
    def iso(self, column: str) -> str:
        """A time as ISO 8601 text in UTC."""

    @abstractmethod
    def each(self, parameter: str, sql_type: str) -> str:
        """A table whose column ``value`` holds a list that came from ``pack``."""

    @abstractmethod
    def pack(self, values: Sequence[str] | Sequence[int]) -> object: ...


def fetch(cursor: Any, statement: str, params: Any = ()) -> list[Any]:
    """Run one statement on a driver's cursor, and close the cursor."""
    try:
        cursor.execute(statement, params)
        return list(cursor.fetchall()) if cursor.description else []
    finally:
        cursor.close()
