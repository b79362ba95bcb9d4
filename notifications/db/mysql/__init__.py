"""MySQL and MariaDB, through PyMySQL or mysqlclient."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

from sqlalchemy.engine import URL, Connection, Engine

from ...errors import ConfigurationError
from .. import rollbacks
from ..backend import Backend, Failure, Location
from ..feed import Feed
from ..poller import Pollers
from ..reader import Reader, Run, run_on, run_on_driver
from ..sql import Sql
from ..writer import Writer
from . import catalogue, connections, locking, settings
from .connections import DEADLOCK, LOCK_WAIT_TIMEOUT
from .feed import MySQLFeed
from .inspection import MySQLInspector, product_of
from .sql import MySQLSql


class MySQL(Backend):
    sql_class = MySQLSql
    inspector_class = MySQLInspector
    has_one_writer = True

    def __init__(self, engine: Engine) -> None:
        if engine.driver not in ("pymysql", "mysqldb"):
            raise ConfigurationError(
                f"The database's URL names the driver {engine.driver}.",
                fix="Begin it with mysql+pymysql:// or mysql+mysqldb://.",
            )
        super().__init__(engine)
        self._pollers = Pollers()
        self._with_lock_row: set[tuple[URL, str | None]] = set()

    @property
    def product(self) -> str:  # type: ignore[override]
        return product_of(self.engine.dialect)

    def address(self, driver: Any) -> Hashable:
        return driver.get_host_info(), driver.port

    def locate(self, reader: Reader, engine: Engine) -> Location:
        return catalogue.locate(reader, engine)

    def has_format(self, reader: Reader) -> bool:
        return catalogue.has_format(reader)

    def check_connection(self, connection: Connection) -> None:
        rollbacks.watch(connection.engine, connections.note_rollback)
        connections.require_utf8mb4(connections.variables_of(connection.info, run_on(connection)))
        connections.require_writable(connection.info, run_on(connection))

    def writer(self, sql: Sql, connection: Connection, user_ids: set[str] | None) -> Writer:
        is_mariadb = product_of(connection.dialect) == "MariaDB"  # a tenant's may be the other
        kind = locking.MariaDBWriter if is_mariadb else locking.MySQLWriter
        return kind(sql, connection, user_ids)

    def locked(
        self, writer: locking.MySQLWriter, floor: int | None, *, committing: bool
    ) -> AbstractContextManager[None]:
        connection = writer.connection
        variables = connections.variables_of(connection.info, writer.run)
        connections.require_utf8mb4(variables)
        if (tables := (connection.engine.url, writer.sql.schema)) not in self._with_lock_row:
            locking.create_lock_row(writer.sql, connection)
            self._with_lock_row.add(tables)
        return locking.locked(writer, variables, floor, committing=committing)

    def feed(self, find_sql: Callable[[], Sql], listen_uri: URL | None) -> Feed:
        return self._pollers.add(MySQLFeed(self.engine, find_sql))

    @contextmanager
    def borrow(self) -> Iterator[Run]:
        with closing(self.engine.raw_connection()) as pooled:
            driver: Any = pooled.dbapi_connection
            try:
                with self.breakable(driver):
                    # A pool that doesn't reset its connections may lend one with an old snapshot.
                    driver.rollback()
                    yield _in_utf8mb4(pooled, run_on_driver(driver))
                    driver.rollback()
            except BaseException:
                pooled.invalidate()
                raise

    def classify(self, error: Exception) -> set[Failure]:
        failures = {Failure.ABORTED} if connections.undoes_transaction(error) else set()
        if connections.error_number(error) in (LOCK_WAIT_TIMEOUT, DEADLOCK):
            failures.add(Failure.GAVE_WAY)
        return failures

    def run(self, connection: Connection, *, guarded: bool = False) -> Run:
        return _in_utf8mb4(connection.connection, run_on(connection))

    def committed(self, connection: Connection) -> None:
        if not connection.closed:  # a session may be bound to a connection that outlives it
            settings.restore(connection)
        self._pollers.wake()

    def socket_of(self, driver: Any) -> int | None:
        return connections.socket_of(driver)


def _in_utf8mb4(pooled: Any, run: Run) -> Run:
    def checked(text: str, values: tuple[Any, ...]) -> Sequence[Any]:
        connections.require_utf8mb4(connections.variables_of(pooled.info, run))
        return run(text, values)

    return checked
