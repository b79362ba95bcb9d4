"""Thousands of streams on one epoll. Like browsers, they honour `retry` and resume by id."""

import heapq
import re
import select
import socket
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .client import Target, get_request
from .processes import PATIENCE, Failure

# First openings in flight: enough to keep a server busy, too few to overflow its backlog.
WINDOW = 64
# One source address has only about 28,000 ports, and a closed connection keeps its port a while.
SOURCES = [f"127.0.0.{n}" for n in range(2, 18)]
IP_BIND_ADDRESS_NO_PORT = 24
# A reply that a server does not hold looks like an opening until its close arrives.
SETTLE_SECONDS = 0.3
# Between reads of a broadcast. On loopback the sender pays for waking a reader at every frame.
NAP_SECONDS = 0.001

_FIELDS = re.compile(rb"\nid: (.+)|\nretry: (\d+)|mark-(\d+)")


@dataclass(slots=True)
class Stream:
    user: int
    connection: socket.socket | None = None
    answered: bool = False
    opened_at: float = 0.0  # 0 while it is not subscribed
    unparsed: bytes = b""
    cursor: bytes = b""
    retry: float = 3.0
    mark: int = 0
    received: int = 0


class Crowd:
    """One stream for each user. Nothing is read outside `pump`."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.streams: dict[int, Stream] = {}
        self.held = 0
        self.drops = 0
        self.lags: list[float] = []  # of every notification, in seconds since its mark was made
        self.last_frame_at = 0.0
        self._epoll = select.epoll()
        self._by_descriptor: dict[int, Stream] = {}
        self._retries: list[tuple[float, int]] = []  # a heap

    def close(self) -> None:
        for stream in self._by_descriptor.values():
            assert stream.connection
            stream.connection.close()
        self._epoll.close()

    def open(self, users: Iterable[int]) -> None:
        """Return once each has connected. `settle` waits until all are held."""
        for user in users:
            self.pump(lambda: len(self._by_descriptor) - self.held < WINDOW, "an opening")
            self.streams[user] = Stream(user)
            self._connect(self.streams[user])

    def settle(self, since: float = 0.0) -> float:
        """Wait until all streams are held, and opened after `since`. Returns when the last did."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            self.pump(lambda: self.held == len(self.streams), "all streams to be held", PATIENCE)
            drops = self.drops
            self.idle(SETTLE_SECONDS)
            opened = [stream.opened_at for stream in self.streams.values()]
            if self.drops == drops and min(opened) > since:
                return max(opened)
        raise Failure(f"The streams did not settle: {self.held:,} of {len(self.streams):,} held")

    def expect(self, mark: int, user: int | None = None) -> float:
        """Wait until one user, or every user, has this notification. Returns when it came."""
        waiting = list(self.streams.values()) if user is None else [self.streams[user]]

        def arrived() -> bool:
            while waiting and waiting[-1].mark == mark:
                waiting.pop()
            if waiting and user is None:
                time.sleep(NAP_SECONDS)
            return not waiting

        self.pump(arrived, "a notification")
        return self.last_frame_at

    def verify(self, sent: Callable[[int], int]) -> None:
        """Each stream has had as many notifications as its user was sent."""
        for user, stream in self.streams.items():
            if stream.received != sent(user):
                raise Failure(f"User {user} was sent {sent(user)} and got {stream.received}")

    def reconnect(self, stream: Stream) -> None:
        """Leave and come straight back, as a page load does."""
        self._disconnect(stream)
        self._connect(stream)

    def idle(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._step(left)

    def pump(self, done: Callable[[], bool], what: str, patience: float = 60) -> None:
        deadline = time.monotonic() + patience
        while not done():
            if time.monotonic() > deadline:
                held = f"{self.held:,} of {len(self.streams):,} streams held"
                raise Failure(f"Gave up waiting for {what}, with {held}")
            self._step(0.05)

    def _step(self, timeout: float) -> None:
        while self._retries and self._retries[0][0] <= time.monotonic():
            self._connect(self.streams[heapq.heappop(self._retries)[1]])
        if self._retries:
            timeout = max(0, min(timeout, self._retries[0][0] - time.monotonic()))
        for descriptor, events in self._epoll.poll(timeout, 1024):
            stream = self._by_descriptor[descriptor]
            try:
                if events & select.EPOLLOUT:
                    self._request(stream)
                else:
                    self._receive(stream)
            except (ConnectionError, TimeoutError):
                self._disconnect(stream)
                self.drops += 1
                heapq.heappush(self._retries, (time.monotonic() + stream.retry, stream.user))

    def _connect(self, stream: Stream) -> None:
        connection = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        connection.setsockopt(socket.IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1)
        connection.bind((SOURCES[stream.user % len(SOURCES)], 0))
        connection.connect_ex(("127.0.0.1", self.target.port))
        stream.connection = connection
        self._by_descriptor[connection.fileno()] = stream
        self._epoll.register(connection, select.EPOLLOUT)

    def _request(self, stream: Stream) -> None:
        assert stream.connection
        stream.connection.sendall(get_request(self.target.path(stream.user), stream.cursor))
        self._epoll.modify(stream.connection, select.EPOLLIN)

    def _receive(self, stream: Stream) -> None:
        assert stream.connection
        data = stream.connection.recv(65536)
        if not data or not (stream.answered or data.startswith(b"HTTP/1.1 200")):
            raise ConnectionError
        stream.answered = True
        now = time.monotonic()
        # Chunk headers need no decoding: every server here puts them between frames.
        frames, _, stream.unparsed = (stream.unparsed + data).rpartition(b"\n\n")
        if not stream.opened_at and self.target.greeting in frames + b"\n":
            stream.opened_at = now
            self.held += 1
        for cursor, retry, mark in _FIELDS.findall(b"\n" + frames):
            if cursor:
                stream.cursor = cursor
            elif retry:
                stream.retry = int(retry) / 1000
            else:
                stream.mark = int(mark)
                stream.received += 1
                self.lags.append(now - stream.mark / 1e9)
                self.last_frame_at = now
        if stream.unparsed.endswith(b"\r\n0\r\n\r\n"):
            raise ConnectionError  # the last chunk

    def _disconnect(self, stream: Stream) -> None:
        assert stream.connection
        del self._by_descriptor[stream.connection.fileno()]
        self._epoll.unregister(stream.connection)
        stream.connection.close()
        self.held -= bool(stream.opened_at)
        stream.connection, stream.answered, stream.opened_at, stream.unparsed = None, False, 0, b""
