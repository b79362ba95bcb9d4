"""The stream's route."""

from __future__ import annotations

from flask import Blueprint, Response, request

from ..delivery import frames
from ..delivery.stream import RETRY_MS, encode_opening, stream
from ..host.servers import find_client
from ..state import current_state
from .identity import require_user_id
from .inbox import flag
from .replies import STREAM_ENDPOINT, Refusal, stream_reply

# In a request's WSGI environ, asks for the opening alone. notifications.testing sets it.
OPENING_ONLY = "sse_notifications.opening_only"
_SLOT = "sse_notifications.slot"
_DISCONNECTS = "sse_notifications.disconnects"


def add_route(blueprint: Blueprint) -> None:
    blueprint.url_value_preprocessor(_before_login_check)
    blueprint.teardown_request(_give_slot_back)
    blueprint.add_url_rule("/subscribe", view_func=subscribe)


def subscribe() -> Response:
    state = current_state()
    user_id = require_user_id(state)
    environ = request.environ
    cursor_text = environ.get("HTTP_LAST_EVENT_ID")
    mark_ready = False
    if request.query_string:
        cursor_text = cursor_text or request.args.get("last_event_id")
        mark_ready = flag("ready")
    cursor = frames.parse_cursor(cursor_text)

    if OPENING_ONLY in environ or state.storage.joins_outer_transaction():
        [opening] = state.storage.reader().openings(
            [(user_id, cursor)], state.settings.replay_limit
        )
        return stream_reply(
            encode_opening(opening, user_id, cursor, state.meter, RETRY_MS, mark_ready)
        )
    # The generator starts after the contexts end, and with them the session that the user loader
    # may have used. stream_with_context would hold its connection for the life of the stream.
    hub, client = state.process.hub, find_client(environ)
    _give_slot_back(None)
    return stream_reply(
        stream(
            hub,
            client,
            user_id,
            cursor,
            state.process.admission.read_opening,
            mark_ready=mark_ready,
            disconnects_before=environ.pop(_DISCONNECTS, None),
        )
    )


def _before_login_check(endpoint: str | None, values: object) -> None:
    if endpoint != STREAM_ENDPOINT:
        return
    process = current_state().process
    # A disconnect that comes between the login's check and the stream's start has to end it too.
    request.environ[_DISCONNECTS] = process.hub.disconnects.count
    # The host's before_request functions and user loader use its pool too.
    slots = process.admission.logins
    if not slots.take():
        raise Refusal(503, "unavailable", "Too many streams are opening. Try again.")
    request.environ[_SLOT] = slots


def _give_slot_back(error: BaseException | None) -> None:
    if slots := request.environ.pop(_SLOT, None):
        slots.give_back()
