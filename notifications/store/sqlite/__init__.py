"""SQLite, in a file or in memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

from sqlalchemy.engine import URL, Connection, Engine
from sqlalchemy.pool import StaticPool

from ..base import Store
from ..feed import Feed
from ..inspection import Inspector
from ..poller import POLL_SECONDS, Pollers, Source
from ..reads import Reader
from ..sql import fetch
from ..tables import Tables
from ..writes import Writer
from .inspection import SQLiteInspector
from .source import SQLiteSource
from .sql import SQLiteSql
from .waiting import patiently
from .writer import locked

# No other process can write to memory.
MEMORY_POLL_SECONDS = 5.0


class SQLiteStore(Store):
    product = "SQLite"

    def __init__(self, engine: Engine, tables: Tables) -> None:
        super().__init__(engine, tables, SQLiteSql(engine.dialect, tables))
        seconds = MEMORY_POLL_SECONDS if isinstance(engine.pool, StaticPool) else POLL_SECONDS
        self._pollers = Pollers(self._source, seconds)

    def _locked(
        self, connection: Connection, user_ids: set[str], *, committing: bool
    ) -> AbstractContextManager[Writer]:
        return locked(self.sql, connection, user_ids, committing=committing)

    def reader(self, connection: Connection) -> Reader:
        driver, run = connection.connection.driver_connection, connection.exec_driver_sql
        return Reader(self.sql, lambda *query: patiently(driver, lambda: run(*query).all()))

    @contextmanager
    def borrow(self) -> Iterator[Reader]:
        if shared := self._only_connection():
            yield Reader(self.sql, lambda *query: fetch(shared.cursor(), *query))
            return
        with closing(self.engine.raw_connection()) as pooled:
            driver: Any = pooled.driver_connection
            yield Reader(
                self.sql, lambda *query: patiently(driver, lambda: fetch(driver.cursor(), *query))
            )

    def feed(self, listen_uri: URL | None) -> Feed:
        return self._pollers.new()

    def inspector(self, connection: Connection) -> Inspector:
        return SQLiteInspector(connection, self.tables, self.sql)

    def committed(self) -> None:
        self._pollers.wake()

    @contextmanager
    def _source(self) -> Iterator[Source]:
        name = self.tables.wakeups.name
        if shared := self._only_connection():
            yield SQLiteSource(shared, self.sql, name, shared=True)
            return
        with closing(self.engine.pool.recreate().connect()) as pooled:
            driver = pooled.driver_connection
            pooled.detach()
            yield SQLiteSource(driver, self.sql, name, shared=False)

    def _only_connection(self) -> Any:
        """An in-memory database's one connection. Checking it in would roll the host back."""
        pool = self.engine.pool
        return pool.connection.driver_connection if isinstance(pool, StaticPool) else None
