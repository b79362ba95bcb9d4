"""Streams that are opening take turns at the host's pool, so a storm can't starve its pages."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Sequence

from .errors import log
from .store.reads import Opening

# How long an opening waits for its turn before its client is told to come back.
TURN_SECONDS = 10.0
BATCH_SIZE = 100
WARN_SECONDS = 60.0

Request = tuple[str, int | None]  # a user and their cursor


class _Batch:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.openings: Sequence[Opening] | None = None
        self.done = threading.Event()


class Turns:
    """A semaphore. Under gevent, the standard one yields to every other greenlet at each use."""

    def __init__(self, count: int) -> None:
        self._free: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._warn_at = 0.0
        for _ in range(count):
            self.give_back()

    def take(self) -> bool:
        try:
            self._free.get(timeout=TURN_SECONDS)
        except queue.Empty:
            if (now := time.monotonic()) >= self._warn_at:
                self._warn_at = now + WARN_SECONDS
                log.warning(
                    "Streams waited %g seconds for their turn at the database, and their clients "
                    "will retry. It is busy, or a pooled connection has stopped answering.",
                    TURN_SECONDS,
                )
            return False
        return True

    def give_back(self) -> None:
        self._free.put(None)


class Openings:
    """Those that arrive while one read is under way share the next."""

    def __init__(
        self, read: Callable[[Sequence[Request]], Sequence[Opening] | None], turns: int
    ) -> None:
        self.turns = Turns(turns)
        self._read = read
        self._reading = Turns(1)
        self._lock = threading.Lock()
        self._next: _Batch | None = None

    def read(self, user_id: str, cursor: int | None) -> Opening | None:
        """From a query that starts after this call. None if the database can't answer now."""
        with self._lock:
            if self._next is None or len(self._next.requests) == BATCH_SIZE:
                self._next = _Batch()
            batch, index = self._next, len(self._next.requests)
            batch.requests.append((user_id, cursor))
        if index == 0:
            self._lead(batch)
        else:
            batch.done.wait()
        return None if batch.openings is None else batch.openings[index]

    def _lead(self, batch: _Batch) -> None:
        taken = []
        try:
            time.sleep(0)  # let the requests that have already arrived join
            for turns in (self._reading, self.turns):
                if not turns.take():
                    return
                taken.append(turns)
            self._close(batch)
            batch.openings = self._read(batch.requests)
        finally:
            for turns in taken:
                turns.give_back()
            self._close(batch)
            batch.done.set()

    def _close(self, batch: _Batch) -> None:
        # A stream that registers later could miss a commit between this read and its queue.
        with self._lock:
            if self._next is batch:
                self._next = None
