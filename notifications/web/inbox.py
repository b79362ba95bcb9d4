"""The routes that list and change an inbox."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response, request
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge

from .. import validate
from ..errors import InvalidNotification
from ..item import compact, item_json
from ..state import current_state
from ..store.changes import Change, Mark, Remove
from ..store.writes import Selection
from .identity import require_user_id
from .replies import Refusal, json_reply

MAX_BODY_BYTES = 64 * 1024
MAX_IDS = 1000


def add_routes(blueprint: Blueprint) -> None:
    for view in (items, badge):
        blueprint.add_url_rule(f"/{view.__name__}", view_func=view)
    for view in (read, unread, remove):
        blueprint.add_url_rule(f"/{view.__name__}", view_func=view, methods=["POST"])


def items() -> Response:
    state = current_state()
    user_id = require_user_id(state)
    # An empty parameter, as a form or a template writes it, is an absent one.
    args = {name: value for name, value in request.args.items() if value}
    limit = min(validate.whole("limit", args.get("limit", 20), 1), validate.MAX_PAGE)
    before = validate.whole("before", args["before"]) if "before" in args else None
    unread_only, type = flag("unread_only"), validate.optional_type(args.get("type"))
    reader = state.reader()
    rows, next_before = reader.page(
        user_id, limit=limit, before=before, unread_only=unread_only, type=type
    )
    return json_reply(
        f'{{"items":[{",".join(map(item_json, rows))}],'
        f'"unread":{reader.unread(user_id)},"next_before":{compact(next_before)}}}'
    )


def badge() -> Response:
    return _badge(require_user_id(current_state()))


def read() -> Response:
    return _write(lambda selection: Mark(selection, read=True), takes_up_to=True)


def unread() -> Response:
    return _write(lambda selection: Mark(selection, read=False))


def remove() -> Response:
    return _write(Remove)


def flag(name: str) -> bool:
    value = request.args.get(name, "").lower()
    if value not in ("true", "1", "false", "0", ""):
        raise InvalidNotification(f"{name} must be true, false, 1 or 0.")
    return value in ("true", "1")


def _write(make_change: Callable[[Selection], Change], takes_up_to: bool = False) -> Response:
    state = current_state()
    user_id = require_user_id(state)
    body = _json_body()
    if takes_up_to:
        validate.exactly_one(ids=body.get("ids"), up_to=body.get("up_to"))
    if takes_up_to and body.get("ids") is None:
        selection = Selection(user_id, up_to=validate.whole("up_to", body["up_to"]))
    elif isinstance(body.get("ids"), list):
        selection = Selection(user_id, ids=validate.ids(body["ids"], MAX_IDS))
    else:
        raise InvalidNotification("ids must be a list of ids.")
    state.change(make_change(selection))
    state.session.commit()
    return _badge(user_id)


def _badge(user_id: str) -> Response:
    return json_reply(compact({"unread": current_state().reader().unread(user_id)}))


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
