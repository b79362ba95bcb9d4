"""A process's listening connection to PostgreSQL."""

from __future__ import annotations

import os
import secrets
import selectors
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any, TypeVar, cast

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.engine import URL, Engine, create_engine
from sqlalchemy.pool import Pool

from ...errors import NotificationsError, NotMigrated
from ..feed import READ_ROWS, READ_ROWS_EACH, Cursor, Found, NothingHeard, timed
from ..pools import driver_apart, is_disconnect
from ..reader import Reader, fetch, run_on_driver
from ..sql import Sql
from ..statements import Statement
from ..wakeups import Wakeups
from .catalogue import has_format
from .connections import retire
from .sql import PostgresSql, array_text

T = TypeVar("T")

# A half-open connection looks like a quiet one until it is asked something.
PING_SECONDS = 5.0
PROBE_SECONDS = 2.0


class PostgresFeed:
    def __init__(self, engine: Engine, find_sql: Callable[[], Sql], listen_uri: URL | None) -> None:
        self.waiting_since: float | None = None
        self._engine = engine
        self._find_sql = find_sql
        self._listen_uri = listen_uri
        self._psycopg3 = engine.driver == "psycopg"
        self._resources = ExitStack()
        self._connection: Any = None
        self._heard: list[str] = []
        self._socket: socket.socket | None = None
        self._waker: socket.socket | None = None

    def open(self) -> None:
        own = self._resources.enter_context
        pooled = self._timed(lambda: driver_apart(self._listening_pool()))
        self._resources.callback(retire, pooled)
        self._connection = pooled.dbapi_connection
        self._timed(self._connection.rollback)
        self._connection.autocommit = True
        if self._psycopg3:
            self._connection.add_notify_handler(lambda notify: self._heard.append(notify.payload))
        # A descriptor of our own: the driver's can be closed, and reused, under abort().
        self._socket = own(socket.socket(fileno=os.dup(self._connection.fileno())))
        self._socket.setblocking(False)  # as libpq has it; the two share the flag
        self._woken, self._waker = (own(end) for end in socket.socketpair())
        self._waker.setblocking(False)
        self._selector = own(selectors.DefaultSelector())
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._selector.register(self._woken, selectors.EVENT_READ)
        self._sql = cast(PostgresSql, self._timed(self._find_sql))
        self.reader = Reader(self._sql, self._query)
        channel, self._table = self._probe()
        self._listen(channel)
        self._ping_at = time.monotonic() + PING_SECONDS

    def _listening_pool(self) -> Pool:
        if self._listen_uri is None:
            return self._engine.pool
        uri = self._listen_uri.set(drivername=f"postgresql+{self._engine.driver}")
        return create_engine(uri).pool

    def _probe(self) -> tuple[str, int]:
        """Prove that a wake-up from the host's writers arrives, and learn what they write to.

        Behind PgBouncer in transaction mode LISTEN succeeds and hears nothing. It also stays on
        a server connection that others share, so the probe has a channel of its own.
        """
        probe = f"notifications_probe_{secrets.token_hex(8)}"
        self._query(f"LISTEN {probe}")

        def as_a_writer() -> tuple[str, int]:
            with closing(driver_apart(self._engine.pool)) as writer:
                reader = Reader(self._sql, run_on_driver(writer))
                if not has_format(reader, self._sql):
                    raise NotMigrated
                [(channel, table)] = reader.query(_identity)
                reader.run(f"NOTIFY {probe}", ())
                writer.commit()
                return channel, table

        learnt = self._timed(as_a_writer)
        deadline = time.monotonic() + PROBE_SECONDS
        while not self._heard and (left := deadline - time.monotonic()) > 0:
            self._receive(left)
        if not self._heard:
            self._receive(0)  # the wait may have gone to a busy process, not to a silent server
        heard = bool(self._heard)
        self._query(f"UNLISTEN {probe}")
        self._heard.clear()
        if not heard:
            raise NothingHeard(
                "LISTEN hears nothing: it goes through PgBouncer in transaction mode, or to "
                "another database.",
                fix="Set NOTIFICATIONS_LISTEN_URI to a direct connection to the same database.",
            )
        return learnt

    def _listen(self, channel: str) -> None:
        self._query(
            "SET application_name = 'flask-sse-notifications'; SET statement_timeout = '8s'; "
            # Plan once, and never by the statistics of a table that was still empty.
            "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; "
            "SET enable_bitmapscan = off; SET jit = off; "
            "SET default_transaction_isolation = 'read committed'; "
            f"PREPARE items_after(text[], bigint[]) AS {self._text(_items_after)}; "
            f"PREPARE unread_up_to(text[], bigint[]) AS {self._text(_unread_up_to)}; "
            f"LISTEN {channel}"
        )

    def _text(self, builder: Callable[[PostgresSql], Statement]) -> str:
        return self._sql.compiled(builder, ()).text

    def wait(self, most_seconds: float) -> Wakeups:
        if time.monotonic() >= self._ping_at:
            # A restore into a live database makes a new table, whose ids may be lower.
            if self._query(self._text(_identity))[0][1] != self._table:
                raise NotificationsError("the table was replaced")
            self._ping_at = time.monotonic() + PING_SECONDS
        if not self._heard:
            self._receive(min(self._ping_at - time.monotonic(), most_seconds))
        heard = self._heard[:]
        self._heard.clear()
        return Wakeups.from_payloads(heard)

    def items_after(self, cursors: Sequence[Cursor]) -> Found:
        return Found.of(self._execute("items_after", cursors))

    def unread_up_to(self, cursors: Sequence[Cursor]) -> list[int]:
        return [count for (count,) in self._execute("unread_up_to", cursors)]

    def is_disconnect(self, error: Exception) -> bool:
        return is_disconnect(self._engine, error, self._connection)

    def wake(self) -> None:
        if self._waker is not None:
            with suppress(OSError):  # full, so it is awake; or closed
                self._waker.send(b"\0")

    def abort(self) -> None:
        if self._socket is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._resources.close()

    def _execute(self, name: str, cursors: Sequence[Cursor]) -> list[Any]:
        columns = tuple(map(array_text, zip(*cursors, strict=True)))
        return self._query(f"EXECUTE {name}(%s, %s)", columns)

    def _query(self, statement: str, params: tuple[Any, ...] = ()) -> list[Any]:
        if self._psycopg3:  # EXECUTE takes no parameters bound on the server
            cursor = sys.modules["psycopg"].ClientCursor(self._connection)
        else:
            cursor = self._connection.cursor()
        rows = self._timed(lambda: fetch(cursor, statement, params))
        self._collect()  # any query can bring wake-ups with it, and the socket won't show them
        return rows

    def _timed(self, call: Callable[[], T]) -> T:
        return timed(self, self._engine.driver, call)

    def _receive(self, timeout: float) -> None:
        for key, _ in self._selector.select(max(timeout, 0.001)):
            if key.fileobj is self._woken:
                self._woken.recv(65536)
                continue
            if self._psycopg3:
                self._connection.pgconn.consume_input()
            else:
                self._connection.poll()
            self._collect()

    def _collect(self) -> None:
        if self._psycopg3:
            while notify := self._connection.pgconn.notifies():
                self._heard.append(notify.extra.decode(self._connection.info.encoding))
        else:
            self._heard += [notify.payload for notify in self._connection.notifies]
            self._connection.notifies.clear()


def _identity(sql: PostgresSql) -> Statement:
    return sa.select(sql.channel, sa.cast(sql.regclass, postgresql.OID))


def _cursors() -> Any:
    """A table of the two arrays that the prepared statements take."""
    rows = sa.func.unnest(sa.literal_column("$1"), sa.literal_column("$2"))
    return rows.table_valued("recipient", "place", with_ordinality="n").render_derived()


def _items_after(sql: PostgresSql) -> Statement:
    cursors = _cursors()
    rows = sql.in_id_order(cursors.c.recipient, *sql.row())
    after = rows.where(sql.tables.notifications.c.id > cursors.c.place)
    item = after.limit(READ_ROWS_EACH).lateral()
    query = sa.select(cursors.c.n - 1, sql.newest_shared(), item)
    query = query.select_from(cursors.join(item, sa.true()))
    return query.order_by(cursors.c.n, item.c.id).limit(READ_ROWS)


def _unread_up_to(sql: PostgresSql) -> Statement:
    cursors = _cursors()
    count = sql.count_unread(cursors.c.recipient, sql.tables.notifications.c.id <= cursors.c.place)
    return sa.select(count).select_from(cursors).order_by(cursors.c.n)
