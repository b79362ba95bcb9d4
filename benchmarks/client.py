"""Single requests, on raw sockets so that the client adds little to a measured time."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .processes import PATIENCE, Failure


@dataclass(frozen=True)
class Target:
    port: int
    query: str = "user={}"
    greeting: bytes = b"event: connect"  # sent once the stream is subscribed

    def path(self, user: object) -> str:
        return f"/notifications/subscribe?{self.query.format(user)}"


def new_mark() -> int:
    """Names a notification, and dates it by a clock that all processes share."""
    return time.monotonic_ns()


def message(mark: int) -> dict[str, str]:
    return {"title": f"Order mark-{mark} shipped", "body": "It arrives on Monday.", "url": "/o/7"}


def get_request(path: str, cursor: bytes = b"") -> bytes:
    head = f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAccept: text/event-stream\r\n".encode()
    return head + (b"Last-Event-ID: %s\r\n\r\n" % cursor if cursor else b"\r\n")


def fetch(port: int, path: str, until: bytes, cursor: bytes = b"", status: int = 200) -> float:
    """Seconds from sending a GET until its reply contains `until`."""
    request = get_request(path, cursor)
    with _connect(port) as connection:
        started = time.monotonic()
        connection.sendall(request)
        _read(connection, until, b"%d" % status)
        return time.monotonic() - started


@contextmanager
def posting(port: int, query: str, mark: int, pause: float = 0) -> Iterator[float]:
    """Send a notification, and yield the time it left. The reply is read after the block.

    `pause` lets the server accept the connection, and finish its earlier work, off the clock.
    """
    body = json.dumps(message(mark))
    request = (
        f"POST /send?{query} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    with _connect(port) as connection:
        time.sleep(pause)
        started = time.monotonic()
        connection.sendall(request)
        yield started
        _read(connection, b"\r\n\r\n", b"2")


def _connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port), PATIENCE)


def _read(connection: socket.socket, until: bytes, status: bytes) -> None:
    reply = b""
    deadline = time.monotonic() + PATIENCE  # heartbeats would outlast the socket's timeout
    while until not in reply:
        data = connection.recv(1 << 17)
        reply += data
        if not data or not reply.startswith(b"HTTP/1.1 " + status) or time.monotonic() > deadline:
            raise Failure(f"Expected {until!r}, but the reply was {reply[:300]!r}")
