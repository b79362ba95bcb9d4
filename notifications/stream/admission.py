"""Lets new streams use a part of the host's pool, so that a storm can't starve its pages."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..db.database import Database
from ..db.pools import share_of
from ..db.reader import Reader
from ..errors import log, summary_with_fix
from ..item import Row
from ..settings import Settings
from ..slots import Slots
from .opening import Opening, Span, read_openings, read_span

T = TypeVar("T")

# How long a new stream waits for the pool before its client is told to come back.
WAIT_SECONDS = 10.0
BATCH_SIZE = 100
# While streams come in crowds, a read waits a little for enough of them. gunicorn's workers accept
# one connection at a time, so otherwise nearly each would run a query of its own.
LINGER_SECONDS = 0.05
LINGER_STEPS = 5
ENOUGH = 16

_BUSY = (
    "New streams waited %g seconds for a database connection, and their clients will retry. "
    "The database is busy, or a pooled connection has stopped answering."
)


class _Batch:
    def __init__(self) -> None:
        self.cursors: list[tuple[str, int | None]] = []
        self.openings: Sequence[Opening] | None = None
        # Gets an entry for each stream that waits. Under gevent it is far cheaper than an Event.
        self.done: queue.SimpleQueue[None] = queue.SimpleQueue()


class Admission:
    """Streams that arrive while one read is under way share the next."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._lock = threading.Lock()
        self._failing = False
        self._is_crowded = False
        self.reset()

    def reset(self) -> None:
        """Write off the slots in use. One that is stuck on a half-open connection never returns."""
        count = self._settings.max_openings or share_of(self._database.backend.engine)
        self.logins = Slots(count, seconds=WAIT_SECONDS, warning=_BUSY)
        # One more, so that a stream whose login is checked never queues behind the unchecked.
        self._reading = Slots(1, seconds=WAIT_SECONDS, warning=_BUSY)
        self._next: _Batch | None = None

    def read_opening(self, user_id: str, cursor: int | None) -> Opening | None:
        """Read it by a query that starts after this call. None if the database can't answer."""
        with self._lock:
            batch = self._next
            if batch is None or len(batch.cursors) == BATCH_SIZE:
                batch = self._next = _Batch()
            index = len(batch.cursors)
            batch.cursors.append((user_id, cursor))
        if index == 0:
            self._lead(batch)
        else:
            batch.done.get()
        return None if batch.openings is None else batch.openings[index]

    def read_span(self, span: Span) -> list[Row] | None:
        """A later part of a replay. None if the database can't answer now."""
        return self._read(lambda reader: read_span(reader, span))

    def report_success(self) -> None:
        self._failing = False

    def report_failure(self, error: BaseException) -> None:
        """Log once for an outage, not once for each of thousands of clients."""
        if not self._failing:
            self._failing = True
            log.warning(
                "Streams can't open, and their clients will retry: %s", summary_with_fix(error)
            )

    def _lead(self, batch: _Batch) -> None:
        def read(reader: Reader) -> list[Opening]:
            self._close(batch)
            self._is_crowded = len(batch.cursors) > 1
            return read_openings(reader, batch.cursors, self._settings.replay_limit)

        try:
            self._let_others_join(batch)
            batch.openings = self._read(read)
        finally:
            self._close(batch)
            for _ in batch.cursors:
                batch.done.put(None)

    def _let_others_join(self, batch: _Batch) -> None:
        time.sleep(0)  # for the requests that have already arrived
        for _ in range(LINGER_STEPS):
            if self._is_crowded and len(batch.cursors) < ENOUGH:
                time.sleep(LINGER_SECONDS / LINGER_STEPS)

    def _read(self, read: Callable[[Reader], T]) -> T | None:
        slots, result = self._reading, None
        if not slots.take():
            return None
        try:
            with self._database.context(), self._database.home.store().borrow() as reader:
                result = read(reader)
            self.report_success()
        except Exception as error:
            self.report_failure(error)
        finally:
            slots.give_back()
        return result

    def _close(self, batch: _Batch) -> None:
        # A stream that registers later could miss a commit between this read and its queue.
        with self._lock:
            if self._next is batch:
                self._next = None
