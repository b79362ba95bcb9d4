"""Ends a user's streams, and push to their browser, as they sign out."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from flask import Flask, request, session
from sqlalchemy.exc import SQLAlchemyError

from .. import tenants
from ..db.changes import Change
from ..errors import OutOfReach, log, summary
from ..host import sessions
from ..state import State, current_state
from ..stream.signals import Disconnect
from ..tenants import has_own_tables
from . import afterwards
from .identity import current_user_id

Answer = TypeVar("Answer")


def endings(state: State, user_id: str | None) -> list[Change]:
    changes = [change for each in state.database.features for change in each.sign_out(state)]
    return changes if user_id is None else [*changes, Disconnect(user_id)]


def follow_flask_login(app: Flask) -> None:
    if importlib.util.find_spec("flask_login"):
        importlib.import_module("flask_login").user_logged_out.connect(_note_logout, app)


def _note_logout(app: Flask, user: Any, **extra: object) -> None:
    state, user_id = current_state(), None
    try:
        tenant = _of_the_leaver(app, state.tenants.current) if state.tenants.are_declared else None
        with tenants.fixed(tenant):
            # The clients of a tenant with tables of its own poll, and have no push.
            if has_own_tables(tenant) or state.database.joins_outer_transaction():
                return
            if user.is_authenticated:
                user_id = _of_the_leaver(app, lambda: current_user_id(state))
                if user_id is None:
                    log.warning("The user loader named nobody at a logout, so no stream was ended.")
            _end_afterwards(state, user_id)
    except Exception as error:  # no fault of ours may keep someone signed in
        if state.database.backend.aborted_by(error):
            raise  # hidden, a loader's error would make the view's commit a silent rollback
        log.warning("Could not tell what to end at a logout: %s", summary(error))


def _end_afterwards(state: State, user_id: str | None) -> None:
    purpose = "end a signed-out user's streams"
    try:
        with sessions.unnoticed(state.database.host.session):
            if changes := endings(state, user_id):
                state.database.require_reachable()  # or they might be another tenant's
                afterwards.commit(purpose, user_id or "", changes)
    except (OutOfReach, SQLAlchemyError) as error:  # these reads are guarded
        log.warning("Could not %s: %s", purpose, summary(error))


def _of_the_leaver(app: Flask, loader: Callable[[], Answer | None]) -> Answer | None:
    """Only the host's loaders know who they are, and the view may have cleared what those read."""
    if (answer := _ask(loader)) is not None:
        return answer
    with _session_as_it_came(app):
        return _ask(loader)


def _ask(loader: Callable[[], Answer | None]) -> Answer | None:
    try:
        return loader()
    except SQLAlchemyError:
        raise
    except Exception:  # such as a KeyError from the session
        return None


@contextmanager
def _session_as_it_came(app: Flask) -> Iterator[None]:
    came: Mapping[str, Any] = app.session_interface.open_session(app, request) or {}
    gone = {name: value for name, value in came.items() if name not in session}
    session.update(gone)
    try:
        yield
    finally:
        for name in gone:
            del session[name]
