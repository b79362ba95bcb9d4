"""SQL as PostgreSQL spells it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql.base import PGCompiler

from ...item import compact
from ..sql import ListOf, Sql
from ..statements import Compiler, Expression, dialect_with, encoded

_quote = postgresql.dialect(paramstyle="named").identifier_preparer.quote  # type: ignore[no-untyped-call]
_TYPES = {"text": sa.Text, "integer": sa.Integer, "bigint": sa.BigInteger}


class _PostgresCompiler(Compiler, PGCompiler):
    pass


class PostgresSql(Sql):
    dialect = dialect_with(postgresql.psycopg2.dialect, _PostgresCompiler, "format")
    now = sa.func.clock_timestamp()
    sees_latest = sa.func.current_setting("transaction_isolation") == "read committed"
    channel_name: str | None = None  # the value of ``channel``, once a writer has asked for it

    def name_of(self, table: sa.Table, schema: str | None) -> str:
        return f"{_quote(schema)}.{_quote(table.name)}" if schema else f"{_quote(table.name)}"

    @cached_property
    def inbox_name(self) -> str:
        return self.name_of(self.tables.notifications, self.schema)

    @cached_property
    def regclass(self) -> Expression:
        return sa.cast(sa.literal(self.inbox_name), postgresql.REGCLASS)

    @cached_property
    def is_steered(self) -> Expression:  # type: ignore[override]
        reached = sa.func.to_regclass(self.name_of(self.tables.notifications, self.named))
        # A role that the request has taken may be under a policy that the login's is not.
        is_filtered = sa.func.coalesce(sa.func.row_security_active(reached), False)
        return sa.or_(reached.is_distinct_from(self.regclass), is_filtered)

    @cached_property
    def channel(self) -> Expression:
        # Channels span the database, so the name includes the schema that the table is in.
        catalogue = sa.cast(sa.literal("pg_class"), postgresql.REGCLASS)
        identity = sa.func.pg_identify_object(catalogue, self.regclass, 0)
        return sa.literal("notifications_") + sa.func.md5(
            identity.scalar_table_valued("identity"), type_=sa.Text
        )

    def is_user(self, items: sa.Table, user: Expression) -> Expression:
        # With a plain "=" the planner may order by the primary key and filter, which reads most
        # of the table for a user whose many notifications are old.
        users = postgresql.array([sa.cast(user, sa.Text)])
        return items.c.user_id == sa.any_(users)

    def walk_limit(self, rows: int | Expression) -> Expression:
        # The planner expects the typical user, who is under the limit, and may then fetch and
        # sort all of a heavy user's rows. Given a limit that it can't see, it walks the index.
        return sa.select(rows).scalar_subquery()  # type: ignore[arg-type]

    def bytewise(self, subject: Expression) -> Expression:
        return subject.collate("C")

    def from_text(self, text: Expression) -> Expression:
        return sa.cast(text, sa.DateTime(timezone=True))

    def iso(self, time: Expression) -> Expression:
        return sa.func.to_char(sa.func.timezone("UTC", time), 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')

    def is_among(self, column: Expression, name: str, list_of: ListOf = list) -> Expression:
        # As a join, the planner may walk the whole list for each row that the other tests leave.
        kind = sa.BigInteger if column.type.compile(self.dialect) == "BIGINT" else sa.Text
        listed = encoded(name, list_of.__name__, lambda value: array_text(list_of(value)))
        return column == sa.any_(sa.cast(listed, sa.ARRAY(kind)))

    def each(self, name: str) -> sa.sql.FromClause:
        listed = sa.cast(encoded(name, "array", array_text), sa.ARRAY(sa.Text))
        return sa.func.unnest(listed).table_valued("value").render_derived()

    def records(self, name: str, **sql_types: str) -> sa.sql.FromClause:
        rows = sa.func.json_to_recordset(sa.cast(encoded(name, "json", compact), sa.JSON))
        columns: Any = [sa.column(column, _TYPES[type]) for column, type in sql_types.items()]
        return rows.table_valued(*columns).render_derived(with_types=True)

    def insert(self, table: sa.Table) -> Any:
        return postgresql.insert(table).inline()


def array_text(values: Sequence[str] | Sequence[int]) -> str:
    """Write an array as text. psycopg2 makes a list an expression, which is slower to parse."""
    text = "\0".join(map(str, values)).replace("\\", "\\\\").replace('"', '\\"')
    return '{"' + text.replace("\0", '","') + '"}' if values else "{}"
