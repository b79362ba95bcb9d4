"""Writes to PostgreSQL: advisory locks for the order, and NOTIFY for wake-ups."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

from sqlalchemy.engine import Connection

from ..writer import Writer
from .sql import PostgresSql, bind

# Every process that writes has to agree on these two, in every release. A lock for each user
# would exhaust the lock table in a broadcast; one lock for all would queue every writer.
STRIPES = 64
LOCK_SPACE = 0x6E6F7469

# How long a frozen process can keep other writers waiting for its stripes.
FROZEN_SECONDS = 10
STATEMENTS_PER_TRIP = 20
LARGE_VALUE = 20_000

# setval must never go back. So one writer at a time tries, while the others go on without, and it
# leaves more room than those can use between its two calls. That is 10 ms of the clock.
_RAISE_THE_SEQUENCE = (
    "CASE WHEN has_sequence_privilege(counter, 'UPDATE') "
    f"AND pg_try_advisory_xact_lock({LOCK_SPACE}, {STRIPES}) THEN "
    "CASE WHEN nextval(counter) + 10000 < :floor THEN setval(counter, :floor) END END"
)


def stripe(user_id: str) -> int:
    return zlib.crc32(user_id.encode()) % STRIPES


def _stripes(user_ids: set[str] | None) -> Sequence[int]:
    """In ascending order, so that two writers can't each hold what the other waits for."""
    if user_ids is None:
        return range(STRIPES)
    found = set()
    for user_id in user_ids:
        found.add(stripe(user_id))
        if len(found) == STRIPES:
            break
    return sorted(found)


@contextmanager
def locked(
    writer: PostgresWriter, connection: Connection, floor: int | None, *, committing: bool
) -> Iterator[Writer]:
    driver: Any = connection.connection.driver_connection
    # With no transaction around them, the locks would be gone before the insert.
    autocommit = driver.autocommit and not driver.info.transaction_status
    try:
        if autocommit:
            connection.exec_driver_sql("BEGIN")
        writer.lock(floor, committing=committing or autocommit)
        yield writer
        writer.flush()
        if autocommit:
            connection.exec_driver_sql("COMMIT")
    except BaseException:
        if autocommit:
            connection.invalidate()  # the driver doesn't know of this transaction
        raise


class PostgresWriter(Writer):
    def __init__(self, sql: PostgresSql, connection: Connection, user_ids: set[str] | None) -> None:
        super().__init__(sql, user_ids)
        self._channel, self._sequence = sql.channel, sql.sequence
        self._connection = connection
        self._statements: list[str] = []
        self._values: list[Any] = []
        # psycopg 3 binds on the server, which takes one statement at a time.
        self._most = STATEMENTS_PER_TRIP if connection.dialect.driver == "psycopg2" else 1

    def lock(self, floor: int | None, *, committing: bool) -> None:
        stripes = _stripes(self._locked)
        if not stripes:
            return
        settings = ""
        if committing:
            # A deferred check that waited for a row while we held a stripe could deadlock.
            self.send("SET CONSTRAINTS ALL IMMEDIATE", {})
            settings = (
                f"set_config('idle_in_transaction_session_timeout', '{FROZEN_SECONDS}s', true), "
                # After an unflushed commit, a crash would reissue ids that clients have seen.
                "CASE current_setting('synchronous_commit') WHEN 'off' "
                "THEN set_config('synchronous_commit', 'on', true) END, "
                # Compiling a broadcast's statement would take longer than running it.
                "set_config('jit', 'off', true), "
            )
        locks = ", ".join(f"pg_advisory_xact_lock({LOCK_SPACE}, {n})" for n in stripes)
        if floor is None:
            self.send(f"SELECT {settings}{locks}", {})
            return
        # After the locks, so that no broadcast is drawing ids meanwhile.
        self.send(
            f"SELECT {settings}{locks}, {_RAISE_THE_SEQUENCE} FROM {self._sequence} AS counter",
            {"floor": floor},
        )

    def flush(self) -> int:
        if not self._statements:
            return 0
        text, values = "; ".join(self._statements), tuple(self._values)
        self._statements, self._values = [], []
        with closing(self._connection.exec_driver_sql(text, [values])) as result:
            return result.rowcount

    def send(self, statement: str, params: Mapping[str, Any]) -> None:
        text, values = bind(statement, params)
        # A trip's text is built in memory, so a broadcast's large statements go one by one.
        is_large = any(isinstance(value, str) and len(value) > LARGE_VALUE for value in values)
        if len(self._statements) >= self._most or is_large:
            self.flush()
        self._statements.append(text)
        self._values += values

    def count(self, statement: str, params: Mapping[str, Any]) -> int:
        self.send(statement, params)
        return self.flush()

    def query(self, statement: str, params: Mapping[str, Any]) -> Sequence[Any]:
        self.flush()
        return self._connection.exec_driver_sql(*bind(statement, params)).all()

    def _announce(self, payloads: list[str]) -> None:
        notify = f"SELECT pg_notify({self._channel}, "
        if len(payloads) == 1:  # planned faster
            self.send(f"{notify}:payload)", {"payload": payloads[0]})
        else:
            each = self.sql.each(":payloads", "text")
            self.send(f"{notify}value) FROM {each}", {"payloads": self.sql.pack(payloads)})
