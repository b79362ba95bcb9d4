"""A client that keeps its badge as the specification says, and a small record of frames."""

import json
import sys
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

import httpx

from ..support.sse import Event, EventSource, Stream
from ..support.system import wait_until
from .oracle import Shown
from .workload import title_of

MAX_UNREAD = 1000


class Receipt(NamedTuple):
    """An item, as a client or the channel got it."""

    id: int
    shown: Shown
    has_its_text: bool
    at: float


def shown_by(item):
    """It may also be a row of the table, which has NULL for the defaults."""
    actors = tuple(actor["id"] for actor in item["actors"] or ())
    numbers = item["count"] or 1, item["actor_count"] or 0
    return Shown(item["data"]["call"], sys.intern(item["type"]), *numbers, actors, item["body"])


def receipt_of(item, at):
    shown = shown_by(item)
    return Receipt(item["id"], shown, item["title"] == title_of(*shown[:3]), at)


class QuickStream(Stream):
    """Reads all that has arrived at once. Line by line, one process can't be a hundred clients."""

    def __init__(self, *args):
        super().__init__(*args)
        self._frames, self._rest = deque(), b""

    def next(self):
        while True:
            while not self._frames:
                if not (chunk := self.response.read1(65536)):
                    return None
                *frames, self._rest = (self._rest + chunk).split(b"\n\n")
                self._frames += frames
            raw = self._frames.popleft()
            fields = dict(line.split(": ", 1) for line in raw.decode("ascii").split("\n"))
            self.retry = int(fields.get("retry", self.retry or 0))
            if "data" in fields:
                return Event(fields["event"], json.loads(fields["data"]), fields.get("id"), raw)


class Client(EventSource):
    def __init__(self, get_port, user):
        self.receipts = []
        self.resyncs = []  # the reason for each, the cursor that was sent, and when
        self.connections = self.badge = 0
        self._is_live = False
        super().__init__(get_port, user, "start")

    def connect(self, port):
        return QuickStream(port, self.user, self.cursor, "/notifications/subscribe?ready=true")

    def receive(self, event):
        if event.name == "notification":
            self.receipts.append(receipt_of(event.data, time.time()))
            if self._is_live and event.data["read_at"] is None:
                self.badge = min(self.badge + 1, MAX_UNREAD)
        elif event.name == "connect":
            self.connections += 1
            self._is_live = False
        elif event.name == "ready":
            self._is_live = True
        elif event.name == "resync":
            self.resyncs.append((event.data["reason"], self.cursor, time.time()))
        self.badge = event.data.get("unread", self.badge)


def load_list(server, user, **filters):
    """Every page, as {id: (shown, is read)}. Only so does a client learn what was removed."""
    items, params = {}, {"limit": 100, **filters}

    def ask():
        # gunicorn closes a kept connection after two seconds, and the audit may pause for as long.
        with suppress(httpx.RemoteProtocolError, httpx.NetworkError):
            return server.get("/notifications/items", user, params=params)

    while True:
        page = wait_until(ask, "a page of the list").raise_for_status().json()
        items |= {each["id"]: (shown_by(each), bool(each["read_at"])) for each in page["items"]}
        if page["next_before"] is None:
            return items
        params["before"] = page["next_before"]
