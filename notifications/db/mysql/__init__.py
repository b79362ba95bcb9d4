"""MySQL and MariaDB, through PyMySQL or mysqlclient."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

from sqlalchemy.engine import URL, Connection, Engine

from ...errors import ConfigurationError
from ...inbox.read import Reader
from ...schema import Tables
from .. import rollbacks
from ..feed import Feed
from ..inspection import Inspector
from ..networked import NetworkedStore, connect_apart
from ..place import Place
from ..poller import POLL_SECONDS, Pollers
from ..sql import Query, rows_of
from ..writer import Writer
from . import connections
from . import locking as writer
from .connections import DEADLOCK, LOCK_WAIT_TIMEOUT
from .inspection import MySQLInspector, product_of
from .source import MySQLSource
from .sql import MySQLSql, bind, queries_on


class MySQLStore(NetworkedStore):
    has_one_writer = True
    sql: MySQLSql
    switches_tables = re.compile(r"(^|;|\*/)\s*USE\b", re.IGNORECASE)

    def __init__(self, engine: Engine, tables: Tables) -> None:
        if engine.driver not in ("pymysql", "mysqldb"):
            raise ConfigurationError(
                f"The database's URL names the driver {engine.driver}.",
                fix="Begin it with mysql+pymysql:// or mysql+mysqldb://.",
            )
        super().__init__(engine, tables, MySQLSql(engine.dialect, tables))
        self._pollers = Pollers(lambda: MySQLSource(engine, self.sql), POLL_SECONDS)
        self._with_lock_row: set[tuple[URL, str]] = set()

    @property
    def product(self) -> str:
        return product_of(self.engine.dialect)

    def _locate(self, query: Query, engine: Engine) -> Place:
        return self.sql.locate(query, engine)

    def home(self) -> Place:
        with closing(connect_apart(self.engine.pool)) as fresh:
            return self._locate(queries_on(fresh), self.engine)

    def _database_of(self, driver: Any) -> Hashable:
        return driver.get_host_info(), driver.port

    def may_be_fresh(self, connection: Connection) -> bool:
        return True  # the drivers can't tell

    def _locked(
        self,
        connection: Connection,
        user_ids: set[str] | None,
        floor: int | None,
        *,
        committing: bool,
    ) -> AbstractContextManager[Writer]:
        variables = connections.variables_of(connection.info, _queries_through(connection))
        connections.require_utf8mb4(variables)
        if (connection.engine.url, self.sql.wakeups) not in self._with_lock_row:
            # By its full name, as the other connection may start in another database.
            writer.create_lock_row(self.at(self.locate(connection)).sql, connection)
            self._with_lock_row.add((connection.engine.url, self.sql.wakeups))
        own = writer.MySQLWriter(self.sql, connection, user_ids)
        return writer.locked(own, connection, variables, floor, committing=committing)

    def reader(self, connection: Connection) -> Reader:
        return Reader(self.sql, _checked(connection.connection, _queries_through(connection)))

    @contextmanager
    def _borrow(self) -> Iterator[tuple[Any, Query]]:
        with closing(self.engine.raw_connection()) as pooled:
            driver: Any = pooled.dbapi_connection
            try:
                with self._breakable(driver):
                    # A pool that doesn't reset its connections may lend one with an old snapshot.
                    driver.rollback()
                    yield driver, _checked(pooled, queries_on(driver))
                    driver.rollback()
            except BaseException:
                pooled.invalidate()
                raise

    def feed(self, listen_uri: URL | None) -> Feed:
        return self._pollers.new()

    def inspector(self, connection: Connection, tables: Tables | None = None) -> Inspector:
        sql = self.sql if tables is None else MySQLSql(connection.dialect, tables)
        return MySQLInspector(connection, sql, _queries_through(connection))

    def gave_way(self, error: Exception) -> bool:
        return connections.error_number(error) in (LOCK_WAIT_TIMEOUT, DEADLOCK)

    def aborted_by(self, error: Exception) -> bool:
        return connections.undoes_transaction(error)

    def check_connection(self, connection: Connection) -> None:
        rollbacks.watch(connection.engine, connections.note_rollback)
        query = _queries_through(connection)
        connections.require_utf8mb4(connections.variables_of(connection.info, query))
        connections.require_writable(connection.info, query)

    def committed(self, connection: Connection) -> None:
        if not connection.closed:  # a session may be bound to a connection that outlives it
            writer.restore_settings(connection)
        self._pollers.wake()
        super().committed(connection)

    def _break(self, driver: Any) -> None:
        connections.break_connection(driver)


def _queries_through(connection: Connection) -> Query:
    def query(statement: str, params: Mapping[str, Any]) -> Sequence[Any]:
        text, values = bind(statement, params)
        return rows_of(connection.exec_driver_sql(text, [values]))

    return query


def _checked(pooled: Any, query: Query) -> Query:
    def checked(statement: str, params: Mapping[str, Any]) -> Sequence[Any]:
        connections.require_utf8mb4(connections.variables_of(pooled.info, query))
        return query(statement, params)

    return checked
