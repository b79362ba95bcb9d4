"""The end of a transaction, in which changes write with their recipients locked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy.engine import Connection

from ..item import Row
from .reader import Reader, run_on
from .sql import Sql
from .statements import Builder
from .wakeups import Wakeups

if TYPE_CHECKING:
    from ..feature import Feature
    from .declarations import Declarations

T = TypeVar("T")

ROWS_PER_STATEMENT = 5000
# Of the values in those rows. Escaped, they still fit MariaDB's default max_allowed_packet.
BYTES_PER_STATEMENT = 4 * 1024 * 1024

# User ids. None is everyone, for a change that can't know whose rows it will find.
Users = Collection[str] | None
# What was deleted, each with its user.
Removed = list[tuple[str, Row]]


class Writer(Reader, ABC):
    """Its queries see what was written so far, and nobody else can change the recipients' rows."""

    features: tuple[Feature, ...]
    declarations: Declarations

    def __init__(self, sql: Sql, connection: Connection, locked: set[str] | None) -> None:
        super().__init__(sql, run_on(connection))
        self.connection = connection
        self.locked = locked
        self.wakeups = Wakeups()
        self.removed: Removed | None = None  # a list while a test is capturing

    def count(self, builder: Builder, /, *options: Hashable, **values: Any) -> int:
        """Run a statement now, and return the number of rows that it changed."""
        text, bound = self.sql.compiled(builder, options).bound(values)
        return self.connection.exec_driver_sql(text, [bound]).rowcount

    def send(self, builder: Builder, /, *options: Hashable, **values: Any) -> None:
        """Run a statement, perhaps in one round trip with those after it."""
        self.count(builder, *options, **values)

    def in_parts(self, values: list[T], bytes_each: int = 1) -> Iterator[list[T]]:
        """Split a list into parts that are small enough for one statement."""
        size = min(ROWS_PER_STATEMENT, self.sql.most_rows, BYTES_PER_STATEMENT // bytes_each)
        for start in range(0, len(values), size):
            yield values[start : start + size]

    def require_locked(self, user_ids: Users) -> None:
        if self.locked is not None and (user_ids is None or not self.locked.issuperset(user_ids)):
            raise AssertionError("A change wrote to a user who is not among its recipients.")

    @abstractmethod
    def wake(self, payloads: list[str]) -> None:
        """Have every process's feed get these, if and when the transaction commits."""
