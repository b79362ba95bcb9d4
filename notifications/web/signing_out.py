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
from ..errors import log, summary
from ..features.devices import cookie as device_cookie
from ..features.devices import stored as devices
from ..features.devices.stored import RemoveDevices
from ..inbox import edit as inbox
from ..state import State, current_state
from . import afterwards
from .identity import current_user_id

Answer = TypeVar("Answer")


def end_push_here(state: State) -> list[Change]:
    """Whoever has turned it on: this request may be an admin's, who was impersonating them."""
    if not (ids := device_cookie.forget_all()):
        return []
    with state.storage.reading() as reader:
        owners = {id: devices.owner(reader, id) for id in ids}
    return [RemoveDevices(owner.user_id, id) for id, owner in owners.items() if owner]


def follow_flask_login(app: Flask) -> None:
    if importlib.util.find_spec("flask_login"):
        importlib.import_module("flask_login").user_logged_out.connect(_note_logout, app)


def _note_logout(app: Flask, user: Any, **extra: object) -> None:
    state, user_id, place = current_state(), None, None
    changes: list[Change] = []
    try:
        tenant = _of_the_leaver(app, state.tenants.current) if state.tenants.are_declared else None
        with tenants.fixed(tenant):
            if state.storage.joins_outer_transaction():
                return
            if user.is_authenticated:
                user_id = _of_the_leaver(app, lambda: current_user_id(state))
                if user_id is None:
                    log.warning("The user loader named nobody at a logout, so no stream was ended.")
                else:
                    changes.append(inbox.disconnect(user_id))
            if changes := changes + end_push_here(state):
                place = state.storage.locate()
    except Exception as error:  # no fault of ours may keep someone signed in
        if state.store.aborted_by(error):
            raise  # hidden, it would make the view's commit a silent rollback
        log.warning("Could not tell what to end at a logout: %s", summary(error))
    if changes:
        afterwards.commit("end a signed-out user's streams", place, user_id or "", changes)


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
