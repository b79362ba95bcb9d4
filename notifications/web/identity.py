"""Who is asking, by the host's own login."""

from __future__ import annotations

import hashlib
import importlib

from flask import current_app

from .. import validate
from ..errors import ConfigurationError, InvalidNotification
from ..state import State, current_state
from ..tenants import has_own_tables, stored_id
from .arguments import argument
from .replies import Refusal


def current_user_id(state: State) -> str | None:
    """The id under which the signed-in user's notifications are stored."""
    value = (state.callbacks.user_loader or _flask_login_user_id)()
    if value is None:
        return None
    tenant = state.tenants.current()  # only now, as its loader may take a user for granted
    if tenant is None and state.tenants.are_declared:
        return None
    try:
        return stored_id(tenant, validate.user_id(value, "The user loader's result"))
    except InvalidNotification as error:
        raise ConfigurationError(str(error), fix="Return None for a signed-out visitor.") from None


def require_user_id(state: State) -> str:
    user_id = current_user_id(state)
    for feature in state.database.features:
        feature.note_visitor(state, user_id)
    if user_id is None:
        raise Refusal(401, "unauthorized", "Sign in first.")
    # A page names the account it was drawn for, as the cookie may since have become another's.
    account = argument("account")
    if account is not None and account != account_tag(user_id):
        raise Refusal(401, "unauthorized", "Another account is signed in now. Reload the page.")
    return user_id


def account_tag(user_id: str) -> str:
    """Tells accounts apart in a URL or a channel's name. It grants nothing."""
    if (tenant := current_state().tenants.current()) and has_own_tables(tenant):
        user_id = f"{tenant.key}:{user_id}"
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
