"""One held stream's queue."""

from __future__ import annotations

import queue
import socket
import sys
import time

from ..item import Row
from ..rendering import Language
from . import frames

# A queue this long is given no more notifications until its client reads. They wait in the table.
QUEUE_BYTES = 256 * 1024


class Unrendered:
    """Stands in a queue for a frame that the stream has to make, in its reader's language.

    Readers never share a result, as a ``render`` may use anything in its item.
    """

    __slots__ = ("_size", "row")

    def __init__(self, row: Row) -> None:
        self.row = row
        self._size = sum(map(sys.getsizeof, row))

    def __len__(self) -> int:
        return self._size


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
        self._frames: list[bytes | Unrendered] = []
        self._put = self._taken = 0
        # Empty while there is nothing to take. Under gevent it wakes faster than a lock.
        self._signal: queue.SimpleQueue[None] = queue.SimpleQueue()

    @property
    def size(self) -> int:
        return self._put - self._taken

    @property
    def is_up_to_date(self) -> bool:
        """It has been given every item of which the hub has heard, and has room for another."""
        return not (self.opening or self.wants_items or self.size >= QUEUE_BYTES)

    def put(self, frame: bytes | Unrendered) -> None:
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

    def discard(self) -> None:
        self._frames.clear()

    def take(self, language: Language) -> bytes:
        taken = self._frames[:]
        del self._frames[: len(taken)]
        parts = []
        for frame in taken:
            self._taken += len(frame)
            if isinstance(frame, Unrendered):
                frame = frames.notification_in(language, frame.row)
            parts.append(frame)
        return b"".join(parts)
