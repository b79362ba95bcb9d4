"""The stream's route."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from flask import Blueprint, Response, request
from sqlalchemy.exc import SQLAlchemyError

from ..db.place import Place
from ..host.capacity import Client
from ..host.servers import find_client
from ..inbox.read import Opening, Reader
from ..state import State, current_state
from ..web import held_slot, teardown
from ..web.arguments import argument, flag
from ..web.identity import require_user_id
from ..web.replies import Refusal, stream_reply
from . import frames
from .connection import Subscriber, poll, stream, try_later, whole_opening

# In a request's WSGI environ, asks for the opening alone. notifications.testing sets it.
OPENING_ONLY = "sse_notifications.opening_only"
_DISCONNECTS = "sse_notifications.disconnects"


def add_route(blueprint: Blueprint) -> None:
    blueprint.add_url_rule("/subscribe", view_func=subscribe)


def subscribe() -> Response:
    state, environ = current_state(), request.environ
    subscriber, storage = _subscriber(state, environ), state.storage
    plain = storage.is_unused_and_plain()
    if OPENING_ONLY in environ or (not plain and storage.joins_outer_transaction()):
        with storage.reading() as reader:
            opening = _opening(state, reader, subscriber)
            return stream_reply(whole_opening(subscriber, opening, reader.span, state.meter))

    teardown.free_session(state)
    process, client = state.process, find_client(environ)
    place = process.hub.listen(client.server)
    if place is None or not (place if plain else _locate(state)).is_heard_by(place):
        return stream_reply(_poll_through_session(state, client, subscriber), client.headers)
    # The generator starts after the contexts end, and with them the session that the user loader
    # may have used. stream_with_context would hold its connection for the life of the stream.
    held_slot.give_back()
    before = environ.pop(_DISCONNECTS, None)
    held = stream(
        process.hub, process.admission, client, subscriber, place, disconnects_before=before
    )
    return stream_reply(held, client.headers)


def _subscriber(state: State, environ: Mapping[str, Any]) -> Subscriber:
    user_id = require_user_id(state)
    language = state.language().for_later(state.tenants.current())
    cursor = environ.get("HTTP_LAST_EVENT_ID") or argument("last_event_id")
    return Subscriber(user_id, frames.parse_cursor(cursor), language, wants_ready=flag("ready"))


def _locate(state: State) -> Place:
    with state.storage.connected() as connection, state.store.breakable(connection):
        return state.storage.current_store().locate(connection)


def _poll_through_session(
    state: State, client: Client, subscriber: Subscriber
) -> Iterator[bytes] | bytes:
    """Only the request's own session is sure to reach its tenant's tables."""
    storage, process = state.storage, state.process
    process.hub.count_poll(client)
    try:
        with storage.connected() as connection, state.store.breakable(connection):
            store = storage.current_store()
            store.require_migrated(connection)
            opening = _opening(state, store.reader(connection), subscriber)
            place = store.locate(connection) if opening.later else None
    except SQLAlchemyError as error:
        process.admission.report_failure(error)
        return try_later()
    process.admission.report_success()
    read_span = partial(process.admission.read_span, place)
    return poll(client, subscriber, opening, read_span, state.meter)


def _opening(state: State, reader: Reader, subscriber: Subscriber) -> Opening:
    cursors = [(subscriber.user_id, subscriber.cursor)]
    return reader.openings(cursors, state.settings.replay_limit)[0]


def before_login_check(state: State) -> None:
    process = state.process
    # A disconnect that comes between the login's check and the stream's start has to end it too.
    request.environ[_DISCONNECTS] = process.hub.disconnects.count
    # The host's before_request functions and user loader use its pool too.
    slots = process.admission.logins
    if not slots.take():
        raise Refusal(503, "unavailable", "Too many streams are connecting. Try again.")
    held_slot.keep(slots)
