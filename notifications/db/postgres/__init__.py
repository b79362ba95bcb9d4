"""PostgreSQL, through psycopg2 or psycopg 3."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any, cast

from sqlalchemy.engine import URL, Connection, Engine

from ...errors import ConfigurationError, log
from ..backend import Backend, Failure, Location
from ..feed import Feed
from ..reader import Reader, Run, run_on, run_on_driver
from ..sql import Sql
from ..writer import Writer
from . import catalogue
from .connections import (
    ALREADY_ABORTED,
    DEADLOCK,
    LOCK_NOT_AVAILABLE,
    retire,
    run_guarded,
    sqlstate,
)
from .feed import PostgresFeed
from .inspection import PostgresInspector, old_driver
from .locking import PostgresWriter, locked, stripe
from .sql import PostgresSql

# A chore that waits for one lock holds others, and their writers would queue behind it.
CHORE_LOCK_WAIT_MS = 100


class Postgres(Backend):
    product = "PostgreSQL"
    sql_class = PostgresSql
    inspector_class = PostgresInspector

    def __init__(self, engine: Engine) -> None:
        if engine.driver not in ("psycopg2", "psycopg"):
            raise ConfigurationError(
                f"SQLALCHEMY_DATABASE_URI names the driver {engine.driver}.",
                fix="Begin it with postgresql+psycopg2:// or postgresql+psycopg://.",
            )
        if old := old_driver(engine.dialect):  # on threads it works, so it is not refused
            log.warning("%s %s", old.what, old.fix)
        super().__init__(engine)

    def address(self, driver: Any) -> Hashable:
        return driver.info.host, driver.info.port, driver.info.dbname

    def locate(self, reader: Reader, engine: Engine) -> Location:
        return catalogue.locate(reader, cast(PostgresSql, reader.sql))

    def has_format(self, reader: Reader) -> bool:
        return catalogue.has_format(reader, cast(PostgresSql, reader.sql))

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

    def writer(self, sql: Sql, connection: Connection, user_ids: set[str] | None) -> Writer:
        return PostgresWriter(sql, connection, user_ids)

    def locked(
        self, writer: PostgresWriter, floor: int | None, *, committing: bool
    ) -> AbstractContextManager[None]:
        return locked(writer, floor, committing=committing)

    def feed(self, find_sql: Callable[[], Sql], listen_uri: URL | None) -> Feed:
        return PostgresFeed(self.engine, find_sql, listen_uri)

    @contextmanager
    def borrow(self) -> Iterator[Run]:
        pooled = self.engine.raw_connection()
        driver: Any = pooled.driver_connection
        try:
            with self.breakable(driver):
                # Saves the round trips of BEGIN and ROLLBACK. Neither driver tells the server, or
                # allows it once one of the host's pool listeners has begun a transaction.
                switch = not (driver.autocommit or driver.info.transaction_status)
                if switch:
                    driver.autocommit = True
                yield run_on_driver(driver)
                if switch:
                    driver.autocommit = False
        except BaseException:
            retire(pooled)
            raise
        finally:
            pooled.close()

    def classify(self, error: Exception) -> set[Failure]:
        code = sqlstate(error)
        if code in (None, ALREADY_ABORTED) or getattr(error, "connection_invalidated", False):
            return set()
        return set(Failure) if code in (LOCK_NOT_AVAILABLE, DEADLOCK) else {Failure.ABORTED}

    def run(self, connection: Connection, *, guarded: bool = False) -> Run:
        driver: Any = connection.connection.driver_connection
        needs_a_savepoint = guarded and not driver.autocommit
        return partial(run_guarded, connection) if needs_a_savepoint else run_on(connection)

    def guard(self, connection: Connection) -> AbstractContextManager[object]:
        driver: Any = connection.connection.driver_connection
        return nullcontext() if driver.autocommit else connection.begin_nested()

    def lock_of(self, user_id: str) -> int:
        return stripe(user_id)

    @contextmanager
    def connect_for_chore(self, *, locking: bool) -> Iterator[Connection]:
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

    def socket_of(self, driver: Any) -> int | None:
        with suppress(driver.Error):  # it has closed
            return int(driver.fileno())
        return None
