"""SQLite, in a file or in memory."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

from sqlalchemy.engine import URL, Connection, Engine
from sqlalchemy.pool import StaticPool

from ...errors import ConfigurationError
from ...host.database import is_in_memory
from ...inbox.read import Reader
from ...schema import Tables
from ..feed import Feed
from ..inspection import Inspector
from ..place import Place
from ..poller import POLL_SECONDS, Pollers, Source
from ..sql import Query, fetch, rows_of
from ..store import Store
from ..writer import Writer
from . import errors
from .inspection import SQLiteInspector
from .locking import SQLiteWriter, locked
from .source import SQLiteSource
from .sql import SQLiteSql
from .waiting import is_locked, patiently

# No other process can write to memory.
MEMORY_POLL_SECONDS = 5.0
OLDEST = (3, 24)  # the first with ON CONFLICT


class SQLiteStore(Store):
    has_one_writer = True

    def __init__(self, engine: Engine, tables: Tables) -> None:
        _require_features(engine.dialect.dbapi)
        super().__init__(engine, tables, SQLiteSql(engine.dialect, tables))
        self.has_one_connection = is_in_memory(engine) or isinstance(engine.pool, StaticPool)
        seconds = MEMORY_POLL_SECONDS if isinstance(engine.pool, StaticPool) else POLL_SECONDS
        self._pollers = Pollers(self._source, seconds)

    @property
    def product(self) -> str:
        return "SQLite"

    def _locate(self, query: Query, engine: Engine) -> Place:
        files = {name: file for _, name, file in query("PRAGMA database_list", {})}
        # A request may attach its tenant's file, under a name that the next one uses too.
        in_main = not files.keys() - {"main", "temp"} or (
            self.tables.notifications.schema in (None, "main")
            and query(
                "SELECT 1 FROM main.sqlite_master WHERE name = :name COLLATE NOCASE",
                {"name": self.tables.notifications.name},
            )
        )
        return Place(engine, files["main"] or f"memory {id(engine.pool)}", shared=bool(in_main))

    def home(self) -> Place:
        with closing(self._source()) as source:
            return source.open()

    def _database_of(self, driver: Any) -> Hashable:
        databases = fetch(driver.cursor(), "PRAGMA database_list")
        return tuple(file for _, name, file in databases if name != "temp")

    def _locked(
        self,
        connection: Connection,
        user_ids: set[str] | None,
        floor: int | None,
        *,
        committing: bool,
    ) -> AbstractContextManager[Writer]:
        writer = SQLiteWriter(self.sql, connection, user_ids)
        return locked(writer, connection, floor, committing=committing)

    def reader(self, connection: Connection) -> Reader:
        driver, run = connection.connection.driver_connection, connection.exec_driver_sql
        return Reader(self.sql, lambda *query: patiently(driver, lambda: rows_of(run(*query))))

    @contextmanager
    def _borrow(self) -> Iterator[tuple[Any, Query]]:
        if shared := self._only_connection():
            yield shared, lambda *query: fetch(shared.cursor(), *query)
            return
        with closing(self.engine.raw_connection()) as pooled:
            driver: Any = pooled.driver_connection
            yield (driver, lambda *query: patiently(driver, lambda: fetch(driver.cursor(), *query)))

    def feed(self, listen_uri: URL | None) -> Feed:
        return self._pollers.new()

    def inspector(self, connection: Connection, tables: Tables | None = None) -> Inspector:
        sql = self.sql if tables is None else SQLiteSql(connection.dialect, tables)
        return SQLiteInspector(connection, sql, self.reader(connection).query)

    def gave_way(self, error: Exception) -> bool:
        return is_locked(error)

    def allows_another_writer(self, connection: Connection) -> bool:
        driver: Any = connection.connection.driver_connection
        return not (driver.in_transaction or self.has_one_connection)

    def check_connection(self, connection: Connection) -> None:
        errors.watch(connection)

    def committed(self, connection: Connection) -> None:
        self._pollers.wake()
        super().committed(connection)

    def _source(self) -> Source:
        return SQLiteSource(self.engine, self.sql, self._locate, self._only_connection())

    def _only_connection(self) -> Any:
        """An in-memory database's one connection. Checking it in would roll the host back."""
        pool = self.engine.pool
        return pool.connection.driver_connection if isinstance(pool, StaticPool) else None


def _require_features(library: Any) -> None:
    fix = "Use a Python that is built with a later SQLite, or use PostgreSQL."
    if library.sqlite_version_info < OLDEST:
        raise ConfigurationError(
            f"Notifications need SQLite 3.24 or later, not {library.sqlite_version}.", fix=fix
        )
    with closing(library.connect(":memory:")) as connection:
        try:
            fetch(connection.cursor(), "SELECT value FROM json_each('[]')")
        except library.OperationalError:
            raise ConfigurationError("This SQLite is built without JSON.", fix=fix) from None
