"""The route of an item's buttons."""

from __future__ import annotations

from flask import Blueprint, Response
from werkzeug.exceptions import HTTPException, default_exceptions

from ... import validate
from ...declared import Action
from ...errors import ConfigurationError, InvalidNotification, NotificationsError
from ...inbox import read
from ...item import Item
from ...state import current_state
from ...tenants import prefix_of
from ...web.replies import Refusal, json_reply, refused
from ...web.writing import json_body, writer_id
from . import acting

_STOCK_MESSAGES = tuple(str(error().description) for error in default_exceptions.values())


def add_route(blueprint: Blueprint) -> None:
    blueprint.add_url_rule("/items/act", view_func=act, methods=["POST"])
    # A handler, as the commit that raises it may be the host's, around our view.
    blueprint.register_error_handler(acting.TooLate, _too_late)


def act() -> Response:
    state, user_id, body = current_state(), writer_id(), json_body()
    id = validate.whole("id", body.get("id"))
    name = validate.text("action", body.get("action"), validate.TYPE_LENGTH)
    with state.database.reading() as reader:
        row = read.one(reader, user_id, id)
    if row is None:
        raise acting.TooLate(is_gone=True)
    action = state.callbacks.types.actions.get(row.type, {}).get(name)
    if action is None:
        raise Refusal(404, "not-found", "That notification has no such action.")
    if row.acted is not None:
        raise acting.TooLate(is_gone=False)
    item, mark = state.language().item(row), acting.MarkActed(user_id, id, name)
    plain_id = user_id.removeprefix(prefix_of(state.tenants.current()))
    url, unread = acting.act(state.database, mark, lambda: _handle(action, plain_id, item))
    return json_reply({"unread": unread, "url": url})


def _handle(action: Action, user_id: str, item: Item) -> str | None:
    """Run the handler, and return the URL to go to next, if there is one."""
    try:
        result = action.handler(user_id, item)
    except HTTPException as error:
        status = error.code or 400
        # To a client, 401 means that its user has signed out.
        status = status if status >= 400 and status != 401 else 403
        raise Refusal(status, "refused", _message(error)) from None
    except InvalidNotification as error:  # not a bad request, which would be in no log
        raise NotificationsError(f"The handler of {action.name!r} failed. {error}") from error
    url = getattr(result, "location", None) or result  # that of a redirect(), too
    try:
        return None if url is None else validate.url("It", url, validate.URL_LENGTH) or None
    except InvalidNotification as error:
        raise ConfigurationError(
            f"The handler of {action.name!r} returned what is no URL. {error}",
            fix="Return a URL to go to, or None.",
        ) from None


def _message(error: HTTPException) -> str:
    """Keep only the handler's own message. Werkzeug's are in English, and about servers."""
    message = str(error.description) if validate.is_text(error.description) else ""
    return "" if message.startswith(_STOCK_MESSAGES) else message


def _too_late(error: acting.TooLate) -> Response:
    if error.is_gone:
        return refused(Refusal(404, "not-found", "There is no such notification."))
    return refused(Refusal(409, "already-acted", "That notification has been acted on."))
