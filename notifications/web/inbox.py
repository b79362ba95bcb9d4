"""The routes that list and change an inbox."""

from __future__ import annotations

import json
from typing import Any

from flask import Blueprint, Response, request
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge

from .. import inbox, validate
from ..errors import InvalidNotification
from ..state import current_state
from ..store.changes import Mark, Remove
from . import held_slot
from .identity import require_user_id
from .replies import Refusal, json_reply

MAX_BODY_BYTES = 64 * 1024
MAX_IDS = 1000


def add_routes(blueprint: Blueprint) -> None:
    for view in (items, badge):
        blueprint.add_url_rule(f"/{view.__name__}", view_func=view)
    for view in (read, unread, remove):
        blueprint.add_url_rule(f"/{view.__name__}", view_func=view, methods=["POST"])
    blueprint.url_value_preprocessor(lambda endpoint, values: _admit())


def items() -> Response:
    state = current_state()
    user_id = require_user_id(state)
    # An empty parameter, as a form or a template writes it, is an absent one.
    args = {name: value for name, value in request.args.items() if value}
    page = inbox.page(
        state.storage,
        user_id,
        limit=min(validate.whole("limit", args.get("limit", 20), 1), validate.MAX_PAGE),
        before=args.get("before"),
        unread_only=flag("unread_only"),
        type=args.get("type"),
    )
    return json_reply(vars(page))


def badge() -> Response:
    state = current_state()
    return json_reply({"unread": inbox.unread_count(state.storage, require_user_id(state))})


def read() -> Response:
    user_id, body = _writer_id(), _json_body()
    ids = None if body.get("ids") is None else _ids(body)
    return _save(inbox.mark_read(user_id, ids=ids, up_to=body.get("up_to")))


def unread() -> Response:
    user_id = _writer_id()
    return _save(inbox.mark_unread(user_id, _ids(_json_body())))


def remove() -> Response:
    user_id = _writer_id()
    return _save(inbox.remove(user_id, ids=_ids(_json_body())))


def flag(name: str) -> bool:
    value = request.args.get(name, "").lower()
    if value not in ("true", "1", "false", "0", ""):
        raise InvalidNotification(f"{name} must be true, false, 1 or 0.")
    return value in ("true", "1")


def _admit() -> None:
    if request.method == "POST" and not held_slot.is_held():
        held_slot.keep(current_state().process.saver.admit())


def _writer_id() -> str:
    _admit()  # again, as the host's block may wrap only the view
    return require_user_id(current_state())


def _ids(body: dict[str, Any]) -> list[int]:
    if not isinstance(body.get("ids"), list):
        raise InvalidNotification("ids must be a list of ids.")
    return validate.ids(body["ids"], MAX_IDS)


def _save(change: Mark | Remove) -> Response:
    return json_reply({"unread": current_state().process.saver.save(change)})


def _json_body() -> dict[str, Any]:
    # The CSRF defence: another origin can't send this type without a CORS preflight.
    if request.mimetype != "application/json":
        raise Refusal(415, "unsupported-media-type", "Send the body as application/json.")
    too_large = Refusal(413, "too-large", f"The body must be at most {MAX_BODY_BYTES:,} bytes.")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        # A chunked body states no length, so it is read only as far as the limit.
        chunked = request.content_length is None
        raw = (chunked and request.stream.read(MAX_BODY_BYTES + 1)) or request.get_data()
        if len(raw) > MAX_BODY_BYTES:
            raise too_large
        body = json.loads(raw, parse_float=_number)
    except RequestEntityTooLarge:
        raise Refusal(413, "too-large", "The body is over the application's limit.") from None
    except (ValueError, RecursionError, ClientDisconnected, OSError):
        raise InvalidNotification("The body is not valid JSON.") from None
    if not isinstance(body, dict):
        raise InvalidNotification("The body must be a JSON object.")
    return body


def _number(text: str) -> float:
    """JSON has one kind of number, and some clients write the id 42 as 42.0."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value
