"""Who is asking, by the host's own login."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
from typing import Any

from flask import Flask, appcontext_tearing_down, current_app, g
from sqlalchemy.exc import SQLAlchemyError

from .. import inbox, validate
from ..errors import ConfigurationError, InvalidNotification, log, summary
from ..state import State, current_state
from ..store.changes import Change
from ..store.devices import RemoveDevices
from . import device_cookie
from .arguments import argument
from .replies import Refusal

_LOGGED_OUT = "_sse_notifications_logged_out"


def current_user_id(state: State) -> str | None:
    value = (state.callbacks.user_loader or _flask_login_user_id)()
    if value is None:
        return None
    try:
        return validate.user_id(value, "The user loader's result")
    except InvalidNotification as error:
        raise ConfigurationError(str(error), fix="Return None for a signed-out visitor.") from None


def require_user_id(state: State) -> str:
    user_id = current_user_id(state)
    if user_id is None:
        raise Refusal(401, "unauthorized", "Sign in first.")
    # A page names the account it was drawn for, as the cookie may since have become another's.
    account = argument("account")
    if account is not None and account != account_tag(user_id):
        raise Refusal(401, "unauthorized", "Another account is signed in now. Reload the page.")
    return user_id


def account_tag(user_id: str) -> str:
    """Tells accounts apart in a URL or a channel's name. It grants nothing."""
    return hashlib.sha256(user_id.encode()).hexdigest()[:16]


def _flask_login_user_id() -> object:
    if not hasattr(current_app, "login_manager"):
        raise ConfigurationError(
            "Notifications can't tell who is signed in.",
            fix="Set up Flask-Login, or register a function with @notifier.user_loader.",
        )
    user = importlib.import_module("flask_login").current_user._get_current_object()
    if not user.is_authenticated:
        return None
    # Not get_id(), which many applications make a secret that changes with the password.
    if not hasattr(user, "id"):
        raise ConfigurationError(
            f"{type(user).__name__} has no attribute 'id'.",
            fix="Register a function that returns the user's id with @notifier.user_loader.",
        )
    return user.id


def disconnect_on_logout(app: Flask) -> None:
    if importlib.util.find_spec("flask_login"):
        importlib.import_module("flask_login").user_logged_out.connect(_note_logout, app)
        appcontext_tearing_down.connect(_disconnect, app)


def _note_logout(app: Flask, user: Any, **extra: object) -> None:
    state = current_state()
    if not user.is_authenticated:
        return
    user_id, place = None, None
    try:
        if state.storage.joins_outer_transaction():
            return
        # The view may have cleared what a custom loader reads.
        user_id = current_user_id(state) or validate.user_id(user.id)
        place = state.storage.locate()
    except Exception as error:  # no fault of ours may keep someone signed in
        if state.store.aborted_by(error):
            raise  # hidden, it would make the view's commit a silent rollback
        if user_id is None:
            log.warning("Could not tell whose streams to end at a logout: %s", summary(error))
            return
    g.setdefault(_LOGGED_OUT, []).append((place, user_id, signing_out(user_id)))


def signing_out(user_id: str) -> list[Change]:
    """It ends the user's streams, and push to this request's browser."""
    ends_push = [RemoveDevices(user_id, id) for id in device_cookie.forget_all()]
    return [*ends_push, inbox.disconnect(user_id)]


def _disconnect(app: Flask, **extra: object) -> None:
    """A logout seldom commits, so this has its own transaction, once the session's is over."""
    for place, user_id, changes in g.pop(_LOGGED_OUT, ()):
        try:
            current_state().process.saver.commit(place, user_id, changes)
        except SQLAlchemyError as error:
            log.warning("Could not end a signed-out user's streams: %s", summary(error))
