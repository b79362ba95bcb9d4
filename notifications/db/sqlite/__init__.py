"""SQLite, in a file or in memory."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

from sqlalchemy.engine import URL, Connection, Engine
from sqlalchemy.pool import StaticPool

from ...errors import ConfigurationError
from ...host.database import is_in_memory
from ..backend import Backend, Failure, Location
from ..feed import Feed
from ..poller import Pollers
from ..reader import Reader, Run, fetch, run_on, run_on_driver
from ..sql import Sql
from ..writer import Writer
from . import errors
from .feed import SQLiteFeed
from .inspection import SQLiteInspector
from .locking import SQLiteWriter, locked
from .sql import SQLiteSql
from .waiting import is_locked, patiently

OLDEST = (3, 24)  # the first with ON CONFLICT


class SQLite(Backend):
    product = "SQLite"
    sql_class = SQLiteSql
    inspector_class = SQLiteInspector
    has_one_writer = True
    has_schemas = False

    def __init__(self, engine: Engine) -> None:
        _require_features(engine.dialect.dbapi)
        super().__init__(engine)
        self.has_one_connection = is_in_memory(engine) or isinstance(engine.pool, StaticPool)
        self._pollers = Pollers()

    def address(self, driver: Any) -> Hashable:
        files = tuple(_files(run_on_driver(driver)).items())
        return files if files[0][1] else id(driver)  # a database in memory has no file

    def locate(self, reader: Reader, engine: Engine) -> Location:
        files, named = _files(reader.run), reader.sql.named
        holders = ["main"]
        if len(files) > 1 or named not in (None, "main"):
            # A request may attach its tenant's file, under a name that the next one uses too.
            holders = [name for name in files if named in (None, name) and _columns(reader, name)]
        file = files[holders[0] if holders else "main"]
        if not file or isinstance(engine.pool, StaticPool):
            file = f"pool {id(engine.pool)}"
        return Location(file, named, exists=bool(holders), has_copies=len(files) > 1)

    def has_format(self, reader: Reader) -> bool:
        found = _columns(reader, reader.sql.schema)
        return all((c.table.name, c.name) in found for c in reader.sql.tables.own_columns)

    def check_connection(self, connection: Connection) -> None:
        errors.watch(connection)

    def writer(self, sql: Sql, connection: Connection, user_ids: set[str] | None) -> Writer:
        return SQLiteWriter(sql, connection, user_ids)

    def locked(
        self, writer: Writer, floor: int | None, *, committing: bool
    ) -> AbstractContextManager[None]:
        return locked(writer, floor, committing=committing)

    def feed(self, find_sql: Callable[[], Sql], listen_uri: URL | None) -> Feed:
        return self._pollers.add(SQLiteFeed(self.engine, find_sql, self._only_connection()))

    @contextmanager
    def borrow(self) -> Iterator[Run]:
        if shared := self._only_connection():
            yield run_on_driver(shared)
            return
        with closing(self.engine.raw_connection()) as pooled:
            yield _patient(pooled.driver_connection, run_on_driver(pooled.driver_connection))

    def classify(self, error: Exception) -> set[Failure]:
        return {Failure.GAVE_WAY} if is_locked(error) else set()

    def run(self, connection: Connection, *, guarded: bool = False) -> Run:
        return _patient(connection.connection.driver_connection, run_on(connection))

    def allows_another_writer(self, connection: Connection) -> bool:
        driver: Any = connection.connection.driver_connection
        return not (driver.in_transaction or self.has_one_connection)

    def committed(self, connection: Connection) -> None:
        self._pollers.wake()

    def _only_connection(self) -> Any:
        """An in-memory database's one connection. Checking it in would roll the host back."""
        pool = self.engine.pool
        return pool.connection.driver_connection if isinstance(pool, StaticPool) else None


def _patient(driver: Any, run: Run) -> Run:
    return lambda text, values: patiently(driver, lambda: run(text, values))


def _files(run: Run) -> dict[str, str]:
    """The file of each database that the connection has, by its name there."""
    return {name: file for _, name, file in run("PRAGMA database_list", ()) if name != "temp"}


def _columns(reader: Reader, schema: str | None) -> set[tuple[str, str]]:
    """Each column that one of our tables has, with that table's name."""
    names = json.dumps([table.name for table in reader.sql.tables.all])
    rows = reader.run(
        "SELECT wanted.value, found.name FROM json_each(?) AS wanted, "
        f"pragma_table_info(wanted.value{', ?' if schema else ''}) AS found",
        (names, schema) if schema else (names,),
    )
    return {(table, column) for table, column in rows}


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
