"""Writes to PostgreSQL: advisory locks for the order, and NOTIFY for wake-ups."""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection, CursorResult

from ..sql import Sql
from ..statements import Builder, Statement, given
from ..writer import Writer
from .connections import in_one_trip
from .sql import PostgresSql

# Every process that writes has to agree on these two, in every release. A lock for each user
# would exhaust the lock table in a broadcast; one lock for all would queue every writer.
STRIPES = 64
LOCK_SPACE = 0x6E6F7469

# How long a frozen process can keep other writers waiting for its stripes.
FROZEN_SECONDS = 10
STATEMENTS_PER_TRIP = 20
LARGE_VALUE = 20_000


def stripe(user_id: str) -> int:
    return zlib.crc32(user_id.encode()) % STRIPES


def _stripes(user_ids: set[str] | None) -> Sequence[int]:
    """List them in ascending order, so that no two writers can each wait for the other."""
    if user_ids is None:
        return range(STRIPES)
    found = set()
    for user_id in user_ids:
        found.add(stripe(user_id))
        if len(found) == STRIPES:
            break
    return sorted(found)


@contextmanager
def locked(writer: PostgresWriter, floor: int | None, *, committing: bool) -> Iterator[None]:
    connection = writer.connection
    driver: Any = connection.connection.driver_connection
    # With no transaction around them, the locks would be gone before the insert.
    autocommit = driver.autocommit and not driver.info.transaction_status
    try:
        if autocommit:
            connection.exec_driver_sql("BEGIN")
        writer.lock(floor, committing=committing or autocommit)
        yield
        writer.finish()
        if autocommit:
            connection.exec_driver_sql("COMMIT")
    except BaseException:
        if autocommit:
            connection.invalidate()  # the driver doesn't know of this transaction
        raise


class PostgresWriter(Writer):
    """Gathers statements until a result is needed, so that a plain call takes one round trip."""

    sql: PostgresSql

    def __init__(self, sql: Sql, connection: Connection, user_ids: set[str] | None) -> None:
        super().__init__(sql, connection, user_ids)
        self._statements: list[str] = []
        self._values: list[Any] = []

    def lock(self, floor: int | None, *, committing: bool) -> None:
        """This one statement is text, as it is another for each set of stripes."""
        stripes = _stripes(self.locked)
        if not stripes:
            return
        calls = [f"pg_advisory_xact_lock({LOCK_SPACE}, {n})" for n in stripes]
        if committing:
            # A deferred check that waited for a row while we held a stripe could deadlock.
            self._gather("SET CONSTRAINTS ALL IMMEDIATE", ())
            calls[:0] = [
                f"set_config('idle_in_transaction_session_timeout', '{FROZEN_SECONDS}s', true)",
                # After an unflushed commit, a crash would reissue ids that clients have seen.
                "CASE current_setting('synchronous_commit') WHEN 'off' "
                "THEN set_config('synchronous_commit', 'on', true) END",
                # Compiling a broadcast's statement would take longer than running it.
                "set_config('jit', 'off', true)",
            ]
        if floor is None:
            self._gather(f"SELECT {', '.join(calls)}", ())
            return
        # After the locks, so that no broadcast is drawing ids meanwhile. setval must never go
        # back. So one writer at a time tries, while the others go on without, and it leaves more
        # room than those can use between its two calls. That is 10 ms of the clock.
        self._gather(
            f"SELECT {', '.join(calls)}, CASE WHEN has_sequence_privilege(counter, 'UPDATE') "
            f"AND pg_try_advisory_xact_lock({LOCK_SPACE}, {STRIPES}) THEN "
            "CASE WHEN nextval(counter) + 10000 < %s THEN setval(counter, %s) END END "
            "FROM pg_get_serial_sequence(%s, 'id') AS counter",
            (floor, floor, self.sql.inbox_name),
        )

    def send(self, builder: Builder, /, *options: Hashable, **values: Any) -> None:
        self._gather(*self.sql.compiled(builder, options).bound(values))

    def count(self, builder: Builder, /, *options: Hashable, **values: Any) -> int:
        self.send(builder, *options, **values)
        with closing(self._flush()) as result:
            return result.rowcount

    def query(self, builder: Builder, /, *options: Hashable, **values: Any) -> Sequence[Any]:
        self.send(builder, *options, **values)
        return self._flush().all()

    def wake(self, payloads: list[str]) -> None:
        if len(payloads) == 1:  # planned faster
            self.send(_notify_once, payload=payloads[0])
        else:
            self.send(_notify_each, payloads=payloads)

    def finish(self) -> None:
        self.make_owed_check()  # which takes all the rest along
        if self._statements:
            self._flush().close()

    def _gather(self, text: str, values: tuple[Any, ...]) -> None:
        # A trip's text is built in memory, so a broadcast's large statements go one by one.
        is_large = any(isinstance(value, str) and len(value) > LARGE_VALUE for value in values)
        if self._statements and (len(self._statements) >= STATEMENTS_PER_TRIP or is_large):
            self._flush().close()
        self._statements.append(text)
        self._values += values

    def _flush(self) -> CursorResult[Any]:
        text, values = "; ".join(self._statements), tuple(self._values)
        self._statements, self._values = [], []
        return in_one_trip(self.connection, text, values)


def _notify_once(sql: PostgresSql) -> Statement:
    return sa.select(sa.func.pg_notify(sql.channel, given("payload")))


def _notify_each(sql: PostgresSql) -> Statement:
    return sa.select(sa.func.pg_notify(sql.channel, sql.each("payloads").c.value))
