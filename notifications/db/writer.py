"""The end of a transaction, in which changes write with their recipients locked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ..inbox.read import Reader
from ..inbox.selection import Selection, Where
from ..item import Row
from .rules import Rules
from .sql import Sql
from .wakeups import Wakeups

T = TypeVar("T")

ROWS_PER_STATEMENT = 5000
# Of the values in those rows. Escaped, they still fit MariaDB's default max_allowed_packet.
BYTES_PER_STATEMENT = 4 * 1024 * 1024

# User ids. None is everyone, for a change that can't know whose rows it will find.
Users = Collection[str] | None
# What was deleted, each with its user.
Removed = list[tuple[str, Row]]


class Writer(ABC):
    """Counts are of the rows changed."""

    def __init__(self, sql: Sql, locked: set[str] | None) -> None:
        self.sql = sql
        self.wakeups = Wakeups()
        self.removed: Removed | None = None  # a list while a test is capturing
        self.has_channels = False  # without any, nothing has to look at the outbox
        self.rules_of: Callable[[str], Rules] = lambda type: Rules()
        self._locked = locked

    @property
    def reader(self) -> Reader:
        """Sees what was written so far. No one else can change the recipients' rows meanwhile."""
        return Reader(self.sql, self.query)

    def where(self, selection: Selection) -> Where:
        self.require_locked(selection.users)
        return selection.where(self.sql)

    def where_in(self, column: str, query: str, params: Mapping[str, Any]) -> Iterator[Where]:
        """Conditions that between them pick the rows whose column is in a query's result."""
        yield self.sql.is_in(column, query), dict(params)

    def in_parts(self, values: list[T], bytes_each: int = 1) -> Iterator[list[T]]:
        """Few enough for one statement."""
        size = min(ROWS_PER_STATEMENT, self.sql.most_rows or ROWS_PER_STATEMENT)
        size = min(size, BYTES_PER_STATEMENT // bytes_each)
        for start in range(0, len(values), size):
            yield values[start : start + size]

    def require_locked(self, user_ids: Users) -> None:
        if self._locked is not None and (user_ids is None or not self._locked.issuperset(user_ids)):
            raise AssertionError("A change wrote to a user who is not among its recipients.")

    def mark(self, selection: Selection, *, read: bool) -> int:
        sql = self.sql
        new, old = (sql.now, "IS NULL") if read else ("NULL", "IS NOT NULL")
        change = f"SET read_at = {new} WHERE read_at {old} AND"
        where, params = self.where(selection)
        table = selection.table(sql, unread_only=read)
        marked = self.count(f"UPDATE {table} {change} {where}", params)
        if not marked and selection.key is not None:
            groups = f"SELECT group_id FROM {sql.calls} WHERE {where}"
            for in_a_group, values in self.where_in("group_id", groups, params):
                marked += self.count(f"UPDATE {sql.table} {change} {in_a_group}", values)
        return marked

    def delete(self, where: Where, *, groups_in: str | None) -> int:
        """Whole notifications, of users who are locked.

        If some may be groups, ``groups_in`` is the table as ``Sql.table_by`` gives it.
        """
        sql, (condition, params) = self.sql, where
        if self.removed is not None:
            self.removed += self.reader.with_users(where)
        if groups_in:
            groups = f"SELECT group_id FROM {groups_in} WHERE {condition}"
            for in_a_group, values in self.where_in("group_id", groups, params):
                self.send(f"DELETE FROM {sql.calls} WHERE {in_a_group}", values)
        return self.count(f"DELETE FROM {sql.table} WHERE {condition}", params)

    def finish(self) -> None:
        if payloads := self.wakeups.payloads():
            self._announce(payloads)

    def send(self, statement: str, params: Mapping[str, Any]) -> None:
        """Run a statement, perhaps in one round trip with those after it."""
        self.count(statement, params)

    @abstractmethod
    def count(self, statement: str, params: Mapping[str, Any]) -> int:
        """Run a statement now."""

    @abstractmethod
    def query(self, statement: str, params: Mapping[str, Any]) -> Sequence[Any]: ...

    @abstractmethod
    def _announce(self, payloads: list[str]) -> None:
        """Have every process's feed get these, if and when the transaction commits."""
