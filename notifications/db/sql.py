"""The phrases that databases spell differently, for the statements that they otherwise share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.engine import Dialect

from ..item import FIELDS, Kind
from ..schema import Tables
from .statements import Builder, Compiled, Expression, Select, Statement, encoded

MAX_UNREAD = 1000

ListOf = Callable[[Any], Sequence[Any]]
Hinted = TypeVar("Hinted", Select, sa.sql.Update)


class Sql(ABC):
    """Builds and keeps the statements for one set of tables."""

    dialect: Dialect
    now: Expression
    most_rows = 5000  # in one statement
    # True if the plain names of the tables now mean others. None where nothing can steer them.
    is_steered: Expression | None = None
    # True if a statement sees what committed after its transaction began. None if we can't ask.
    sees_latest: Expression | None = None

    def __init__(self, tables: Tables, schema: str | None, named: str | None) -> None:
        """The tables are in ``schema``. The host's own statements would say ``named``."""
        self.tables = tables.without_schema()
        self.schema = schema
        self.named = named
        # Whether the ids in these tables begin with a tenant, which a host may declare late.
        self.has_tenants: Callable[[], bool] = lambda: False
        self._compiled: dict[Hashable, Compiled] = {}

    def compiled(self, builder: Builder, options: tuple[Hashable, ...]) -> Compiled:
        if (builder, options) not in self._compiled:
            statement = builder(self, *options)
            self._compiled[builder, options] = Compiled(statement, self.dialect, self.schema)
        return self._compiled[builder, options]

    def row(self, archived: bool = False) -> list[Expression]:
        """The values of a ``Row``, of the inbox or of the archive."""
        item = self.tables.of_items(archived).c

        def value(name: str, is_time: bool = False) -> Expression:
            if name not in item:
                return sa.null().label(name)
            return self.iso(item[name]) if is_time else item[name]

        fields = [value(field.name, field.kind is Kind.TIME) for field in FIELDS]
        key = sa.func.coalesce(item.key, item.last_key)
        return [*fields, key, item.unrendered, value("is_quiet")]

    def in_id_order(
        self, user: Expression, *columns: Any, newest_first: bool = False, archived: bool = False
    ) -> Select:
        """Selects from one user's notifications, by walking an index."""
        items = self.tables.of_items(archived)
        order = [items.c.user_id, items.c.id]
        query = sa.select(*columns).where(self.is_user(items, user)).correlate_except(items)
        return query.order_by(*(map(sa.desc, order) if newest_first else order))

    def newest_id(self, user: Expression) -> Expression:
        ids = self.in_id_order(user, self.tables.notifications.c.id, newest_first=True)
        return self.by(ids, "user_id_id").limit(1).scalar_subquery()

    def count_unread(self, user: Expression, *conditions: Expression) -> Expression:
        is_unread = self.tables.notifications.c.read_at.is_(None)
        unread = self.by(self.in_id_order(user, 1).where(is_unread, *conditions), "unread")
        first = unread.limit(self.walk_limit(MAX_UNREAD)).subquery()
        return sa.select(sa.func.count()).select_from(first).scalar_subquery()

    def newest_shared(self) -> Expression:
        """The id of the newest live announcement of any tenant. See ``inbox/shared.py``."""
        live = self.tables.announcements.alias("live").c
        newest_first = sa.select(live.id).where(live.expires_at > self.now).order_by(live.id.desc())
        return newest_first.limit(1).scalar_subquery()

    def has_row(self, table: Any, *conditions: Expression, by: str | None = None) -> Expression:
        """EXISTS, but always as one lookup for each outer row, whatever the statistics say."""
        query = sa.select(1).select_from(table).where(*conditions).correlate_except(table)
        return self.by(query, by, table).limit(1).scalar_subquery().is_not(None)

    def by(self, statement: Hinted, index: str | None, table: Any = None) -> Hinted:
        """Have it read a table, by default the inbox, by the index of this short name."""
        if index is None or (hint := self._hint(index)) is None:
            return statement
        table = self.tables.notifications if table is None else table
        return statement.with_hint(selectable=table, text=hint)

    def _hint(self, index: str) -> str | None:
        return None

    def is_user(self, items: sa.Table, user: Expression) -> Expression:
        """Picks one user's notifications, for a query ordered by ``user_id, id``."""
        return items.c.user_id == user

    def walk_limit(self, rows: int | Expression) -> int | Expression:
        """The limit of a query that has to walk an index, however many rows its user has."""
        return rows

    def bytewise(self, subject: Expression) -> Expression:
        return subject

    def size(self, text: Expression) -> Expression:
        """The number of bytes in a text."""
        return sa.func.octet_length(text)

    def time(self, name: str) -> Expression:
        """The given datetime, which is in UTC."""
        return encoded(name, "time", self._encode_time)

    def _encode_time(self, time: datetime) -> object:
        return time

    def as_text(self, time: datetime) -> str:
        """Write a datetime in UTC for one of the ``records``, where ``from_text`` reads it."""
        return str(self._encode_time(time))

    def from_text(self, text: Expression) -> Expression:
        return text

    @abstractmethod
    def iso(self, time: Expression) -> Expression:
        """A time as ISO 8601 text in UTC, to the millisecond."""

    @abstractmethod
    def is_among(self, column: Expression, name: str, list_of: ListOf = list) -> Expression:
        """Tests a column against the given list, or against the ``list_of`` the given value."""

    @abstractmethod
    def each(self, name: str) -> sa.sql.FromClause:
        """A table whose column ``value`` holds the given list of texts."""

    @abstractmethod
    def records(self, name: str, **sql_types: str) -> sa.sql.FromClause:
        """A table with these columns, from the given list of dicts."""

    @abstractmethod
    def insert(self, table: sa.Table) -> Any:
        """The dialect's own ``Insert``, for the three methods below."""

    def or_update(self, insert: Any, *columns: str) -> Statement:
        """Overwrite these columns of a row that has the same primary key."""
        new = {name: insert.excluded[name] for name in columns}
        statement: Statement = insert.on_conflict_do_update(
            index_elements=list(insert.table.primary_key), set_=new
        )
        return statement

    def or_skip(self, insert: Any) -> Statement:
        """Leave alone a row that has the same primary key."""
        statement: Statement = insert.on_conflict_do_nothing()
        return statement

    def or_skip_taken_keys(self, insert: Any) -> Statement:
        """Leave out the users who have a notification with the same ``key``."""
        statement: Statement = insert.on_conflict_do_nothing(
            index_elements=["user_id", "key"], index_where=sa.column("key").is_not(None)
        )
        return statement


def insert_from(
    insert: sa.sql.Insert, values: Mapping[str, Any], source: Any, *conditions: Expression
) -> sa.sql.Insert:
    """INSERT ... SELECT, with each value under the name of its column."""
    # SQLite can't parse ON CONFLICT after a SELECT that has no WHERE.
    rows = sa.select(*values.values()).where(sa.true(), *conditions)
    return insert.from_select(list(values), rows if source is None else rows.select_from(source))
