"""Starts background work in each process that serves the application, and in no other."""

from __future__ import annotations

from functools import cache

from flask import Flask, request_started

from .errors import log
from .host.database import is_in_memory
from .state import current_state


def install(app: Flask) -> None:
    # Not before_request: a command that only pretends to serve, as doctor does, runs those.
    request_started.connect(start_background_work, app)


def start_background_work(app: Flask, **extra: object) -> None:
    """In an application context."""
    state = current_state()
    if not state.settings.background or app.testing:
        return
    if is_in_memory(state.store.engine):
        _warn_of_memory()
    else:
        state.process.schedule.start()


@cache
def _warn_of_memory() -> None:
    # A thread would share the one connection, and commit the host's unfinished work.
    log.warning("Nothing runs the schedule of an in-memory database. In tests, call run_due().")
