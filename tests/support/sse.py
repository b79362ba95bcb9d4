"""Server-Sent Events clients that show exactly what was on the wire."""

import http.client
import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from .system import PATIENCE, wait_until


@dataclass
class Event:
    name: str
    data: object
    id: str | None
    raw: bytes


class Stream:
    """One connection. It reads only when asked, so a test can also be a client that doesn't."""

    def __init__(self, port, user, cursor=None, path="/notifications/subscribe", headers=None):
        headers = dict(headers or {})
        if user is not None:
            headers["X-User"] = str(user)
        if cursor is not None:
            headers["Last-Event-ID"] = str(cursor)
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        try:
            self._connection.request("GET", path, headers=headers)
            self.socket = self._connection.sock
            self.response = self._connection.getresponse()
        except BaseException:
            self._connection.close()
            raise
        self.status, self.headers = self.response.status, self.response.headers
        self.retry = None

    @property
    def polls(self):
        """Whether the server asked for its slower retry. Known once `connect` is read."""
        return self.retry >= 4000

    def next(self, heartbeats=False):
        """The next event, or None if the stream has ended."""
        deadline = time.monotonic() + PATIENCE
        raw, fields = b"", {}
        while line := self._line():
            assert time.monotonic() < deadline, "nothing but heartbeats"
            raw += line
            if line != b"\n":
                name, _, value = line.decode("ascii").removesuffix("\n").partition(": ")
                assert name in ("id", "event", "data", "retry") and name not in fields, raw
                fields[name] = value
                continue
            self.retry = int(fields.get("retry", self.retry or 0))
            if "data" in fields and (heartbeats or fields["event"] != "heartbeat"):
                return Event(fields["event"], json.loads(fields["data"]), fields.get("id"), raw)
            raw, fields = b"", {}
        return None

    def _line(self):
        with suppress(http.client.IncompleteRead, ConnectionError):
            line = self.response.readline()
            return line if line.endswith(b"\n") else b""

    def take(self, count):
        return [self.next() for _ in range(count)]

    def until(self, name):
        """The events up to and including the first with this name."""
        events = []
        while not events or events[-1].name != name:
            events.append(self.next(heartbeats=name == "heartbeat"))
            assert events[-1] is not None, f"the stream ended before {name}: {events}"
        return events

    def titles(self, count):
        return [self.until("notification")[-1].data["title"] for _ in range(count)]

    def rest(self):
        """Every event until the server ends the stream."""
        return list(iter(self.next, None))

    def cut(self):
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.response.close()
        self._connection.close()


class EventSource:
    """Reconnects with its last id as a browser does, but `hurry` times as soon.

    It does not deduplicate, so that tests see a doubled notification.
    """

    def __init__(self, get_port, user, cursor=None, hurry=20):
        self.user, self.cursor = user, cursor
        self.events = []
        self.stream = None
        self._get_port, self._hurry = get_port, hurry
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        retry = 1000
        while not self._closed.is_set():
            with suppress(OSError, http.client.HTTPException):
                self.stream = stream = self.connect(self._get_port())
                try:
                    if stream.status != 200:
                        self.events.append(Event("gave-up", stream.status, None, b""))
                        return
                    while not self._closed.is_set() and (event := stream.next()):
                        self.receive(event)
                        self.cursor = event.id or self.cursor
                finally:
                    retry = stream.retry or retry
                    stream.close()
            self._closed.wait(retry / 1000 / self._hurry)

    def connect(self, port):
        return Stream(port, self.user, self.cursor)

    def receive(self, event):
        self.events.append(event)

    def named(self, name):
        return [event for event in self.events if event.name == name]

    @property
    def titles(self):
        return [event.data["title"] for event in self.named("notification")]

    def wait_for(self, titles):
        wait_until(lambda: len(self.titles) >= len(titles), lambda: f"{titles}: {self.events[-9:]}")
        assert self.titles == titles

    def wait_until_held(self):
        """Wait for a connection that the server holds."""

        def held():
            stream = self.stream
            return stream and stream.retry and not stream.polls and not stream.response.closed

        wait_until(held, "a held stream", timeout=60)

    def close(self):
        self._closed.set()
        while self._thread.is_alive():
            if self.stream:
                self.stream.cut()
            self._thread.join(0.02)
