"""Checks an installation. However broken it is, each check ends in time and with a finding."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from flask import current_app

from ..host import green
from ..state import State
from . import application, channels, database
from .findings import Finding, Level, explain, fail
from .site import Site, check_site

__all__ = ["Level", "Site", "examine", "explain"]

CHECK_SECONDS = 10.0


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[State], Iterable[Finding]]
    fix: str  # for an error or a silence that the check has no words of its own for
    needs: str | None = None
    patience: int = 1


_LOCKS = "Check the role's privileges, and look for a transaction that has the table locked."


def _checks(site: Site | None, has_channels: bool) -> Iterator[Check]:
    yield Check("settings", application.settings, "Check the application's config.")
    yield Check("routes", application.routes, "Check the application's routes.")
    yield Check("descriptors", application.descriptors, "Check 'ulimit -n'.")
    yield Check(
        "database",
        database.connection,
        "Check that the database is running, and that SQLALCHEMY_DATABASE_URI reaches it. "
        "In a password, write @ as %40.",
    )
    yield Check("tables", partial(database.tables, site), _LOCKS, needs="database")
    yield Check("indexes", partial(database.indexes, site), _LOCKS, needs="tables")
    yield Check("ids", partial(database.ids, site), _LOCKS, needs="tables")
    yield Check("storage", partial(database.storage, site), _LOCKS, needs="database")
    yield Check(
        "session",
        partial(database.session, site),
        "Check that the database takes writes, that get_bind returns it for an Update, and look "
        "for a transaction that holds a lock.",
        needs="tables",
    )
    yield Check(
        "listener",
        partial(database.listener, site),
        "Check that SQLALCHEMY_DATABASE_URI takes writes, and that the application's listeners on "
        "its engine can run with no request.",
        needs="session",
    )
    yield Check("schedule", database.schedule, _LOCKS, needs="tables")
    if has_channels:
        yield Check("channels", channels.settings, "Check the application's config.")
        yield Check("outbox", channels.outbox, _LOCKS, needs="tables")
    yield Check(
        "login",
        application.login,
        "The user loader and the before_request functions must cope with a signed-out visitor.",
        needs="database",
    )
    if site is not None:
        fix = "Check the URL, and that the site and its proxy are running."
        yield Check("site", partial(check_site, site), fix, patience=2)


def examine(state: State, site: Site | None) -> Iterator[tuple[str, Finding]]:
    """Findings as they are made, each with the name of its check."""
    if green.patched():  # threads are then greenlets, and a blocked driver would stop the clock
        green.make_drivers_cooperate()
    has_channels = bool(state.callbacks.channels) or len(state.callbacks.types.channels) > 1
    causes: dict[str, str] = {}  # for each check that did not pass, the one to fix first
    for check in _checks(site, has_channels):
        if check.needs in causes:
            cause = causes[check.name] = causes[check.needs]
            yield check.name, Finding(Level.SKIP, f"Not checked until '{cause}' passes.")
            continue
        for finding in _run(check, state):
            if finding.level is Level.FAIL:
                causes[check.name] = check.name
            yield check.name, finding


def _run(check: Check, state: State) -> list[Finding]:
    findings: list[Finding] = []
    context = current_app.app_context()

    def collect() -> None:
        with context:
            try:
                for finding in check.run(state):
                    findings.append(finding)
            except Exception as error:
                findings.append(fail(f"{explain(error, state)}.", check.fix))

    # A driver's connect can't be interrupted, but a daemon thread can be left behind.
    thread = threading.Thread(target=collect, name="notifications-doctor", daemon=True)
    thread.start()
    seconds = CHECK_SECONDS * check.patience
    thread.join(seconds)
    if thread.is_alive():
        return [*findings, fail(f"No answer in {seconds:g} seconds.", check.fix)]
    return findings
