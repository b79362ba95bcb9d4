"""The operations that each database's package provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from sqlalchemy.engine import URL, Connection, Engine

from ..sockets import Breaker
from .feed import Feed
from .inspection import Inspector
from .reader import Reader, Run, run_on
from .sql import Sql
from .writer import Writer


@dataclass(frozen=True)
class Location:
    """Where the names of our tables lead on one connection."""

    database: str  # tells one from any other, and means nothing else
    schema: str | None
    exists: bool
    has_copies: bool  # the connection could be steered to other tables of these names
    is_filtered: bool = False  # by a view or a policy, which may show each tenant other rows


class Failure(Enum):
    """What a database's error means for its transaction."""

    GAVE_WAY = auto()  # it failed only so as not to wait for a lock
    ABORTED = auto()  # it has doomed the transaction, unknown to SQLAlchemy


class Backend(ABC):
    product: str  # the database's name, as people write it
    sql_class: type[Sql]
    inspector_class: type[Inspector]
    has_one_writer = False  # so that any commit may have to wait, and writers retry, not queue
    has_one_connection = False  # as in memory, where no other would see the tables
    has_schemas = True

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._breakers: set[Breaker] = set()

    @abstractmethod
    def address(self, driver: Any) -> Hashable:
        """Tells a driver's connection from those to other databases, with no round trip."""

    @abstractmethod
    def locate(self, reader: Reader, engine: Engine) -> Location:
        """Ask where the tables are, by the names that the host's own statements would use."""

    @abstractmethod
    def has_format(self, reader: Reader) -> bool:
        """Whether the tables have all that this release needs."""

    @abstractmethod
    def check_connection(self, connection: Connection) -> None:
        """Refuse a connection on which an accepted call could fail the commit."""

    @abstractmethod
    def writer(self, sql: Sql, connection: Connection, user_ids: set[str] | None) -> Writer: ...

    @abstractmethod
    def locked(
        self, writer: Any, floor: int | None, *, committing: bool
    ) -> AbstractContextManager[None]:
        """Lock its users' rows, or with None everyone's, until the transaction ends.

        If there is a ``floor``, the ids that the block issues are above it.
        """

    @abstractmethod
    def feed(self, find_sql: Callable[[], Sql], listen_uri: URL | None) -> Feed:
        """It connects, and calls ``find_sql``, only when it is opened."""

    @abstractmethod
    def borrow(self) -> AbstractContextManager[Run]:
        """Reads on a connection of the host's pool, outside its session."""

    @abstractmethod
    def classify(self, error: Exception) -> set[Failure]: ...

    # The rest are for a database that needs more than the default.

    def run(self, connection: Connection, *, guarded: bool = False) -> Run:
        """A ``guarded`` read that fails leaves the host's transaction usable."""
        return run_on(connection)

    def guard(self, connection: Connection) -> AbstractContextManager[object]:
        """Guard a whole block in that way, as the host's own code may query too."""
        return nullcontext()

    def lock_of(self, user_id: str) -> int:
        """Users with the same number wait for each other's commits."""
        return 0

    def allows_another_writer(self, connection: Connection) -> bool:
        """Whether a second connection can commit while this one's transaction stays open."""
        return True

    def connect_for_chore(self, *, locking: bool) -> AbstractContextManager[Connection]:
        """Begin one step of a long walk through a table, which must not hold writers up."""
        return self.engine.begin()

    def committed(self, connection: Connection) -> None:  # noqa: B027
        """This process has committed changes on a connection, which may since have closed."""

    def socket_of(self, driver: Any) -> int | None:
        """Return the descriptor of a connection that is open, and goes over a network."""
        return None

    def gave_way(self, error: Exception) -> bool:
        return Failure.GAVE_WAY in self.classify(error)

    def aborted_by(self, error: Exception) -> bool:
        return Failure.ABORTED in self.classify(error)

    @contextmanager
    def breakable(self, driver: Any) -> Iterator[None]:
        """In this block, ``feed_lost`` fails the connection's query, whose network may be dead."""
        self._breakers.add(breaker := Breaker(self.socket_of(driver)))
        try:
            yield
        finally:
            self._breakers.discard(breaker)

    def feed_lost(self) -> None:
        # Whatever broke the feed has probably broken the pool's idle connections, and a half-open
        # one would hold a new stream for ever. SQLAlchemy drops them too when it meets a dead one.
        self.engine.dispose()
        for breaker in list(self._breakers):
            breaker.pull()
