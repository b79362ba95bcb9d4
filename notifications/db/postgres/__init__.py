"""PostgreSQL, through psycopg2 or psycopg 3."""

from __future__ import annotations

import re
import time
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from typing import Any

from sqlalchemy.engine import URL, Connection, Engine

from ...errors import ConfigurationError, log
from ...inbox.read import Reader
from ...schema import Tables
from ...sockets import break_socket
from ..feed import Feed
from ..inspection import Inspector
from ..networked import NetworkedStore, connect_apart
from ..place import Place
from ..sql import Query, rows_of
from ..writer import Writer
from .connections import retire
from .feed import PostgresFeed
from .inspection import PostgresInspector, old_driver
from .locking import PostgresWriter, locked, stripe
from .sql import PostgresSql, bind, queries_on

# A chore that waits for one lock holds others, and their writers would queue behind it.
CHORE_LOCK_WAIT_MS = 100
# SQLSTATEs
ALREADY_ABORTED = "25P02"
LOCK_NOT_AVAILABLE = "55P03"
DEADLOCK = "40P01"


class PostgresStore(NetworkedStore):
    sql: PostgresSql
    switches_tables = re.compile(
        r"\b(search_path|set_config|RESET|"
        r"SET\s+(LOCAL\s+|SESSION\s+)*(SCHEMA|ROLE|AUTHORIZATION))\b",
        re.IGNORECASE,
    )

    def __init__(self, engine: Engine, tables: Tables) -> None:
        if engine.driver not in ("psycopg2", "psycopg"):
            raise ConfigurationError(
                f"SQLALCHEMY_DATABASE_URI names the driver {engine.driver}.",
                fix="Begin it with postgresql+psycopg2:// or postgresql+psycopg://.",
            )
        if old := old_driver(engine.dialect):  # on threads it works, so it is not refused
            log.warning("%s %s", old.what, old.fix)
        super().__init__(engine, tables, PostgresSql(engine.dialect, tables))

    @property
    def product(self) -> str:
        return "PostgreSQL"

    def _locate(self, query: Query, engine: Engine) -> Place:
        return self.sql.locate(query, engine)

    def home(self) -> Place:
        with closing(connect_apart(self.engine.pool)) as fresh:
            return self._locate(queries_on(fresh), self.engine)

    def _database_of(self, driver: Any) -> Hashable:
        return driver.info.host, driver.info.port, driver.info.dbname

    def is_fresh(self, connection: Connection) -> bool:
        driver: Any = connection.connection.driver_connection
        return not driver.info.transaction_status

    def _locked(
        self,
        connection: Connection,
        user_ids: set[str] | None,
        floor: int | None,
        *,
        committing: bool,
    ) -> AbstractContextManager[Writer]:
        writer = PostgresWriter(self.sql, connection, user_ids)
        return locked(writer, connection, floor, committing=committing)

    def _may_quote_ours(self, error: BaseException) -> bool:
        # The host's deferred constraints are checked among our statements. Leave their details.
        table = getattr(getattr(error, "diag", None), "table_name", None)
        return table is None or table in [ours.name for ours in self.tables.all]

    def lock_of(self, user_id: str) -> int:
        return stripe(user_id)

    def reader(self, connection: Connection) -> Reader:
        return Reader(self.sql, lambda *query: rows_of(connection.exec_driver_sql(*bind(*query))))

    @contextmanager
    def _borrow(self) -> Iterator[tuple[Any, Query]]:
        pooled = self.engine.raw_connection()
        driver: Any = pooled.driver_connection
        try:
            with self._breakable(driver):
                # Saves the round trips of BEGIN and ROLLBACK. Neither driver tells the server, or
                # allows it once one of the host's pool listeners has begun a transaction.
                switch = not (driver.autocommit or driver.info.transaction_status)
                if switch:
                    driver.autocommit = True
                yield driver, queries_on(driver)
                if switch:
                    driver.autocommit = False
        except BaseException:
            retire(pooled)
            raise
        finally:
            pooled.close()

    def feed(self, listen_uri: URL | None) -> Feed:
        return PostgresFeed(self.engine, self.tables, listen_uri)

    def inspector(self, connection: Connection, tables: Tables | None = None) -> Inspector:
        sql = self.sql if tables is None else PostgresSql(connection.dialect, tables)
        return PostgresInspector(connection, sql, self.reader(connection).query)

    def change_schema(self, statement: str) -> None:
        if " CONCURRENTLY " not in statement:
            return super().change_schema(statement)
        with self.engine.connect() as connection:
            run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
            building = (
                "SELECT FROM pg_stat_progress_create_index WHERE datname = current_database()"
            )
            if run(f"{building} AND relid = {self.sql.regclass}").all():
                # The server goes on with the index of a run that was killed.
                return time.sleep(1)
            # It holds up no writer, so it may take as long as it needs.
            limits = [
                name
                for name in ("statement_timeout", "lock_timeout")
                if run(f"SHOW {name}").scalar() != "0"
            ]
            try:
                for name in limits:
                    run(f"SET {name} = 0")
                run(statement)
            finally:
                if limits and not connection.invalidated:
                    retire(connection.connection)
                    connection.invalidate()

    @contextmanager
    def connect_for_chore(self, *, locking: bool = False) -> Iterator[Connection]:
        with self.engine.connect() as plain:
            # Whatever the host's level, a delete must see what committed before its lock.
            connection = plain.execution_options(isolation_level="READ COMMITTED")
            with connection.begin():
                # With no statistics, as after a restore, the planner would read and sort the rest
                # of the table for each batch.
                connection.exec_driver_sql(
                    "SELECT set_config('enable_seqscan', 'off', true), "
                    "set_config('enable_bitmapscan', 'off', true)"
                )
                if locking:
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {CHORE_LOCK_WAIT_MS}")
                yield connection

    def gave_way(self, error: Exception) -> bool:
        return _sqlstate(error) in (LOCK_NOT_AVAILABLE, DEADLOCK)

    def check_connection(self, connection: Connection) -> None:
        driver: Any = connection.connection.driver_connection
        for setting in ("server_encoding", "client_encoding"):
            if (encoding := driver.info.parameter_status(setting)) != "UTF8":
                raise ConfigurationError(
                    f"PostgreSQL's {setting} is {encoding}, and notifications need UTF8.",
                    fix="Run 'flask notifications doctor' for the fix.",
                )
        # The server tells these unasked from version 14 on.
        hints = map(
            driver.info.parameter_status, ("in_hot_standby", "default_transaction_read_only")
        )
        if (
            "on" in hints
            and connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on"
        ):
            raise ConfigurationError(
                "The session sends notifications to a read-only database.",
                fix="Make SQLALCHEMY_DATABASE_URI the primary, or have get_bind return the primary "
                "for an Update.",
            )

    def contain_errors(self, connection: Connection) -> AbstractContextManager[object]:
        driver: Any = connection.connection.driver_connection
        return nullcontext() if driver.autocommit else connection.begin_nested()

    def aborted_by(self, error: Exception) -> bool:
        dead = getattr(error, "connection_invalidated", False)
        return _sqlstate(error) not in (None, ALREADY_ABORTED) and not dead

    def _break(self, driver: Any) -> None:
        with suppress(driver.Error):
            break_socket(driver.fileno())


def _sqlstate(error: Exception) -> str | None:
    """The server's code for a SQLAlchemy error. The two drivers name it differently."""
    cause = getattr(error, "orig", None)
    return getattr(cause, "pgcode", None) or getattr(cause, "sqlstate", None)
