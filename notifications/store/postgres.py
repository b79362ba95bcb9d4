"""PostgreSQL: advisory locks for order, and NOTIFY for the doorbell."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from typing import Any

from sqlalchemy.engine import URL, Connection, Engine

from ..errors import ConfigurationError
from ..sockets import break_socket
from .base import Query, Store, Writer, fetch
from .doorbell import Line
from .postgres_line import PostgresLine
from .tables import Tables

# Every process that writes has to agree on these two, in every release. A lock for each user
# would exhaust the lock table in a broadcast; one lock for all would queue every writer.
STRIPES = 64
LOCK_SPACE = 0x6E6F7469

# How long a frozen process can keep other writers waiting for its stripes.
FROZEN_SECONDS = 10
STATEMENTS_PER_TRIP = 20
ALREADY_ABORTED = "25P02"  # the SQLSTATE


def stripe(user_id: str) -> int:
    return zlib.crc32(user_id.encode()) % STRIPES


def sqlstate(error: Exception) -> str | None:
    """The server's code for a SQLAlchemy error. The two drivers name it differently."""
    cause = getattr(error, "orig", None)
    return getattr(cause, "pgcode", None) or getattr(cause, "sqlstate", None)


class PostgresStore(Store):
    now = "clock_timestamp()"

    def __init__(self, engine: Engine, tables: Tables) -> None:
        if engine.driver not in ("psycopg2", "psycopg"):
            raise ConfigurationError(
                f"SQLALCHEMY_DATABASE_URI names the driver {engine.driver}.",
                fix="Begin it with postgresql+psycopg2:// or postgresql+psycopg://.",
            )
        super().__init__(engine, tables)
        self._borrowed: set[Any] = set()
        self.regclass = "CAST('{}' AS regclass)".format(self.table.replace("'", "''"))
        # Channels span the database, so the name includes the schema that the table is found in.
        self.channel = (
            "'notifications_' || "
            f"md5((pg_identify_object(CAST('pg_class' AS regclass), {self.regclass}, 0)).identity)"
        )

    def iso(self, column: str) -> str:
        return f"""to_char({column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"""

    def is_user(self, value: str) -> str:
        # With a plain "=" the planner may order by the primary key and filter, which reads most
        # of the table for a user whose many notifications are old.
        return f"user_id = ANY(ARRAY[CAST({value} AS text)])"

    def each(self, parameter: str, sql_type: str) -> str:
        return f"unnest(CAST({parameter} AS {sql_type}[])) AS value"

    def pack(self, values: Sequence[str] | Sequence[int]) -> object:
        return list(values)

    def query_on(self, connection: Connection) -> Query:
        return lambda sql, params: connection.exec_driver_sql(*_bind(sql, params)).all()

    @contextmanager
    def borrow(self) -> Iterator[Query]:
        pooled = self.engine.raw_connection()
        driver: Any = pooled.driver_connection
        self._borrowed.add(driver)
        try:
            # Saves the round trips of BEGIN and ROLLBACK. Neither driver tells the server, or
            # allows it once one of the host's pool listeners has begun a transaction.
            switch = not (driver.autocommit or driver.info.transaction_status)
            if switch:
                driver.autocommit = True
            yield lambda sql, params: fetch(driver.cursor(), *_bind(sql, params))
            if switch:
                driver.autocommit = False
        except BaseException:
            pooled.invalidate()
            raise
        finally:
            self._borrowed.discard(driver)
            pooled.close()

    @contextmanager
    def writer(
        self, connection: Connection, user_ids: set[str], *, committing: bool
    ) -> Iterator[Writer]:
        writer = _PostgresWriter(self, connection)
        driver: Any = connection.connection.driver_connection
        # With no transaction around them, the locks would be gone before the insert.
        autocommit = driver.autocommit and not driver.info.transaction_status
        try:
            if autocommit:
                connection.exec_driver_sql("BEGIN")
            if user_ids:
                writer.lock(user_ids, committing=committing or autocommit)
            yield writer
            writer.flush()
            if autocommit:
                connection.exec_driver_sql("COMMIT")
        except BaseException:
            if autocommit:
                connection.invalidate()  # the driver doesn't know of this transaction
            raise

    def line(self, listen_uri: URL | None) -> Line:
        return PostgresLine(self, listen_uri)

    def require_any_text(self, connection: Connection) -> None:
        driver: Any = connection.connection.driver_connection
        for setting in ("server_encoding", "client_encoding"):
            if (encoding := driver.info.parameter_status(setting)) != "UTF8":
                raise ConfigurationError(
                    f"PostgreSQL's {setting} is {encoding}, and notifications need UTF8. "
                    "Run 'flask notifications doctor' for the fix."
                )

    def contain_errors(self, connection: Connection) -> AbstractContextManager[object]:
        driver: Any = connection.connection.driver_connection
        return nullcontext() if driver.autocommit else connection.begin_nested()

    def aborted_by(self, error: Exception) -> bool:
        dead = getattr(error, "connection_invalidated", False)
        return sqlstate(error) not in (None, ALREADY_ABORTED) and not dead

    def line_lost(self) -> None:
        # Whatever broke the line has probably broken the pool's idle connections, and a half-open
        # one would hold an opening for ever. SQLAlchemy drops them too when it meets a dead one.
        self.engine.dispose()
        for driver in list(self._borrowed):
            with suppress(driver.Error):
                break_socket(driver.fileno())


