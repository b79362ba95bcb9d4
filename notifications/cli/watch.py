"""Follows one user's stream inside this process, as a browser would over HTTP."""

from __future__ import annotations

import dataclasses
import json
import time
from collections.abc import Generator
from typing import Any

from ..delivery import frames
from ..delivery.stream import stream
from ..host.capacity import Client, Server
from ..meter import Meter
from ..state import Process, State

# A terminal has no list to reload, so it is sent all that it missed.
_NO_REPLAY_LIMIT = 2**62


def watch(host: State, user_id: str, cursor: int | None) -> Generator[tuple[str, Any], None, None]:
    """Each event's name and data, for ever. It reconnects from its last id."""
    settings = dataclasses.replace(host.settings, replay_limit=_NO_REPLAY_LIMIT, max_streams=None)
    process = Process(host.storage, settings, Meter())
    hub, read_opening = process.hub, process.admission.read_opening
    client = Client(Server(1, 1), None)
    retry_ms = 0
    try:
        while True:
            time.sleep(retry_ms / 1000)
            for chunk in stream(hub, client, user_id, cursor, read_opening, mark_ready=False):
                for fields in frames.parse(chunk):
                    retry_ms = int(fields.get("retry", retry_ms))
                    if "id" in fields:
                        cursor = frames.parse_cursor(fields["id"])
                    if "event" in fields:
                        yield fields["event"], json.loads(fields["data"])
    finally:
        hub.close()
