"""Follows one user's stream inside this process, as a browser would over HTTP."""

from __future__ import annotations

import dataclasses
import json
import time
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from ..host.capacity import Client, Server
from ..meter import Meter
from ..state import Process, State
from ..stream import frames
from ..stream.connection import Subscriber, poll, stream, try_later
from ..stream.opening import read_openings, read_span
from ..tenants import has_own_tables

# A terminal has no list to reload, so it is sent all that it missed.
_NO_REPLAY_LIMIT = 2**62


def watch(state: State, user_id: str, cursor: int | None) -> Generator[tuple[str, Any], None, None]:
    """Each event's name and data, for ever. It reconnects from its last id."""
    settings = dataclasses.replace(state.settings, replay_limit=_NO_REPLAY_LIMIT, max_streams=None)
    process = Process(state.database, state.callbacks.types, settings, Meter())
    retry_ms, language = 0, state.language().for_later(state.tenants.current())
    with closing(process.hub):
        while True:
            time.sleep(retry_ms / 1000)
            for chunk in _connect(state, process, Subscriber(user_id, cursor, language)):
                for fields in frames.parse(chunk):
                    retry_ms = int(fields.get("retry", retry_ms))
                    if "id" in fields:
                        cursor = frames.parse_cursor(fields["id"])
                    if "event" in fields:
                        yield fields["event"], json.loads(fields["data"])


def _connect(state: State, process: Process, subscriber: Subscriber) -> Iterable[bytes]:
    client = Client(Server(1, 1), None)
    if not has_own_tables(state.tenants.current()):
        process.hub.listen(client.server)
        return stream(process.hub, process.admission, client, subscriber)
    try:
        with closing(state.database.host.session), state.database.reading() as reader:
            cursors = [(subscriber.user_id, subscriber.cursor)]
            [opening] = read_openings(reader, cursors, _NO_REPLAY_LIMIT)
            return list(poll(client, subscriber, opening, partial(read_span, reader), Meter()))
    except SQLAlchemyError as error:
        process.admission.report_failure(error)
        return [try_later()]