class _PostgresWriter:
    def __init__(self, store: PostgresStore, connection: Connection) -> None:
        self._store = store
        self._connection = connection
        self._statements: list[str] = []
        self._values: list[Any] = []
        # psycopg 3 binds on the server, which takes one statement at a time.
        self._most = STATEMENTS_PER_TRIP if connection.dialect.driver == "psycopg2" else 1

    def lock(self, user_ids: set[str], *, committing: bool) -> None:
        settings = ""
        if committing:
            # A deferred check that waited for a row while we held a stripe could deadlock.
            self.send("SET CONSTRAINTS ALL IMMEDIATE", {})
            settings = (
                f"set_config('idle_in_transaction_session_timeout', '{FROZEN_SECONDS}s', true), "
                # After an unflushed commit, a crash would reissue ids that clients have seen.
                "CASE current_setting('synchronous_commit') WHEN 'off' "
                "THEN set_config('synchronous_commit', 'on', true) END, "
            )
        # In ascending order, so that two writers can't each hold what the other waits for.
        stripes = sorted({stripe(user_id) for user_id in user_ids})
        locks = ", ".join(f"pg_advisory_xact_lock({LOCK_SPACE}, {n})" for n in stripes)
        self.send(f"SELECT {settings}{locks}", {})

    def send(self, sql: str, params: Mapping[str, Any]) -> None:
        # A trip's text is built in memory, so a broadcast's large statements go one by one.
        if len(self._statements) >= self._most or len(params.get("users", ())) > 100:
            self.flush()
        statement, values = _bind(sql, params)
        self._statements.append(statement)
        self._values += values

    def count(self, sql: str, params: Mapping[str, Any]) -> int:
        self.send(sql, params)
        return self.flush()

    def ring(self, payloads: list[str]) -> None:
        notify = f"SELECT pg_notify({self._store.channel}, "
        if len(payloads) == 1:  # planned faster
            self.send(f"{notify}:payload)", {"payload": payloads[0]})
        else:
            each = self._store.each(":payloads", "text")
            self.send(f"{notify}value) FROM {each}", {"payloads": payloads})

    def flush(self) -> int:
        if not self._statements:
            return 0
        sql, values = "; ".join(self._statements), tuple(self._values)
        self._statements, self._values = [], []
        with self._connection.exec_driver_sql(sql, [values]) as result:
            return result.rowcount


def _bind(sql: str, params: Mapping[str, Any]) -> tuple[str, tuple[Any, ...]]:
    statement, names = _positional(sql)
    return statement, tuple([params[name] for name in names])


@lru_cache(maxsize=256)
def _positional(sql: str) -> tuple[str, list[str]]:
    parameter = re.compile(r"(?<!\w):([a-z_]+)")
    return parameter.sub("%s", sql), parameter.findall(sql)
