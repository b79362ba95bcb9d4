"""Lets new streams use a part of the host's pool, so that a storm can't starve its pages."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence

from ..errors import log, summary
from ..host.database import Context
from ..settings import Settings
from ..slots import Slots
from ..store.base import Store
from ..store.reads import Opening

# How long a new stream waits for the pool before its client is told to come back.
WAIT_SECONDS = 10.0
BATCH_SIZE = 100

_BUSY = (
    "New streams waited %g seconds for a database connection, and their clients will retry. "
    "The database is busy, or a pooled connection has stopped answering."
)


class _Batch:
    def __init__(self) -> None:
        self.cursors: list[tuple[str, int | None]] = []
        self.openings: Sequence[Opening] | None = None
        self.done = threading.Event()


class Admission:
    """Streams that arrive while one read is under way share the next."""

    def __init__(self, store: Store, context: Context, settings: Settings) -> None:
        self._store = store
        self._context = context
        self._settings = settings
        self._lock = threading.Lock()
        self._failing = False
        self.reset()

    def reset(self) -> None:
        """Write off the slots in use. One that is stuck on a half-open connection never returns."""
        count = self._settings.max_openings or self._store.pool_share
        self.logins = Slots(count, seconds=WAIT_SECONDS, warning=_BUSY)
        self._reading = Slots(1, seconds=WAIT_SECONDS, warning=_BUSY)
        self._next: _Batch | None = None

    def read_opening(self, user_id: str, cursor: int | None) -> Opening | None:
        """From a query that starts after this call. None if the database can't answer now."""
        with self._lock:
            if self._next is None or len(self._next.cursors) == BATCH_SIZE:
                self._next = _Batch()
            batch, index = self._next, len(self._next.cursors)
            batch.cursors.append((user_id, cursor))
        if index == 0:
            self._lead(batch)
        else:
            batch.done.wait()
        return None if batch.openings is None else batch.openings[index]

    def report_failure(self, error: BaseException) -> None:
        """Log once for an outage, not once for each of thousands of clients."""
        if not self._failing:
            self._failing = True
            log.warning(
                "Streams can't open, and their clients will retry: %s. "
                "If this lasts, run 'flask notifications doctor'.",
                summary(error).rstrip("."),
            )

    def _lead(self, batch: _Batch) -> None:
        taken = []
        try:
            time.sleep(0)  # let the requests that have already arrived join
            for slots in (self._reading, self.logins):
                if not slots.take():
                    return
                taken.append(slots)
            self._close(batch)
            with self._context(), self._store.borrow() as reader:
                batch.openings = reader.openings(batch.cursors, self._settings.replay_limit)
            self._failing = False
        except Exception as error:
            self.report_failure(error)
        finally:
            for slots in taken:
                slots.give_back()
            self._close(batch)
            batch.done.set()

    def _close(self, batch: _Batch) -> None:
        # A stream that registers later could miss a commit between this read and its queue.
        with self._lock:
            if self._next is batch:
                self._next = None
