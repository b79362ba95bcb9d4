"""Writes to PostgreSQL: advisory locks for the order, and NOTIFY for wake-ups."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy.engine import Connection

from ..writes import Writer
from .sql import PostgresSql, bind

# Every process that writes has to agree on these two, in every release. A lock for each user
# would exhaust the lock table in a broadcast; one lock for all would queue every writer.
STRIPES = 64
LOCK_SPACE = 0x6E6F7469

# How long a frozen process can keep other writers waiting for its stripes.
FROZEN_SECONDS = 10
STATEMENTS_PER_TRIP = 20


def stripe(user_id: str) -> int:
    return zlib.crc32(user_id.encode()) % STRIPES


@contextmanager
def locked(
    sql: PostgresSql, connection: Connection, user_ids: set[str], *, committing: bool
) -> Iterator[Writer]:
    writer = PostgresWriter(sql, connection, user_ids)
    driver: Any = connection.connection.driver_connection
    # With no transaction around them, the locks would be gone before the insert.
    autocommit = driver.autocommit and not driver.info.transaction_status
    try:
        if autocommit:
            connection.exec_driver_sql("BEGIN")
        if user_ids:
            writer.lock(committing=committing or autocommit)
        yield writer
        writer.flush()
        if autocommit:
            connection.exec_driver_sql("COMMIT")
    except BaseException:
        if autocommit:
            connection.invalidate()  # the driver doesn't know of this transaction
        raise


class PostgresWriter(Writer):
    def __init__(self, sql: PostgresSql, connection: Connection, user_ids: set[str]) -> None:
        super().__init__(sql, user_ids)
        self._channel = sql.channel
        self._connection = connection
        self._statements: list[str] = []
        self._values: list[Any] = []
        # psycopg 3 binds on the server, which takes one statement at a time.
        self._most = STATEMENTS_PER_TRIP if connection.dialect.driver == "psycopg2" else 1

    def lock(self, *, committing: bool) -> None:
        settings = ""
        if committing:
            # A deferred check that waited for a row while we held a stripe could deadlock.
            self._send("SET CONSTRAINTS ALL IMMEDIATE", {})
            settings = (
                f"set_config('idle_in_transaction_session_timeout', '{FROZEN_SECONDS}s', true), "
                # After an unflushed commit, a crash would reissue ids that clients have seen.
                "CASE current_setting('synchronous_commit') WHEN 'off' "
                "THEN set_config('synchronous_commit', 'on', true) END, "
            )
        # In ascending order, so that two writers can't each hold what the other waits for.
        stripes = sorted({stripe(user_id) for user_id in self._locked})
        locks = ", ".join(f"pg_advisory_xact_lock({LOCK_SPACE}, {n})" for n in stripes)
        self._send(f"SELECT {settings}{locks}", {})

    def flush(self) -> int:
        if not self._statements:
            return 0
        text, values = "; ".join(self._statements), tuple(self._values)
        self._statements, self._values = [], []
        with self._connection.exec_driver_sql(text, [values]) as result:
            return result.rowcount

    def _send(self, statement: str, params: Mapping[str, Any]) -> None:
        # A trip's text is built in memory, so a broadcast's large statements go one by one.
        if len(self._statements) >= self._most or len(params.get("users", ())) > 100:
            self.flush()
        text, values = bind(statement, params)
        self._statements.append(text)
        self._values += values

    def _count(self, statement: str, params: Mapping[str, Any]) -> int:
        self._send(statement, params)
        return self.flush()

    def _query(self, statement: str, params: Mapping[str, Any]) -> Sequence[Any]:
        self.flush()
        return self._connection.exec_driver_sql(*bind(statement, params)).all()

    def _announce(self, payloads: list[str]) -> None:
        notify = f"SELECT pg_notify({self._channel}, "
        if len(payloads) == 1:  # planned faster
            self._send(f"{notify}:payload)", {"payload": payloads[0]})
        else:
            each = self.sql.each(":payloads", "text")
            self._send(f"{notify}value) FROM {each}", {"payloads": payloads})
