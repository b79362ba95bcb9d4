"""What every route that changes something does first, and last."""

from __future__ import annotations

import json
from typing import Any

from flask import Response, request
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge

from .. import validate
from ..db.changes import Change
from ..errors import InvalidNotification
from ..state import current_state
from . import held_slot
from .identity import require_user_id
from .replies import Refusal, json_reply

MAX_BODY_BYTES = 64 * 1024
MAX_IDS = 1000


def admit() -> None:
    if not held_slot.is_held():
        held_slot.keep(current_state().process.user_commits.admit())


def writer_id() -> str:
    admit()  # again, as the host's block may wrap only the view
    return require_user_id(current_state())


def save(user_id: str, change: Change) -> Response:
    return json_reply({"unread": current_state().process.user_commits.save(user_id, change)})


def json_body() -> dict[str, Any]:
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


def ids_in(body: dict[str, Any]) -> list[int]:
    if not isinstance(body.get("ids"), list):
        raise InvalidNotification("ids must be a list of ids.")
    return validate.ids(body["ids"], MAX_IDS)


def _number(text: str) -> float:
    """JSON has one kind of number, and some clients write the id 42 as 42.0."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value
