"""A short stream with no user, by which ``doctor`` tests a worker and the proxies before it.

Anyone may ask, so a process serves one at a time, for a few seconds, within its room for streams.
It reads nobody's notifications, and tells no names or numbers.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator

from flask import Blueprint, Response, request

from ..host.capacity import Client
from ..host.servers import find_client
from ..state import State
from ..web.replies import stream_reply
from . import frames
from .hub import Hub

# Below the stream's own path, so that a proxy's rule for that prefix applies to it too.
PATH = "/subscribe/probe"
HOLD_SECONDS = 3.0
# A worker with room for fewer streams than this is one that spends a thread on each.
FEW_STREAMS = 100
# Tells doctor, which speaks HTTP/1.1, what a browser that speaks HTTP/2 would get.
HTTP2_HEADER = "X-Notifications-HTTP2"

_STEP_SECONDS = 0.1
_NOBODY = ""  # no user's id is empty


def add_route(blueprint: Blueprint, state: State) -> None:
    busy = threading.Lock()  # never waited for, so it may be made before gevent patches

    def probe() -> Response:
        client = find_client(request.environ)
        caveat = [(HTTP2_HEADER, "polls")] if client.server.polls_over_http2 else []
        return stream_reply(_frames(state.process.hub, client, busy), [*client.headers, *caveat])

    blueprint.add_url_rule(PATH, view_func=probe)


def _frames(hub: Hub, client: Client, busy: threading.Lock) -> Iterator[bytes]:
    limit = client.server.stream_limit(hub.settings.max_streams)
    if not limit:
        yield _verdict("unable")
    elif not busy.acquire(blocking=False):
        yield _verdict("busy")
    else:
        try:
            yield from _hold(hub, client, limit)
        finally:
            busy.release()


def _hold(hub: Hub, client: Client, limit: int) -> Iterator[bytes]:
    subscription = hub.subscribe(_NOBODY, client) if hub.listen(client.server) else None
    if subscription is None:
        has_room = client.server.is_alive() and len(client.server.held) < limit
        yield _verdict("deaf" if has_room else "busy")
        return
    try:
        deadline = time.monotonic() + HOLD_SECONDS
        yield _verdict("held" if limit >= FEW_STREAMS else "few")
        # Some proxies pass on what came with the headers, and hold back the rest.
        time.sleep(_STEP_SECONDS)
        yield frames.HEARTBEAT
        while not subscription.ended:
            if time.monotonic() >= deadline:
                yield _verdict("done")
                return
            time.sleep(_STEP_SECONDS)
        yield _verdict("busy")
    finally:
        hub.unsubscribe(subscription)


def _verdict(word: str) -> bytes:
    return f'event: probe\ndata: "{word}"\n\n'.encode()
