"""The operations that each database's package provides."""

from __future__ import annotations

import copy
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache
from typing import Any

from sqlalchemy.engine import URL, Connection, Dialect, Engine
from sqlalchemy.exc import OperationalError, StatementError
from sqlalchemy.pool import QueuePool

from ..errors import ConfigurationError, NotMigrated, log, summary
from ..inbox.read import Reader
from ..schema import Tables
from ..tenants import Tenant
from .changes import Change
from .declarations import Declarations
from .feed import Feed
from .ids import id_floor
from .inspection import Inspector
from .place import Place
from .sql import Query, Sql
from .writer import Removed, Writer

MAX_REST_SECONDS = 1
LOCK_PATIENCE_SECONDS = 60


class Store(ABC):
    has_one_writer = False  # so that any commit may have to wait, and writers retry, not queue
    has_one_connection = False  # as in memory, where no other would see the tables
    has_schemas = False  # so that a name alone may not say which table it is
    tenant: Tenant | None = None  # if the tables are that tenant's own
    # Finds the statements after which the tables' names may mean another tenant's.
    switches_tables: re.Pattern[str] | None = None

    def __init__(self, engine: Engine, tables: Tables, sql: Sql) -> None:
        self.engine = engine
        self.tables = tables
        self.sql = sql
        self.declarations = Declarations("", {})
        self._migrated: set[Hashable] = set()  # databases that were found to have our format

    @property
    @abstractmethod
    def product(self) -> str:
        """The database's name, as people write it."""

    @property
    def pool_share(self) -> int:
        """How many of the host's pooled connections one kind of our work may hold at once."""
        pool = self.engine.pool
        return max(1, pool.size() // 2) if isinstance(pool, QueuePool) else 2

    def can_spare_a_connection(self, held_by_us: int) -> bool:
        """Whether we, or else all of its users together, have under half of the host's pool."""
        pool = self.engine.pool
        if not isinstance(pool, QueuePool):
            return True
        overflow = pool._max_overflow if pool._max_overflow >= 0 else pool.size()
        return min(held_by_us, pool.checkedout()) < max(1, (pool.size() + overflow) // 2)

    def at(self, place: Place) -> Store:
        """This store for those tables, whatever a connection's settings now point at."""
        pinned = copy.copy(self)
        pinned.engine, pinned.switches_tables = place.engine, None
        pinned.sql = _pinned_sql(self.sql, self.engine.dialect, self.tables, place.schema)
        return pinned

    def of_one_tenant(self, tenant: Tenant) -> Store:
        """This store for a tenant's own tables, which only that tenant's session reaches."""
        schema = tenant.schema
        if schema and not self.has_schemas:
            raise ConfigurationError(
                f"{self.product} has no schemas.", fix="Give the Tenant an engine instead."
            )
        quoted = schema and self.engine.dialect.identifier_preparer.quote_identifier(schema)
        own = self.at(Place(self.engine, "", quoted))
        own.tenant = tenant
        return own

    def locate(self, connection: Connection) -> Place:
        place = self._locate(self.reader(connection).query, connection.engine)
        return replace(place, shared=False) if self.tenant else place

    def reaches(self, reader: Reader, place: Place) -> bool:
        """Whether a reader that was borrowed ``at`` this place has really got there."""
        return self.at(place)._locate(reader.query, place.engine) == place

    @abstractmethod
    def _locate(self, query: Query, engine: Engine) -> Place: ...

    @abstractmethod
    def home(self) -> Place:
        """The tables that a new connection reaches with no request. The listener hears those."""

    def require_migrated(self, connection: Connection) -> None:
        """Raise ``NotMigrated``, where our SQL would fail the host's transaction."""
        driver = connection.connection.driver_connection
        if not self._is_migrated(driver, self.reader(connection).query):
            raise NotMigrated

    def is_known_to_be_migrated(self, connection: Connection) -> bool:
        return self._tables_of(connection.connection.driver_connection) in self._migrated

    def _is_migrated(self, driver: Any, query: Query) -> bool:
        tables = self._tables_of(driver)
        if tables in self._migrated:
            return True
        found = self.sql.find_format(query)
        if found.is_current and (found.is_lasting or (self.tenant and self.tenant.schema)):
            self._migrated.add(tables)
        return found.is_current

    def _tables_of(self, driver: Any) -> Hashable:
        return self._database_of(driver), self.tenant and self.tenant.schema

    @abstractmethod
    def _database_of(self, driver: Any) -> Hashable:
        """Tells a driver's connection from those to other databases, with no round trip."""

    def is_fresh(self, connection: Connection) -> bool:
        """Whether a tenant may yet have to be chosen: its transaction has run no statement."""
        return False

    def may_be_fresh(self, connection: Connection) -> bool:
        return self.is_fresh(connection)

    def require_same_kind(self, connection: Connection) -> None:
        if connection.engine.url.get_backend_name() != self.engine.url.get_backend_name():
            scheme = connection.engine.url.drivername
            raise ConfigurationError(
                f"The session sends notifications to {scheme}://, but the default database is "
                f"{self.engine.url.drivername}://.",
                fix=f"Make the default database (SQLALCHEMY_DATABASE_URI) a {scheme}:// one too.",
            )

    def apply(
        self,
        connection: Connection,
        changes: Sequence[Change],
        *,
        committing: bool = True,
        removed: Removed | None = None,
    ) -> None:
        """Call it last in a transaction.

        An id is issued at the insert but seen at the commit. Holding each recipient's lock from
        one to the other makes a user's id order their commit order, so a cursor can't pass over a
        row that is yet to appear.

        ``committing`` is false in a transaction that outlives the session's commit, as a test's
        does. What is deleted is added to ``removed``, if that is given.
        """
        recipients = [change.recipients for change in changes]
        user_ids = None if None in recipients else set().union(*filter(None, recipients))
        reader = self.reader(connection)
        try:
            if all(change.is_needless(reader) for change in changes):
                return
            floor = id_floor() if any(change.issues_ids for change in changes) else None
            with self._locked(connection, user_ids, floor, committing=committing) as writer:
                if committing and not (self.has_one_connection or self.tenant):
                    self.declarations.read(writer.reader)
                writer.removed, writer.has_channels = removed, self.declarations.has_channels
                writer.rules_of = self.declarations.rules_of
                for change in changes:
                    change.apply(writer)
                writer.finish()
        except StatementError as error:
            # The host will log this, and its users' notifications don't belong there.
            error.params, error.hide_parameters = None, True
            if error.orig is not None and self._may_quote_ours(error.orig):
                error.orig.args = (summary(error),)
                error.args = (error.args[0].partition("\n")[0],)
            raise

    def _may_quote_ours(self, error: BaseException) -> bool:
        """Whether the driver's message may go on to quote our statement, or the row that failed."""
        return False

    def lock_of(self, user_id: str) -> int:
        """Users with the same number wait for each other's commits."""
        return 0

    def commit(self, changes: Sequence[Change]) -> None:
        """Apply them in a transaction of their own."""
        with self.engine.begin() as connection:
            self.apply(connection, changes)
        self.committed(connection)

    def commit_chore(self, change: Change) -> None:
        """The same for work that nobody waits for. It gives way to others, and tries again."""
        deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
        while True:
            started = time.monotonic()
            try:
                with self.connect_for_chore(locking=True) as connection:
                    self.apply(connection, [change])
                break
            except OperationalError as error:
                if not self.gave_way(error) or started > deadline:
                    raise
                rest_after(started)
        self.committed(connection)

    @abstractmethod
    def _locked(
        self,
        connection: Connection,
        user_ids: set[str] | None,
        floor: int | None,
        *,
        committing: bool,
    ) -> AbstractContextManager[Writer]:
        """Lock these users' rows, or with None everyone's, until the transaction ends.

        If there is a ``floor``, the ids that the block issues are above it.
        """

    @abstractmethod
    def reader(self, connection: Connection) -> Reader:
        """Reads inside the connection's transaction."""

    @contextmanager
    def borrow(self) -> Iterator[Reader]:
        """Reads on a connection of the host's pool, outside its session."""
        with self._borrow() as (driver, query):
            if is_migrated := self._is_migrated(driver, query):
                yield Reader(self.sql, query)
        if not is_migrated:  # outside the block, where an error would end the connection
            raise NotMigrated

    @abstractmethod
    def _borrow(self) -> AbstractContextManager[tuple[Any, Query]]:
        """A driver's connection, and how to query it."""

    @abstractmethod
    def feed(self, listen_uri: URL | None) -> Feed: ...

    @abstractmethod
    def inspector(self, connection: Connection, tables: Tables | None = None) -> Inspector: ...

    def change_schema(self, statement: str) -> None:
        """Run one step of an upgrade. It may fail in a way that ``gave_way`` knows."""
        with self.connect_for_chore(locking=True) as connection:
            connection.exec_driver_sql(statement)

    def connect_for_chore(self, *, locking: bool = False) -> AbstractContextManager[Connection]:
        """For one step of a long walk through the table, which must not hold writers up.

        The block is one transaction.
        """
        return self.engine.begin()

    @contextmanager
    def connect_apart(self) -> Iterator[Connection]:
        """One that commits each statement, for a request that must not wait for the pool twice."""
        pool = self.engine.pool.recreate()
        try:
            with Connection(self.engine, pool.connect()) as connection:
                yield connection.execution_options(isolation_level="AUTOCOMMIT")
        finally:
            pool.dispose()

    def allows_another_writer(self, connection: Connection) -> bool:
        """Whether a second connection can commit while this one's transaction stays open."""
        return True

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

    def committed(self, connection: Connection) -> None:
        """This process has committed changes on a connection, which may since have closed."""
        if self.declarations.news:
            try:
                with self.connect_apart() as apart:
                    self.declarations.share(self.reader(apart))
            except Exception as error:  # the commit stands, and a later one tries again
                log.warning("Could not store the declared types: %s", summary(error))

    def breakable(self, connection: Connection) -> AbstractContextManager[object]:
        """In this block, ``feed_lost`` fails a query that may be waiting on a dead network."""
        return nullcontext()

    def feed_lost(self) -> None:  # noqa: B027
        """A feed that was working has lost its connection."""


def rest_after(started: float) -> None:
    """Sleep for as long as a commit took. Writers that retry, and don't queue, need a free lock."""
    time.sleep(min(time.monotonic() - started, MAX_REST_SECONDS))


@lru_cache(maxsize=64)
def _pinned_sql(sql: Sql, dialect: Dialect, tables: Tables, schema: str | None) -> Sql:
    return type(sql)(dialect, tables, schema)
