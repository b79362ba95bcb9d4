"""SQL as MySQL and MariaDB spell it."""

from __future__ import annotations

import json
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.dialects.mysql.base import MySQLCompiler
from sqlalchemy.sql.expression import TableValuedAlias

from ...schema.column_types import EXACT
from ...validate import USER_ID_LENGTH
from ..sql import MAX_UNREAD, ListOf, Sql
from ..statements import Compiler, Expression, Statement, dialect_with, encoded

# Text in a list is compared as its columns are. It has room to spare, as a value that was cut might
# match another. In a record it may be long.
_EXACT_TEXT = f"CHARACTER SET utf8mb4 COLLATE {EXACT}"
_IN_A_LIST = f"VARCHAR({2 * USER_ID_LENGTH}) {_EXACT_TEXT}"
_IN_A_RECORD = {"text": f"MEDIUMTEXT {_EXACT_TEXT}"}

_as_json = partial(json.dumps, ensure_ascii=False)


class _MySQLCompiler(Compiler, MySQLCompiler):
    pass


class _LatestCompiler(_MySQLCompiler):
    """Makes a query see past its transaction's snapshot. Each subquery has to ask for that."""

    def visit_select(self, select: Any, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        # A JSON_TABLE has no snapshot, and MySQL refuses to lock it.
        sources = select.get_final_froms()
        if not all(isinstance(source, TableValuedAlias) for source in sources):
            select = select.with_for_update(read=True)
        return super().visit_select(select, *args, **options)  # type: ignore[no-untyped-call]


class MySQLSql(Sql):
    dialect = dialect_with(mysql.pymysql.dialect, _MySQLCompiler, "format")
    now = sa.func.utc_timestamp(6)
    most_rows = 900

    @cached_property
    def latest(self) -> MySQLSql:
        """A writer's queries are compiled by this copy, as the host's snapshot is stale."""
        sql = MySQLSql(self.tables, self.schema, self.named)
        sql.dialect = dialect_with(mysql.pymysql.dialect, _LatestCompiler, "format")
        return sql

    @cached_property
    def is_steered(self) -> Expression | None:  # type: ignore[override]
        if self.named is not None or self.schema is None:
            return None
        return sa.cast(sa.func.database(), sa.BINARY).is_distinct_from(sa.literal(self.schema))

    def _hint(self, index: str) -> str:
        if index in ("unread", "unread_type"):
            index = "read_at"  # those two need a condition, which no index has here
        index = index.replace("no_subject", "subject")  # which here has every row
        # For ORDER BY id with a LIMIT, the planner may walk the primary key through every user.
        return f"FORCE INDEX ({'PRIMARY' if index == 'id' else self.tables.index_name(index)})"

    def is_user(self, items: sa.Table, user: Expression) -> Expression:
        # In another collation, the column isn't taken for constant, and all its rows are sorted.
        return super().is_user(items, user.op("COLLATE")(sa.literal_column(EXACT)))

    def count_unread(self, user: Expression, *conditions: Expression) -> Expression:
        # A derived table can't see the outer query's user, so the limit is found by skipping.
        inbox = self.tables.notifications
        unread = sa.select(1).where(inbox.c.user_id == user, inbox.c.read_at.is_(None), *conditions)
        unread = self.by(unread.correlate_except(inbox), "unread")
        last = unread.limit(1).offset(MAX_UNREAD - 1).scalar_subquery()
        count = unread.with_only_columns(sa.func.count()).scalar_subquery()
        return sa.case((last.is_(None), count), else_=MAX_UNREAD)

    def _encode_time(self, time: datetime) -> object:
        return time.replace(tzinfo=None)

    def iso(self, time: Expression) -> Expression:
        text = sa.func.left(sa.cast(time, sa.String), 23)
        return sa.func.concat(sa.func.replace(text, " ", "T"), "Z")

    def is_among(self, column: Expression, name: str, list_of: ListOf = list) -> Expression:
        # With a subquery here, an UPDATE or a DELETE would read, and lock, the whole table.
        listed = encoded(name, list_of.__name__, lambda value: tuple(list_of(value)) or (None,))
        return column.op("IN", precedence=5, is_comparison=True)(listed)

    def each(self, name: str) -> sa.sql.FromClause:
        return _json_table(name, {"value": f"{_IN_A_LIST} PATH '$'"})

    def records(self, name: str, **sql_types: str) -> sa.sql.FromClause:
        types = {column: _IN_A_RECORD.get(type, type) for column, type in sql_types.items()}
        return _json_table(name, {c: f"{type} PATH '$.{c}'" for c, type in types.items()})

    def insert(self, table: sa.Table) -> Any:
        return mysql.insert(table).inline()

    def or_update(self, insert: Any, *columns: str) -> Statement:
        new = {name: insert.inserted[name] for name in columns}
        statement: Statement = insert.on_duplicate_key_update(new)
        return statement

    def or_skip(self, insert: Any) -> Statement:
        first = next(iter(insert.table.primary_key))
        statement: Statement = insert.on_duplicate_key_update({first.key: first})
        return statement

    def or_skip_taken_keys(self, insert: Any) -> Statement:
        statement: Statement = insert.on_duplicate_key_update(user_id=insert.table.c.user_id)
        return statement


def _json_table(name: str, columns: dict[str, str]) -> sa.sql.FromClause:
    definitions = ", ".join(f"{column} {definition}" for column, definition in columns.items())
    paths: Any = sa.literal_column(f"'$[*]' COLUMNS ({definitions})")
    return sa.func.JSON_TABLE(encoded(name, "json", _as_json), paths).table_valued(*columns)
