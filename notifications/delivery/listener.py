"""Keeps a process's line to the doorbell open, and says once when it isn't."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable

from ..errors import NotificationsError, log, summary
from ..meter import Meter
from ..store.doorbell import DeafLine, Line, Rings

# A line that has waited this long for the database is taken to be half-open.
ANSWER_SECONDS = 10.0
FIRST_ATTEMPT_SECONDS = 3.0
MAX_BACKOFF_SECONDS = 5.0
MAX_DEAF_BACKOFF_SECONDS = 60.0


class Listener:
    """Each attempt has its own thread, so one that is stuck for good can be left behind."""

    def __init__(
        self,
        new_line: Callable[[], Line],
        on_rings: Callable[[Line, Rings], None],
        on_lost: Callable[[], None],
        meter: Meter,
    ) -> None:
        self.live = False
        self._new_line = new_line
        self._on_rings = on_rings
        self._on_lost = on_lost
        self._meter = meter
        self._lock = threading.Lock()
        self._line: Line | None = None
        self._attempted = threading.Event()
        self._retry_at: float | None = None
        self._backoff = 0.0
        self._reported: set[bool] = set()  # the kinds of failure logged in this outage

    def start(self) -> None:
        self._attempted.clear()
        self._attempt()

    def stop(self) -> None:
        with self._lock:
            line, self._line, self._retry_at, self.live = self._line, None, None, False
        self._attempted.set()
        if self._reported:
            self._meter.listening(True)  # a doorbell that nobody wants is no longer an outage
        if line is not None:
            line.abort()

    def wait_for_first_attempt(self) -> None:
        if not self._attempted.is_set() and not self._attempted.wait(FIRST_ATTEMPT_SECONDS):
            self._attempted.set()

    def wake(self) -> None:
        if line := self._line:
            line.wake()

    def supervise(self, now: float) -> None:
        line = self._line
        if line is None:
            if self._retry_at is not None and now >= self._retry_at:
                self._attempt()
        elif (since := line.waiting_since) is not None and now - since > ANSWER_SECONDS:
            self._failed(line, NotificationsError(f"no answer in {ANSWER_SECONDS:g} seconds"))

    def _attempt(self) -> None:
        self._line = line = self._new_line()
        try:
            threading.Thread(
                target=self._run, args=(line,), name="notifications-listener", daemon=True
            ).start()
        except RuntimeError as error:  # the process is out of threads
            self._failed(line, error)

    def _run(self, line: Line) -> None:
        try:
            line.open()
            with self._lock:
                if self._line is not line:
                    return
                self.live = True
            self._attempted.set()
            self._meter.listening(True)
            if self._reported:
                log.info("The doorbell is back, and streams are live again.")
            self._reported.clear()
            self._backoff = 0
            while True:
                rings = line.wait()
                if self._line is not line:
                    return
                self._on_rings(line, rings)
        except Exception as error:
            self._failed(line, error)
        finally:
            line.close()

    def _failed(self, line: Line, error: Exception) -> None:
        deaf = isinstance(error, DeafLine)
        with self._lock:
            if self._line is not line:
                return
            most = MAX_DEAF_BACKOFF_SECONDS if deaf else MAX_BACKOFF_SECONDS
            self._backoff = min(most, 2 * self._backoff or 0.25)
            self._retry_at = time.monotonic() + self._backoff * random.uniform(0.75, 1)
            was_live, self._line, self.live = self.live, None, False
        line.abort()
        self._attempted.set()
        self._meter.listening(False)
        if deaf not in self._reported:
            self._reported.add(deaf)
            log.warning(
                "The doorbell is down: %s. Clients poll, and lose nothing, until it is back.",
                summary(error).rstrip("."),
            )
        if was_live:
            self._on_lost()
