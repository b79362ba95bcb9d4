"""Checks on the database, and on listening to it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta

from flask import current_app

from ..db.changes import Mark, Sync
from ..db.database import DECLARE_TENANTS, SHARED_BY_TENANTS
from ..db.feed import Feed, NothingHeard
from ..db.inspection import Fault, Inspector
from ..errors import ConfigurationError
from ..features.schedule.changes import seconds_until_due
from ..inbox.selection import Selection
from ..state import State
from ..tenants import has_own_tables
from .findings import Finding, explain, fail, from_error, ok, warn
from .site import Site
from .visit import NoTenant, session_connection

LISTEN_SECONDS = 4.0
# Time for a cron job that runs each minute.
OVERDUE_SECONDS = 90


def connection(state: State) -> Iterator[Finding]:
    try:
        store = state.store
    except ConfigurationError as error:
        yield from_error(error)
        return
    engine = store.engine
    with engine.connect() as plain:
        faults = list(store.inspector(plain).connection_faults())
    version = ".".join(map(str, engine.dialect.server_version_info or ()))
    database = engine.url.database or "default"
    yield from _report(faults, f"{store.product} {version} through {engine.driver}: {database}.")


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
            state.storage.current_store().apply(connection, [Mark(Selection(_nobody()), read=True)])
            if state.storage.is_translated(connection):
                return [warn(SHARED_BY_TENANTS, DECLARE_TENANTS)]
    except NoTenant as error:
        text = f"The session raised {error}, so the other checks are of the default database."
        return [warn(text, "Give doctor a tenant's URL, and any --header that chooses it.")]
    return [ok("A request's session can write notifications.")]


def schedule(state: State) -> list[Finding]:
    return [_schedule(state)]


def _schedule(state: State) -> Finding:
    with state.store.borrow() as reader:
        seconds = seconds_until_due(reader)
    runner = {True: "Web workers run it", False: "It is for 'flask notifications work' to run"}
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
    if _reaches_other_tables(state, site):
        yield warn(
            "A request's session reaches other rows than a plain connection does, so its clients "
            "poll.",
            "For live delivery, keep one set of tables in the default database, with no row-level "
            "security, and have a @notifier.tenant_loader return only the tenant's key.",
        )
        return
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
    nobody = _nobody()
    started = time.monotonic()
    state.store.commit([Sync(nobody, "doctor", "{}")])
    deadline = time.monotonic() + LISTEN_SECONDS
    while not any(user_id == nobody for user_id, _, _ in feed.wait().sync):
        if time.monotonic() > deadline:
            return fail(
                "A test commit was never heard.",
                "Check that writers and listeners use one database, and that no trigger or rule "
                "discards the rows that announce commits.",
            )
    return ok(f"A commit was heard in {(time.monotonic() - started) * 1000:.0f} ms.")


def _nobody() -> str:
    return f"doctor-{secrets.token_hex(128)}"  # longer than any user's id can be


def _reaches_other_tables(state: State, site: Site | None) -> bool:
    store = state.store
    with store.engine.connect() as plain:
        listeners = store.locate(plain)
    try:
        # A context of its own, so that the tenant in its g doesn't last for the listener.
        with current_app.app_context(), session_connection(state, site) as connection:
            return not state.storage.current_store().locate(connection).is_heard_by(listeners)
    except NoTenant:
        return False


@contextmanager
def _inspector(state: State, site: Site | None) -> Iterator[Inspector]:
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(session_connection(state, site))
            tenant = state.tenants.current()
            is_the_sessions = has_own_tables(tenant) or not state.tenants.are_declared
        except NoTenant:
            tenant, is_the_sessions = None, False
        if not is_the_sessions:
            connection = stack.enter_context(state.store.engine.connect())
        tables = state.store.tables.in_schema(tenant.schema) if tenant and tenant.schema else None
        yield state.store.inspector(connection, tables)


def _report(faults: Iterable[Fault], if_none: str) -> list[Finding]:
    findings = [(warn if fault.harmless else fail)(fault.what, fault.fix) for fault in faults]
    return findings or [ok(if_none)]
