"""The operations that each database's package provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from sqlalchemy.engine import URL, Connection, Engine
from sqlalchemy.pool import QueuePool

from .changes import Change
from .feed import Feed
from .inspection import Inspector
from .reads import Reader
from .sql import Sql
from .tables import Tables
from .writes import Writer


class Store(ABC):
    product: str  # the database's name, as people write it

    def __init__(self, engine: Engine, tables: Tables, sql: Sql) -> None:
        self.engine = engine
        self.tables = tables
        self.sql = sql

    @property
    def pool_share(self) -> int:
        """How many of the host's pooled connections one kind of our work may hold at once."""
        pool = self.engine.pool
        return max(1, pool.size() // 2) if isinstance(pool, QueuePool) else 2

    def apply(
        self, connection: Connection, changes: Sequence[Change], *, committing: bool = True
    ) -> None:
        """Call it last in a transaction.

        An id is issued at the insert but seen at the commit. Holding each recipient's lock from
        one to the other makes a user's id order their commit order, so a cursor can't pass over a
        row that is yet to appear.

        ``committing`` is false in a transaction that outlives the session's commit, as a test's
        does.
        """
        user_ids: set[str] = set()
        for change in changes:
            user_ids.update(change.recipients)
        with self._locked(connection, user_ids, committing=committing) as writer:
            for change in changes:
                change.apply(writer)
            writer.finish()

    def commit(self, changes: Sequence[Change]) -> None:
        """Apply them in a transaction of their own."""
        with self.engine.begin() as connection:
            self.apply(connection, changes)
        self.committed()

    @abstractmethod
    def _locked(
        self, connection: Connection, user_ids: set[str], *, committing: bool
    ) -> AbstractContextManager[Writer]:
        """Lock these users' rows until the transaction ends."""

    @abstractmethod
    def reader(self, connection: Connection) -> Reader:
        """Reads inside the connection's transaction."""

    @abstractmethod
    def borrow(self) -> AbstractContextManager[Reader]:
        """Reads on a connection of the host's pool, outside its session."""

    @abstractmethod
    def feed(self, listen_uri: URL | None) -> Feed: ...

    @abstractmethod
    def inspector(self, connection: Connection) -> Inspector: ...

    def connect_for_chore(self, *, locking: bool = False) -> AbstractContextManager[Connection]:
        """For one step of a long walk through the table, which must not hold writers up."""
        return self.engine.connect()

    def gave_way(self, error: Exception) -> bool:
        """Whether a chore's step failed only so as not to wait for a lock."""
        return False

    def check_connection(self, connection: Connection) -> None:  # noqa: B027
        """Refuse a connection on which an accepted call could fail the commit."""

    def contain_errors(self, connection: Connection) -> AbstractContextManager[object]:
        """A read that fails in this block leaves the host's transaction usable."""
        return nullcontext()

    def aborted_by(self, error: Exception) -> bool:
        """Whether this error has just doomed its transaction, unknown to SQLAlchemy."""
        return False

    def committed(self) -> None:  # noqa: B027
        """This process has committed changes."""

    def feed_lost(self) -> None:  # noqa: B027
        """A feed that was working has failed."""
