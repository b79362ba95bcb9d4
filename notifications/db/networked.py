"""What the stores share whose database is a server, and can go away."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy.engine import Connection, Engine
from sqlalchemy.pool import Pool

from ..schema import Tables
from .sql import Sql
from .store import Store


def connect_apart(pool: Pool) -> Any:
    """One that takes no place in this pool, but has its options and has been through its events."""
    pooled = pool.recreate().connect()
    pooled.detach()
    return pooled


def is_disconnect(engine: Engine, error: Any, driver: Any) -> bool:
    """As SQLAlchemy would judge this error, had it come from a query of its own."""
    dbapi: Any = engine.dialect.dbapi
    return isinstance(error, dbapi.Error) and engine.dialect.is_disconnect(error, driver, None)


class NetworkedStore(Store):
    has_schemas = True

    def __init__(self, engine: Engine, tables: Tables, sql: Sql) -> None:
        super().__init__(engine, tables, sql)
        self._borrowed: set[Any] = set()

    def breakable(self, connection: Connection) -> AbstractContextManager[object]:
        return self._breakable(connection.connection.driver_connection)

    @contextmanager
    def _breakable(self, driver: Any) -> Iterator[None]:
        self._borrowed.add(driver)
        try:
            yield
        finally:
            self._borrowed.discard(driver)

    def feed_lost(self) -> None:
        # Whatever broke the feed has probably broken the pool's idle connections, and a half-open
        # one would hold a new stream for ever. SQLAlchemy drops them too when it meets a dead one.
        self.engine.dispose()
        for driver in list(self._borrowed):
            self._break(driver)

    @abstractmethod
    def _break(self, driver: Any) -> None:
        """Fail a query that may be waiting on a dead network."""
