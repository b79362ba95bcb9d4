"""SQL as MySQL and MariaDB spell it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import Column
from sqlalchemy.engine import Dialect, Engine

from ...schema import Tables
from ...schema.column_types import EXACT, EXACT_COLLATIONS, is_exact
from ...validate import USER_ID_LENGTH
from ..place import Place
from ..sql import MAX_UNREAD, Format, Query, Sql, fetch

# Text in a list is compared as its columns are. It has room to spare, as a value that was cut might
# match another. In a record it may be long.
_EXACT_TEXT = f"CHARACTER SET utf8mb4 COLLATE {EXACT}"
_IN_A_LIST = {"text": f"VARCHAR({2 * USER_ID_LENGTH}) {_EXACT_TEXT}"}
_IN_A_RECORD = {"text": f"MEDIUMTEXT {_EXACT_TEXT}"}
_PARAMETER = re.compile(r"([\w.`]+) IN \(:(\w+)\)|(?<!\w):([a-z]\w*)")
# From 1,000 values on, MariaDB turns an IN into a join, which may read and lock the whole table.
_MOST_IN_A_LIST = 900
_BRACKET = re.compile(r"(\(SELECT\b|[()])")
_SHARED = " LOCK IN SHARE MODE"

# Of each column that exists, by table and name. It is None for what is not text.
Collations = Mapping[tuple[str, str], str | None]


class _Packed(list[Any]):
    """It is sent as the values of an IN, or anywhere else as JSON."""


class MySQLSql(Sql):
    now = "UTC_TIMESTAMP(6)"
    characters = "char_length"
    skip_taken_keys = "ON DUPLICATE KEY UPDATE user_id = user_id"
    most_rows = _MOST_IN_A_LIST

    def __init__(self, dialect: Dialect, tables: Tables, schema: str | None = None) -> None:
        super().__init__(dialect, tables, schema)
        self._database = tables.notifications.schema
        if schema is not None:
            [self._database] = dialect.identifier_preparer.unformat_identifiers(schema)

    def locate(self, query: Query, engine: Engine) -> Place:
        [(server, database, kind)] = query(
            # The end of a UUID is the machine's hardware address.
            "SELECT concat_ws(' ', @@hostname, @@port, right(uuid(), 12)), "
            "coalesce(:database, database()), (SELECT table_type FROM information_schema.tables "
            "WHERE table_schema = coalesce(:database, database()) AND table_name = :name)",
            {"name": self.tables.notifications.name, "database": self._database},
        )
        url = engine.url
        return Place(
            engine,
            f"{url.host} {url.port} {url.query.get('unix_socket')} {server}",
            database and engine.dialect.identifier_preparer.quote_identifier(database),
            shared=kind == "BASE TABLE",  # a view may filter by tenant
        )

    def find_format(self, query: Query) -> Format:
        found = self.collations(query)
        return Format(
            all(
                (column.table.name, column.name) in found and not is_inexact(column, found)
                for column in self.tables.own_columns
            )
        )

    def collations(self, query: Query) -> Collations:
        rows = query(
            "SELECT table_name, column_name, collation_name FROM information_schema.columns "
            "WHERE table_schema = coalesce(:database, database()) AND table_name IN (:tables)",
            {"database": self._database, "tables": self.pack([t.name for t in self.tables.all])},
        )
        return {(table, column): collation for table, column, collation in rows}

    def table_by(self, index: str | None) -> str:
        if index in ("unread", "unread_type"):
            index = "read_at"  # those two need a condition, which no index has here
        # For ORDER BY id with a LIMIT, the planner may walk the primary key through every user.
        name = "PRIMARY" if index is None else self.tables.index_name(index)
        return f"{self.table} FORCE INDEX ({name})"

    @property
    def calls_by_actor(self) -> str:
        # MySQL would take the primary key, and read the whole group.
        return f"{self.calls} FORCE INDEX ({self.tables.index_name('calls_actor')})"

    def is_user(self, value: str) -> str:
        # In another collation, the column isn't taken for constant, and all its rows are sorted.
        return f"user_id = {value} COLLATE {EXACT}"

    def count_unread(self, user: str, condition: str = "") -> str:
        # A derived table can't see the outer query's user, so the limit is found by skipping.
        source = (
            f"FROM {self.table_by('unread')} WHERE user_id = {user} AND read_at IS NULL {condition}"
        )
        return (
            f"SELECT CASE WHEN (SELECT 1 {source} LIMIT 1 OFFSET {MAX_UNREAD - 1}) IS NULL "
            f"THEN (SELECT count(*) {source}) ELSE {MAX_UNREAD} END"
        )

    def or_update(self, key: str, *columns: str) -> str:
        return "ON DUPLICATE KEY UPDATE " + ", ".join(f"{c} = VALUES({c})" for c in columns)

    def or_skip(self, key: str) -> str:
        return f"ON DUPLICATE KEY UPDATE {key} = {key}"

    def is_among(self, column: str, parameter: str, sql_type: str) -> str:
        # With a subquery here, an UPDATE or a DELETE would read, and lock, the whole table.
        return f"{column} IN ({parameter})"

    def concat(self, texts: Iterable[str]) -> str:
        return f"concat({', '.join(texts)})"

    def iso(self, column: str) -> str:
        return f"concat(replace(left(CAST({column} AS char), 23), ' ', 'T'), 'Z')"

    def each(self, parameter: str, sql_type: str) -> str:
        column = f"value {_IN_A_LIST.get(sql_type, sql_type)} PATH '$'"
        return f"JSON_TABLE({parameter}, '$[*]' COLUMNS ({column})) AS each_value"

    def pack(self, values: Sequence[str] | Sequence[int]) -> object:
        return _Packed(values)

    def records(self, parameter: str, **sql_types: str) -> str:
        columns = ", ".join(
            f"{name} {_IN_A_RECORD.get(sql_type, sql_type)} PATH '$.{name}'"
            for name, sql_type in sql_types.items()
        )
        return f"JSON_TABLE({parameter}, '$[*]' COLUMNS ({columns})) AS records"

    def pack_time(self, time: datetime) -> object:
        return time.replace(tzinfo=None)


def bind(statement: str, params: Mapping[str, Any]) -> tuple[str, tuple[Any, ...]]:
    """A statement with :name parameters, and their values, as the drivers take them."""
    values: list[Any] = []

    def place(match: re.Match[str]) -> str:
        column, value = match[1], params[match[2] or match[3]]
        if column is None:
            is_list = isinstance(value, _Packed)
            values.append(json.dumps(value, ensure_ascii=False) if is_list else value)
            return "%s"
        listed = value if isinstance(value, _Packed) else [value]
        values.extend(listed)
        starts = range(0, len(listed), _MOST_IN_A_LIST)
        sizes = [min(_MOST_IN_A_LIST, len(listed) - start) for start in starts]
        tests = [f"{column} IN ({', '.join(['%s'] * size)})" for size in sizes]
        return f"({' OR '.join(tests) or 'false'})"

    return _PARAMETER.sub(place, statement), tuple(values)


@lru_cache(maxsize=256)
def reading_the_latest(query: str) -> str:
    """Made to see past its transaction's snapshot. Each subquery has to ask for that itself."""
    endings, parts = [_SHARED], []  # one for each open bracket
    for part in _BRACKET.split(query):
        if part in ("(SELECT", "("):
            endings.append("" if part == "(" else _SHARED)
        elif part.endswith("FROM JSON_TABLE"):
            endings[-1] = ""  # it has no snapshot, and MySQL refuses to lock it
        elif " JOIN " in part:
            endings[-1] = _SHARED  # better refused than read from the snapshot
        parts.append(endings.pop() + part if part == ")" else part)
    return "".join(parts) + endings.pop()


def is_inexact(column: Column[Any], found: Collations) -> bool:
    """Whether a column that we compare exists as bytes, or in a collation that merges values."""
    key = column.table.name, column.name
    return is_exact(column) and key in found and found[key] not in EXACT_COLLATIONS


def queries_on(driver: Any) -> Query:
    """For a driver's own connection."""
    return lambda statement, params: fetch(driver.cursor(), *bind(statement, params))
