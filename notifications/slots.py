"""Limits how many requests do something at once, to leave the host's pool to its pages."""

from __future__ import annotations

import queue
import time

from .errors import log

WARN_SECONDS = 60.0


class Slots:
    """A semaphore. Under gevent, the standard one yields to every other greenlet at each use.

    Make it in the process that uses it, after gevent has patched ``queue``.
    """

    def __init__(self, count: int, *, seconds: float, warning: str) -> None:
        """``warning`` is logged, with the ``seconds``, when a wait runs out."""
        self._free: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._seconds = seconds
        self._warning = warning
        self._warn_at = 0.0
        for _ in range(count):
            self.give_back()

    def take(self) -> bool:
        try:
            self._free.get(timeout=self._seconds)
        except queue.Empty:
            if (now := time.monotonic()) >= self._warn_at:
                self._warn_at = now + WARN_SECONDS
                log.warning(self._warning, self._seconds)
            return False
        return True

    def give_back(self) -> None:
        self._free.put(None)
