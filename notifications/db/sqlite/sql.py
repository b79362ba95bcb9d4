"""SQL as SQLite spells it."""

from __future__ import annotations

import json
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.dialects.sqlite import base

from ..sql import ListOf, Sql
from ..statements import Compiler, Expression, dialect_with, encoded


class _SQLiteCompiler(Compiler, base.SQLiteCompiler):
    def get_from_hint_text(self, table: Any, text: str | None) -> str | None:
        return text  # SQLAlchemy leaves out SQLite's hints


class SQLiteSql(Sql):
    dialect = dialect_with(sqlite.pysqlite.dialect, _SQLiteCompiler, "qmark")
    now = sa.func.strftime("%Y-%m-%d %H:%M:%f000", "now")

    def _hint(self, index: str) -> str | None:
        # With no statistics SQLite rates these like user_id_id, and takes whichever was made later.
        is_named = index in ("unread", "no_subject", "archive_no_subject")
        return f"INDEXED BY {self.tables.index_name(index)}" if is_named else None

    def size(self, text: Expression) -> Expression:
        return sa.func.length(sa.cast(text, sa.BLOB))

    def _encode_time(self, time: datetime) -> object:
        # Cut to milliseconds, or strftime would round it.
        return time.replace(tzinfo=None).isoformat(" ", "milliseconds") + "000"

    def iso(self, time: Expression) -> Expression:
        return sa.func.strftime("%Y-%m-%dT%H:%M:%fZ", time)

    def is_among(self, column: Expression, name: str, list_of: ListOf = list) -> Expression:
        return column.in_(sa.select(_json_each(name, list_of).c.value))

    def each(self, name: str) -> sa.sql.FromClause:
        return _json_each(name, list)

    def records(self, name: str, **sql_types: str) -> sa.sql.FromClause:
        record = self.each(name).c.value
        values = [sa.func.json_extract(record, f"$.{each}").label(each) for each in sql_types]
        return sa.select(*values).subquery()

    def insert(self, table: sa.Table) -> Any:
        return sqlite.insert(table).inline()


def _json_each(name: str, list_of: ListOf) -> sa.sql.FromClause:
    def encode(value: object) -> str:
        return json.dumps(list_of(value), ensure_ascii=False)

    return sa.func.json_each(encoded(name, list_of.__name__, encode)).table_valued("value")
