"""Checks on the database, and on listening to it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta

from flask import current_app
from sqlalchemy.engine import Connection

from ..db.feed import Feed, NothingHeard
from ..db.inspection import Fault, Inspector
from ..db.reader import Reader, run_on
from ..errors import ConfigurationError
from ..features.schedule.due import seconds_until_due
from ..inbox.edit import Mark
from ..inbox.selection import Selection
from ..state import State
from ..stream.signals import Sync
from ..tenants import has_own_tables
from .findings import Finding, explain, fail, from_error, ok, warn
from .site import Site
from .visit import NoTenant, session_connection

LISTEN_SECONDS = 4.0
# Time for a cron job that runs each minute.
OVERDUE_SECONDS = 90


def connection(state: State) -> Iterator[Finding]:
    try:
        backend = state.database.backend
    except ConfigurationError as error:
        yield from_error(error)
        return
    engine = backend.engine
    with engine.connect() as plain:
        faults = list(_inspector_of(state, plain, None).connection_faults())
    version = ".".join(map(str, engine.dialect.server_version_info or ()))
    database = engine.url.database or "default"
    yield from _report(faults, f"{backend.product} {version} through {engine.driver}: {database}.")


def tables(site: Site | None, state: State) -> list[Finding]:
    with _inspector(state, site) as inspector:
        return _report(inspector.table_faults(), "All exist, with their columns.")


def indexes(site: Site | None, state: State) -> list[Finding]:
    with _inspector(state, site) as inspector:
        return _report(inspector.index_faults(), "All are in place.")


def ids(site: Site | None, state: State) -> list[Finding]:
    with _inspector(state, site) as inspector:
        return _report(inspector.id_faults(), "They only go up, and are never reused.")


def storage(site: Site | None, state: State) -> list[Finding]:
    with _inspector(state, site) as inspector:
        return _report(inspector.storage_faults(), inspector.good_storage)


def session(site: Site | None, state: State) -> list[Finding]:
    try:
        with session_connection(state, site) as connection:
            # The mark changes no row, but it takes a recipient's lock and needs a writable table.
            state.database.current_store().apply(
                connection, [Mark(Selection(_nobody()), read=True)]
            )
            state.database.require_reachable()
    except ConfigurationError as error:
        return [from_error(error)]
    except NoTenant as error:
        text = f"The session raised {error}, so the other checks are of the default database."
        return [warn(text, "Give doctor a tenant's URL, and any --header that chooses it.")]
    return [ok("A request's session can write notifications.")]


def schedule(state: State) -> list[Finding]:
    return [_schedule(state)]


def _schedule(state: State) -> Finding:
    with state.database.home.store().borrow() as reader:
        seconds = seconds_until_due(reader)
    runner = {
        True: "It is for web workers to run",
        False: "It is for 'flask notifications work' to run",
    }
    if seconds is not None and state.background is None:
        return warn(
            "Notifications are scheduled, but NOTIFICATIONS_BACKGROUND is not set.",
            "Set it to True, or set it to False and run 'flask notifications work'.",
        )
    if state.background is None:
        return ok("It is not in use.")
    if seconds is not None and -seconds > OVERDUE_SECONDS:
        return warn(
            f"A scheduled notification is {timedelta(seconds=round(-seconds))} overdue.",
            f"{runner[state.background]}. See that one is running, and read its log.",
        )
    return ok(f"{runner[state.background]}, and nothing is overdue.")


def listener(site: Site | None, state: State) -> Iterator[Finding]:
    if _has_own_tables(state, site):
        yield warn(
            "This tenant has tables of its own, so its clients poll.",
            "For live delivery, keep one set of tables in the default database, with no row-level "
            "security, and have a @notifier.tenant_loader return only the tenant's key.",
        )
        return
    store, listen_uri = state.database.home.store(), state.settings.listen_uri
    with closing(store.backend.feed(lambda: store.sql, listen_uri)) as feed:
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
                f"on {state.database.tables.notifications.fullname}.",
            )
            return
        yield _round_trip(state, feed)


def _round_trip(state: State, feed: Feed) -> Finding:
    nobody = _nobody()
    started = time.monotonic()
    state.database.home.store().commit([Sync(nobody, "doctor", "{}")])
    deadline = time.monotonic() + LISTEN_SECONDS
    while not any(user_id == nobody for user_id, _, _ in feed.wait(LISTEN_SECONDS).sync):
        if time.monotonic() > deadline:
            return fail(
                "A test commit was never heard.",
                "Check that writers and listeners use one database, and that no trigger or rule "
                "discards the rows that announce commits.",
            )
    return ok(f"A commit was heard in {(time.monotonic() - started) * 1000:.0f} ms.")


def _nobody() -> str:
    return f"doctor-{secrets.token_hex(128)}"  # longer than any user's id can be


def _has_own_tables(state: State, site: Site | None) -> bool:
    try:
        # A context of its own, so that the tenant in its g doesn't last for the listener.
        with current_app.app_context(), session_connection(state, site):
            return has_own_tables(state.tenants.current())
    except NoTenant:
        return False


@contextmanager
def _inspector(state: State, site: Site | None) -> Iterator[Inspector]:
    database = state.database
    with suppress(NoTenant), current_app.app_context(), session_connection(state, site) as own:
        if has_own_tables(state.tenants.current()):
            yield _inspector_of(state, own, database.current_store().sql.schema)
            return
    with database.backend.engine.connect() as plain:
        yield _inspector_of(state, plain, database.home.locate(plain)[0])


def _inspector_of(state: State, connection: Connection, schema: str | None) -> Inspector:
    backend, tables = state.database.backend, state.database.tables
    reader = Reader(backend.sql_class(tables, schema, schema), run_on(connection))
    return backend.inspector_class(connection, reader, tables)


def _report(faults: Iterable[Fault], if_none: str) -> list[Finding]:
    findings = [(warn if fault.harmless else fail)(fault.what, fault.fix) for fault in faults]
    return findings or [ok(if_none)]
