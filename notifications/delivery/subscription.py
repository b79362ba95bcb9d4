"""One held stream's queue."""

from __future__ import annotations

import queue
import socket
import time

# A queue this long is given no more notifications until its client reads. They wait in the table.
QUEUE_BYTES = 256 * 1024


class Subscription:
    """The hub, under its lock, puts frames in. The stream takes them out, with no lock."""

    __slots__ = (
        "_frames",
        "_put",
        "_signal",
        "_taken",
        "cursor",
        "deadline",
        "ended",
        "opening",
        "paused",
        "quiet_since",
        "socket",
        "user_id",
        "wants_count",
        "wants_items",
        "writing",
    )

    def __init__(
        self, user_id: str, client: socket.socket | None, now: float, deadline: float
    ) -> None:
        self.user_id = user_id
        self.socket = client
        self.deadline = deadline
        self.opening = True  # the replay query has not yet set the cursor
        self.cursor = 0  # the newest id sent or queued
        self.wants_items = False
        self.wants_count = False
        self.paused = False
        self.ended = False
        self.writing = False
        self.quiet_since = now  # when the last write began
        self._frames: list[bytes] = []
        self._put = self._taken = 0
        # Empty while there is nothing to take. Under gevent it wakes faster than a lock.
        self._signal: queue.SimpleQueue[None] = queue.SimpleQueue()

    @property
    def size(self) -> int:
        return self._put - self._taken

    def put(self, frame: bytes) -> None:
        self._put += len(frame)
        self._frames.append(frame)
        self.wake()

    def start_writing(self) -> None:
        self.quiet_since = time.monotonic()
        self.writing = True

    def wake(self) -> None:
        if self._signal.empty():
            self._signal.put(None)

    def wait(self) -> None:
        self._signal.get()

    def take(self) -> bytes:
        count = len(self._frames)
        chunk = b"".join(self._frames[:count])
        del self._frames[:count]
        self._taken += len(chunk)
        return chunk
