"""Pushes to a browser only while the user who turned that on is the one signed in there."""

from __future__ import annotations

from datetime import timedelta

from flask import Flask, Response, request
from sqlalchemy.exc import SQLAlchemyError

from ... import tenants
from ...errors import OutOfReach, log, summary
from ...state import NAME, State, current_state
from ...web import afterwards
from ...web.identity import account_tag
from . import cookie as device_cookie
from . import stored as devices
from .changes import NoteSighting

# A signed-in browser is written down this often, or ten times in the life of a shorter login.
REFRESH = timedelta(hours=1)
_NOTED = "sse_notifications.sighting"
# These ask for no login, so what a wall answers them says nothing of the browser.
_PUBLIC = {f"{NAME}.{name}" for name in ("static", "unsubscribe", "probe", "metrics")}


def note_if_turned_away(app: Flask, response: Response, **extra: object) -> None:
    """The host's own hook or loader may refuse a signed-out visitor, before we have an answer."""
    if request.blueprint != NAME or request.endpoint in _PUBLIC or _NOTED in request.environ:
        return
    # To a POST, 403 may come from a check for CSRF.
    is_forbidden = response.status_code == 403 and request.method == "GET"
    if response.status_code == 401 or response.location or is_forbidden:
        try:
            note(current_state(), None)
        except Exception as error:  # the host's hooks may not have chosen a database
            log.warning("Could not note that a browser is signed out: %s", summary(error))


def note(state: State, user_id: str | None) -> None:
    """The login has named this user, or nobody. Only a browser with push costs a query."""
    request.environ[_NOTED] = True
    push = state.callbacks.push
    if push is not None and (id := device_cookie.here()[0]) is not None:
        with tenants.fixed(None):  # only the shared tables are pushed from
            _compare(state, id, user_id, min(REFRESH, push._login_lifetime() / 10))


def note_a_stranger(state: State, user_id: str | None) -> None:
    """A signed-out page opens no stream, so none of our routes would see its browser."""
    account = device_cookie.here()[1]
    if account is not None and (user_id is None or account != account_tag(user_id)):
        try:
            note(state, user_id)
        except (OutOfReach, SQLAlchemyError) as error:  # the page is the host's, and is served
            log.warning("Could not note who has a browser: %s", summary(error))


def _compare(state: State, id: str, user_id: str | None, refresh: timedelta) -> None:
    database = state.database
    with database.reading(guarded=True) as reader:
        owner = devices.owner(reader, id)
    if owner is None or database.joins_outer_transaction():
        return
    if owner.user_id == user_id:
        is_news = owner.is_paused or owner.unseen_for > refresh
    else:
        is_news = not owner.is_paused
    if is_news:
        change = NoteSighting(owner.user_id, id, is_signed_in=owner.user_id == user_id)
        afterwards.commit("note who has a browser", owner.user_id, [change])
