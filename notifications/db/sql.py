"""The few phrases that databases spell differently, for the SQL that they otherwise share.

It is text and not SQLAlchemy Core, so that the hot paths compile nothing, and so that it also runs
on a bare driver's connection.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy.engine import CursorResult, Dialect

from ..item import CONTENT_COLUMNS, FIELDS, Kind
from ..schema import Tables

MAX_UNREAD = 1000

# Runs one statement, written with :name parameters, and returns its rows.
Query = Callable[[str, Mapping[str, Any]], Sequence[Any]]


@dataclass(frozen=True)
class Format:
    """What a connection has found out about the tables that it reaches."""

    is_current: bool
    # So are those of every other tenant in that database, and nobody has to ask again.
    is_lasting: bool = True


class Sql(ABC):
    now: str
    subject = "subject"  # compared byte by byte
    characters = "length"  # the function that counts them
    most_rows: int | None = None  # in one statement, if it takes fewer than others do
    # Ends an INSERT, so that it leaves out the users who have its key.
    skip_taken_keys = 'ON CONFLICT (user_id, "key") WHERE "key" IS NOT NULL DO NOTHING'

    def __init__(self, dialect: Dialect, tables: Tables, schema: str | None = None) -> None:
        """A quoted ``schema`` takes the place of the tables' own."""
        names = dialect.identifier_preparer
        self.tables = tables
        self.names = {
            table: f"{schema}.{names.quote(table.name)}" if schema else names.format_table(table)
            for table in tables.all
        }
        self.table, self.wakeups = self.names[tables.notifications], self.names[tables.wakeups]
        self.calls, self.schedule = self.names[tables.calls], self.names[tables.schedule]
        self.preferences, self.mutes = self.names[tables.preferences], self.names[tables.mutes]
        self.outbox, self.leases = self.names[tables.outbox], self.names[tables.leases]
        self.devices, self.clicks = self.names[tables.devices], self.names[tables.clicks]
        self.types = self.names[tables.types]
        self.key = names.quote_identifier("key")
        self.quote = names.quote
        self.content_columns = ", ".join(map(names.quote, CONTENT_COLUMNS))
        self.content_values = ", ".join(f":{name}" for name in CONTENT_COLUMNS)
        self.row_columns = self._row_columns()
        self.row_bytes = self._row_bytes()

    def _row_columns(self) -> str:
        """The values of a ``Row``."""
        columns = []
        for field in FIELDS:
            column = self.quote(field.name)
            columns.append(self.iso(column) if field.kind is Kind.TIME else column)
        return ", ".join([*columns, f"coalesce({self.key}, last_key)", "unrendered"])

    def _row_bytes(self) -> str:
        texts = [field for field in FIELDS if field.check or field.kind is Kind.JSON]
        return " + ".join(f"coalesce({self.size(self.quote(f.name))}, 0)" for f in texts)

    def table_by(self, index: str | None) -> str:
        """The inbox's table, to be read by the index of this short name, or by its primary key."""
        return self.table

    @property
    def calls_by_actor(self) -> str:
        """The calls' table, to be searched for one actor in one group."""
        return self.calls

    def concat(self, texts: Iterable[str]) -> str:
        """It is NULL if any of them is."""
        return " || ".join(texts)

    def has_row(self, source: str) -> str:
        """EXISTS, but always as one lookup for each outer row, whatever the statistics say."""
        return f"(SELECT 1 FROM {source} LIMIT 1) IS NOT NULL"

    def or_update(self, key: str, *columns: str) -> str:
        """Ends an INSERT, so that it overwrites these columns of a row that has its key."""
        changes = ", ".join(f"{column} = excluded.{column}" for column in columns)
        return f"ON CONFLICT ({key}) DO UPDATE SET {changes}"

    def or_skip(self, key: str) -> str:
        """Ends an INSERT, so that it leaves alone a row that has its value in this column."""
        return "ON CONFLICT DO NOTHING"

    def count_unread(self, user: str, condition: str = "") -> str:
        return (
            f"SELECT count(*) FROM (SELECT 1 FROM {self.table_by('unread')} "
            f"WHERE {self.is_user(user)} AND read_at IS NULL {condition} "
            f"ORDER BY user_id, id {self.limit(MAX_UNREAD)}) AS unread"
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

    def is_in(self, column: str, query: str) -> str:
        """IN, for a query that has to run first."""
        return f"{column} IN ({query})"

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

    @abstractmethod
    def records(self, parameter: str, **sql_types: str) -> str:
        """A table with these columns, from the JSON of a list of objects."""

    @abstractmethod
    def pack_time(self, time: datetime) -> object:
        """A time in UTC, as a parameter."""

    @abstractmethod
    def find_format(self, query: Query) -> Format: ...


def rows_of(result: CursorResult[Any]) -> Sequence[Any]:
    return result.all() if result.returns_rows else []


def fetch(cursor: Any, statement: str, params: Any = ()) -> list[Any]:
    """Run one statement on a driver's cursor, and close the cursor."""
    try:
        cursor.execute(statement, params)
        return list(cursor.fetchall()) if cursor.description else []
    finally:
        cursor.close()
