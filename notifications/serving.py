"""Starts background work in each process that serves the application, and in no other."""

from __future__ import annotations

import os
from functools import cache

from flask import Flask, request, request_started

from .errors import log
from .host.database import HostDatabase, is_in_memory
from .host.gunicorn import note_application
from .host.servers import is_pretended
from .runner import Runner
from .state import current_state


def install(app: Flask, database: HostDatabase) -> None:
    # Not before_request: a command that only pretends to serve, as doctor does, runs those.
    request_started.connect(_at_a_request, app)
    note_application(app, database, start_background_work)


def _at_a_request(app: Flask, **extra: object) -> None:
    if not (is_pretended(request.environ) or current_state().was_forked_while_working):
        start_background_work(app)


def start_background_work(app: Flask) -> None:
    """In an application context."""
    state = current_state()
    if not state.background or app.testing:
        return
    if is_in_memory(state.database.backend.engine):
        return _warn_of_memory()
    state.working_pid = os.getpid()
    process = state.process
    with process.lock:
        for feature in state.database.features:
            if feature not in process.runners and (chore := feature.chore(state)):
                process.runners[feature] = Runner(chore, state.database.context, state.meter)
    for runner in list(process.runners.values()):
        runner.start()


@cache
def _warn_of_memory() -> None:
    # A thread would share the one connection, and commit the host's unfinished work.
    log.warning("An in-memory database gets no background work. In tests, call run_due().")
