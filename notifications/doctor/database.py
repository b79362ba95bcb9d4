"""Checks on the database, and on listening to it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from ..errors import ConfigurationError
from ..state import State
from ..store.changes import Mark, Sync
from ..store.feed import Feed, NothingHeard
from ..store.inspection import Fault, Inspector
from ..store.writes import Selection
from .findings import Finding, explain, fail, from_error, ok, warn

LISTEN_SECONDS = 4.0


def connection(state: State) -> Iterator[Finding]:
    try:
        store = state.store
    except ConfigurationError as error:
        yield from_error(error)
        return
    engine = store.engine
    engine.connect().close()
    version = ".".join(map(str, engine.dialect.server_version_info or ()))
    database = engine.url.database or "default"
    yield ok(f"{store.product} {version} through {engine.driver}: {database}.")


def tables(state: State) -> list[Finding]:
    with _inspector(state) as inspector:
        return _report(inspector.table_faults(), "All exist, with their columns.")


def indexes(state: State) -> list[Finding]:
    with _inspector(state) as inspector:
        return _report(inspector.index_faults(), "All are in place.")


def ids(state: State) -> list[Finding]:
    with _inspector(state) as inspector:
        return _report(inspector.id_faults(), "They only go up, and are never reused.")


def storage(state: State) -> list[Finding]:
    with _inspector(state) as inspector:
        return _report(inspector.storage_faults(), inspector.good_storage)


def listener(state: State) -> Iterator[Finding]:
    listen_uri = state.settings.listen_uri
    with closing(state.store.feed(listen_uri)) as feed:
        try:
            feed.open()
            feed.items_after([("", 0)])  # workers read through the feed, perhaps as another role
        except NothingHeard as error:
            yield from_error(error)
            return
        except Exception as error:
            if listen_uri is None:
                raise
            yield fail(
                f"The listening connection failed: {explain(error, state)}.",
                "Check that NOTIFICATIONS_LISTEN_URI reaches the primary, as a role with SELECT "
                f"on {state.store.sql.table}.",
            )
            return
        yield _round_trip(state, feed)


def _round_trip(state: State, feed: Feed) -> Finding:
    nobody = f"doctor-{secrets.token_hex(128)}"  # longer than any user's id can be
    # The mark changes no row, but it takes a recipient's lock and needs a writable table.
    changes = (Mark(Selection(nobody), read=True), Sync(nobody, "doctor", "{}"))
    started = time.monotonic()
    state.store.commit(changes)
    deadline = time.monotonic() + LISTEN_SECONDS
    while not any(user_id == nobody for user_id, _, _ in feed.wait().sync):
        if time.monotonic() > deadline:
            return fail(
                "A test commit was never heard.",
                "Check that writers and listeners use one database, and that no trigger or rule "
                "discards the rows that announce commits.",
            )
    return ok(f"A commit was heard in {(time.monotonic() - started) * 1000:.0f} ms.")


@contextmanager
def _inspector(state: State) -> Iterator[Inspector]:
    with state.store.engine.connect() as connection:
        yield state.store.inspector(connection)


def _report(faults: Iterable[Fault], if_none: str) -> list[Finding]:
    findings = [(warn if fault.harmless else fail)(fault.what, fault.fix) for fault in faults]
    return findings or [ok(if_none)]
