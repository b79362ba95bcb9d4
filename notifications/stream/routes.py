"""The stream's route."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from flask import Blueprint, Response, request
from sqlalchemy.exc import SQLAlchemyError

from ..db.reader import Reader
from ..host.capacity import Client
from ..host.servers import find_client
from ..state import State, current_state
from ..tenants import has_own_tables
from ..web import held_slot, teardown
from ..web.arguments import argument, flag
from ..web.identity import require_user_id
from ..web.locales import page_language
from ..web.replies import Refusal, stream_reply
from . import frames
from .connection import Subscriber, poll, stream, whole_opening
from .opening import Opening, read_if_latest, read_openings, read_span

# In a request's WSGI environ, asks for the opening alone. notifications.testing sets it.
OPENING_ONLY = "sse_notifications.opening_only"
_DISCONNECTS = "sse_notifications.disconnects"


def add_route(blueprint: Blueprint) -> None:
    blueprint.add_url_rule("/subscribe", view_func=subscribe)


def subscribe() -> Response:
    state, environ = current_state(), request.environ
    subscriber, database = _subscriber(state, environ), state.database
    is_home = database.is_surely_home()
    if OPENING_ONLY in environ or (not is_home and database.joins_outer_transaction()):
        with database.reading() as reader:
            opening, read = _opening(state, reader, subscriber), partial(read_span, reader)
            return stream_reply(whole_opening(subscriber, opening, read, state.meter))
    teardown.free_session(state)
    process, client = state.process, find_client(environ)
    if not is_home and not has_own_tables(state.tenants.current()):
        database.find_home()  # the listener would need a connection more for that
    if not process.hub.listen(client.server) or has_own_tables(state.tenants.current()):
        return stream_reply(_poll_through_session(state, client, subscriber), client.headers)
    chunks = stream(
        process.hub,
        process.admission,
        client,
        subscriber,
        read_in_request=None if is_home else partial(_read_in_request, state, subscriber),
        disconnects_before=environ.pop(_DISCONNECTS, None),
    )
    if not is_home:
        next(chunks)
    # The rest of the generator runs after the contexts end, and with them the session.
    # stream_with_context would hold its connection for the life of the stream.
    held_slot.give_back()
    return stream_reply(chunks, client.headers)


def _subscriber(state: State, environ: Mapping[str, Any]) -> Subscriber:
    user_id = require_user_id(state)
    language = page_language(state).for_later(state.tenants.current())
    cursor = environ.get("HTTP_LAST_EVENT_ID") or argument("last_event_id")
    return Subscriber(user_id, frames.parse_cursor(cursor), language, wants_ready=flag("ready"))


def _read_in_request(state: State, subscriber: Subscriber) -> Opening | None:
    """The session's query also shows that the request is not steered to other tables."""
    with _reading(state) as reader:
        limit = state.settings.replay_limit
        opening = read_if_latest(reader, subscriber.user_id, subscriber.cursor, limit)
    if opening is not None:
        state.process.admission.report_success()
    return opening


@contextmanager
def _reading(state: State) -> Iterator[Reader]:
    database = state.database
    try:
        with (
            database.connected() as connection,
            database.backend.breakable(connection.connection.driver_connection),
            database.reading() as reader,
        ):
            yield reader
    except SQLAlchemyError as error:
        state.process.admission.report_failure(error)
        raise Refusal(503, "unavailable", "The database is unavailable. Try again.") from None


def _poll_through_session(state: State, client: Client, subscriber: Subscriber) -> Iterator[bytes]:
    process = state.process
    process.hub.count_poll(client)
    with _reading(state) as reader:
        opening = _opening(state, reader, subscriber)
    process.admission.report_success()
    # Only a request is sure to reach a tenant's own tables, so its client returns for each part.
    is_own = has_own_tables(state.tenants.current())
    read_later = (lambda span: None) if is_own else process.admission.read_span
    return poll(client, subscriber, opening, read_later, state.meter)


def _opening(state: State, reader: Reader, subscriber: Subscriber) -> Opening:
    cursors = [(subscriber.user_id, subscriber.cursor)]
    return read_openings(reader, cursors, state.settings.replay_limit)[0]


def before_login_check(state: State) -> None:
    process = state.process
    # A disconnect that comes between the login's check and the stream's start has to end it too.
    request.environ[_DISCONNECTS] = process.hub.disconnects.count
    # The host's before_request functions and user loader use its pool too.
    slots = process.admission.logins
    if not slots.take():
        raise Refusal(503, "unavailable", "Too many streams are connecting. Try again.")
    held_slot.keep(slots)
