"""Writes to PostgreSQL: advisory locks for the order, and NOTIFY for wake-ups."""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import CursorResult

from ..gathering import Bound, GatheringWriter, joined
from ..statements import Builder, Statement, given
from .connections import in_one_trip
from .sql import PostgresSql

# Every process that writes has to agree on these two, in every release. A lock for each user
# would exhaust the lock table in a broadcast; one lock for all would queue every writer.
STRIPES = 64
LOCK_SPACE = 0x6E6F7469

# How long a frozen process can keep other writers waiting for its stripes.
FROZEN_SECONDS = 10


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


class PostgresWriter(GatheringWriter):
    sql: PostgresSql

    def lock(self, floor: int | None, *, committing: bool) -> None:
        """This one statement is text, as it is another for each set of stripes."""
        stripes = _stripes(self.locked)
        if not stripes:
            return
        calls = [f"pg_advisory_xact_lock({LOCK_SPACE}, {n})" for n in stripes]
        if committing:
            # A deferred check that waited for a row while we held a stripe could deadlock.
            self.gather("SET CONSTRAINTS ALL IMMEDIATE")
            calls[:0] = [
                f"set_config('idle_in_transaction_session_timeout', '{FROZEN_SECONDS}s', true)",
                # After an unflushed commit, a crash would reissue ids that clients have seen.
                "CASE current_setting('synchronous_commit') WHEN 'off' "
                "THEN set_config('synchronous_commit', 'on', true) END",
                # Compiling a broadcast's statement would take longer than running it.
                "set_config('jit', 'off', true)",
            ]
        if floor is None:
            self.gather(f"SELECT {', '.join(calls)}")
            return
        # After the locks, so that no broadcast is drawing ids meanwhile. setval must never go
        # back. So one writer at a time tries, while the others go on without, and it leaves more
        # room than those can use between its two calls. That is 10 ms of the clock.
        self.gather(
            f"SELECT {', '.join(calls)}, CASE WHEN has_sequence_privilege(counter, 'UPDATE') "
            f"AND pg_try_advisory_xact_lock({LOCK_SPACE}, {STRIPES}) THEN "
            "CASE WHEN nextval(counter) + 10000 < %s THEN setval(counter, %s) END END "
            "FROM pg_get_serial_sequence(%s, 'id') AS counter",
            (floor, floor, self.sql.inbox_name),
        )

    def query(self, builder: Builder, /, *options: Hashable, **values: Any) -> Sequence[Any]:
        self.send(builder, *options, **values)
        return self._run_gathered().all()

    def wake(self, payloads: list[str]) -> None:
        if self.sql.channel_name is None:
            self.sql.channel_name = self.value(_channel)
        # Not NOTIFY, of which pg_stat_statements would keep an entry for each payload.
        for payload in payloads:
            self.send(_notify, channel=self.sql.channel_name, payload=payload)

    def _run_together(self, statements: list[Bound]) -> CursorResult[Any]:
        return in_one_trip(self.connection, *joined(statements))


def _channel(sql: PostgresSql) -> Statement:
    return sa.select(sql.channel)


def _notify(sql: PostgresSql) -> Statement:
    return sa.select(sa.func.pg_notify(given("channel"), given("payload")))
