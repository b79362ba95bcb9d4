"""What a database has to provide. ``reads`` and ``writes`` hold the SQL that all share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from sqlalchemy.engine import URL, Connection, Engine

from .doorbell import Line
from .tables import Tables

MAX_UNREAD = 1000

# Runs one statement, written with :name parameters, and returns its rows.
Query = Callable[[str, Mapping[str, Any]], Sequence[Any]]


class Writer(Protocol):
    """The end of a transaction, with the recipients locked."""

    def send(self, sql: str, params: Mapping[str, Any]) -> None:
        """Run a statement, perhaps in one round trip with those after it."""

    def count(self, sql: str, params: Mapping[str, Any]) -> int:
        """Run a statement now, and return how many rows it changed."""

    def ring(self, payloads: list[str]) -> None: ...


class Store(ABC):
    now: str  # SQL for the current time

    def __init__(self, engine: Engine, tables: Tables) -> None:
        self.engine = engine
        self.tables = tables
        self.table = engine.dialect.identifier_preparer.format_table(tables.notifications)
        self.item_columns = (
            f"id, type, title, body, url, data, {self.iso('created_at')}, {self.iso('read_at')}"
        )
        # Lets a session that routes reads and writes apart pick the database that takes writes.
        self.bind_clause = tables.notifications.insert()

    def unread_sql(self, user: str, condition: str = "") -> str:
        # PostgreSQL plans for the typical user, who is under the limit, and may then fetch and
        # sort all of a heavy user's rows. Given a limit that it can't see, it walks the index.
        return (
            f"SELECT count(*) FROM (SELECT 1 FROM {self.table} WHERE {self.is_user(user)} "
            f"AND read_at IS NULL {condition} ORDER BY user_id, id LIMIT (SELECT {MAX_UNREAD})"
            ") AS unread"
        )

    @abstractmethod
    def iso(self, column: str) -> str:
        """SQL for a time as ISO 8601 text in UTC."""

    @abstractmethod
    def is_user(self, value: str) -> str:
        """SQL that picks one user's rows, for a query ordered by ``user_id, id``."""

    @abstractmethod
    def each(self, parameter: str, sql_type: str) -> str:
        """SQL for a table whose column ``value`` holds a list that came from ``pack``."""

    @abstractmethod
    def pack(self, values: Sequence[str] | Sequence[int]) -> object: ...

    @abstractmethod
    def query_on(self, connection: Connection) -> Query:
        """Reads inside the host's transaction."""

    @abstractmethod
    def borrow(self) -> AbstractContextManager[Query]:
        """Reads on a connection of the host's pool, outside its session."""

    @abstractmethod
    def writer(
        self, connection: Connection, user_ids: set[str], *, committing: bool
    ) -> AbstractContextManager[Writer]:
        """Lock these users' rows until the transaction ends.

        ``committing`` is false in a transaction that outlives the session's commit, as a test's
        does.
        """

    @abstractmethod
    def line(self, listen_uri: URL | None) -> Line: ...

    def require_any_text(self, connection: Connection) -> None:  # noqa: B027
        """Refuse a connection on which some accepted text would fail the commit."""

    def contain_errors(self, connection: Connection) -> AbstractContextManager[object]:
        """A read that fails in this block leaves the host's transaction usable."""
        return nullcontext()

    def aborted_by(self, error: Exception) -> bool:
        """Whether this error has just doomed its transaction, unknown to SQLAlchemy."""
        return False

    def committed(self) -> None:  # noqa: B027
        """This process has rung the doorbell."""

    def line_lost(self) -> None:  # noqa: B027
        """A line that was working has failed."""


def fetch(cursor: Any, sql: str, params: Any = ()) -> list[Any]:
    """Run one statement on a driver's cursor, and close the cursor."""
    try:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []
    finally:
        cursor.close()
