"""Checks on the database and its doorbell."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import closing

from ..errors import ConfigurationError
from ..host.database import is_in_memory
from ..state import State
from ..store import inspection, writes
from ..store.changes import Mark, Selection, Sync
from ..store.doorbell import DeafLine, Line
from .findings import Finding, explain, fail, from_error, ok, warn

RING_SECONDS = 4.0


def connection(state: State) -> Iterator[Finding]:
    try:
        engine = state.store.engine
    except ConfigurationError as error:
        yield from_error(error)
        return
    engine.connect().close()
    version = ".".join(map(str, engine.dialect.server_version_info or ()))
    product = "SQLite" if engine.name == "sqlite" else "PostgreSQL"
    yield ok(f"{product} {version} through {engine.driver}: {engine.url.database or 'default'}.")


def tables(state: State) -> list[Finding]:
    with state.store.engine.connect() as connection:
        faults = list(inspection.table_faults(connection, state.tables))
        if not faults and connection.dialect.name == "postgresql":
            faults += inspection.privilege_faults(connection, state.tables)
    return _report(faults, f"{state.tables.notifications.fullname} and its doorbell table exist.")


def indexes(state: State) -> list[Finding]:
    with state.store.engine.connect() as connection:
        return _report(inspection.index_faults(connection, state.tables), "All are in place.")


def ids(state: State) -> list[Finding]:
    with state.store.engine.connect() as connection:
        faults = inspection.id_faults(connection, state.tables)
        return _report(faults, "They only go up, and are never reused.")


def storage(state: State) -> list[Finding]:
    with state.store.engine.connect() as connection:
        if connection.dialect.name == "postgresql":
            return _report(inspection.encoding_faults(connection), "The encoding is UTF-8.")
        mode = inspection.journal_mode(connection)
    if mode == "wal":
        return [ok("The journal mode is WAL.")]
    if is_in_memory(state.store.engine):
        text = "The database is in memory, so no other process sees it."
        return [warn(text, "Outside tests, name a file in SQLALCHEMY_DATABASE_URI.")]
    text = f"The journal mode is {mode}, in which readers and writers wait for each other."
    return [warn(text, "Run once on the database: PRAGMA journal_mode = WAL")]


def doorbell(state: State) -> Iterator[Finding]:
    listen_uri = state.settings.listen_uri
    with closing(state.store.line(listen_uri)) as line:
        try:
            line.open()
            line.items_after([("", 0)])  # workers read through the line, perhaps as another role
        except DeafLine:
            yield fail(
                "LISTEN hears nothing, so clients poll. The connection goes through PgBouncer in "
                "transaction mode, or to another database.",
                "Set NOTIFICATIONS_LISTEN_URI to a direct connection to the same database.",
            )
            return
        except Exception as error:
            if listen_uri is None:
                raise
            yield fail(
                f"The listening connection failed: {explain(error, state)}.",
                "Check that NOTIFICATIONS_LISTEN_URI reaches the primary, as a role with SELECT "
                f"on {state.store.table}.",
            )
            return
        yield _round_trip(state, line)


def _round_trip(state: State, line: Line) -> Finding:
    nobody = f"doctor-{secrets.token_hex(128)}"  # longer than any user's id can be
    # The mark changes no row, but it takes a recipient's lock and needs a writable table.
    changes = (Mark(Selection(nobody), read=True), Sync(nobody, "doctor", "{}"))
    started = time.monotonic()
    with state.store.engine.begin() as connection:
        writes.apply(state.store, connection, changes)
    state.store.committed()
    deadline = time.monotonic() + RING_SECONDS
    while not any(user_id == nobody for user_id, _, _ in line.wait().sync):
        if time.monotonic() > deadline:
            return fail(
                "A ring was committed, and never heard.",
                "Check that writers and listeners use one database, and that no trigger or rule "
                "discards the ring.",
            )
    return ok(f"A commit was heard in {(time.monotonic() - started) * 1000:.0f} ms.")


def _report(faults: Iterable[inspection.Fault], if_none: str) -> list[Finding]:
    return [fail(fault.what, fault.fix) for fault in faults] or [ok(if_none)]
