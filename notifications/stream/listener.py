"""Keeps a process's feed of commits open, and says once when it isn't."""

from __future__ import annotations

import math
import random
import threading
import time
from collections.abc import Callable

from ..db.feed import Feed, NothingHeard
from ..db.wakeups import Wakeups
from ..errors import NotificationsError, log, summary
from ..host import threads
from ..host.database import Context
from ..meter import Meter

# A feed that has waited this long for the database is taken to be half-open.
ANSWER_SECONDS = 10.0
FIRST_ATTEMPT_SECONDS = 3.0
MAX_BACKOFF_SECONDS = 5.0
MAX_DEAF_BACKOFF_SECONDS = 60.0


class Listener:
    """Each attempt has its own thread, so one that is stuck for good can be left behind."""

    def __init__(
        self,
        new_feed: Callable[[], Feed],
        context: Context,
        on_wakeups: Callable[[Feed, Wakeups], float],
        on_lost: Callable[[bool], None],
        meter: Meter,
    ) -> None:
        """``on_wakeups`` returns the seconds after which it wants a call, even with none."""
        self.is_live = False
        self._new_feed = new_feed
        self._context = context
        self._on_wakeups = on_wakeups
        self._on_lost = on_lost
        self._meter = meter
        self._lock = threading.Lock()
        self._feed: Feed | None = None
        self._attempted = threading.Event()
        self._retry_at: float | None = None
        self._backoff = 0.0
        self._reported: set[bool] = set()  # the kinds of failure logged in this outage

    def start(self) -> None:
        self._attempted.clear()
        self._attempt()

    def stop(self) -> None:
        with self._lock:
            feed, self._feed, self._retry_at, self.is_live = self._feed, None, None, False
        self._attempted.set()
        if self._reported:
            self._meter.listening(True)  # a listener that nobody wants is no longer an outage
        if feed is not None:
            feed.abort()

    def wait_for_first_attempt(self) -> None:
        if not self._attempted.is_set() and not self._attempted.wait(FIRST_ATTEMPT_SECONDS):
            self._attempted.set()

    def wake(self) -> None:
        if feed := self._feed:
            feed.wake()

    def supervise(self, now: float) -> None:
        feed = self._feed
        if feed is None:
            if self._retry_at is not None and now >= self._retry_at:
                self._attempt()
        elif (since := feed.waiting_since) is not None and now - since > ANSWER_SECONDS:
            silence = NotificationsError(f"no answer in {ANSWER_SECONDS:g} seconds")
            self._failed(feed, silence, is_disconnect=True)

    def _attempt(self) -> None:
        self._feed = feed = self._new_feed()
        try:
            threads.start("listener", self._run, feed)
        except RuntimeError as error:  # the process is out of threads
            self._failed(feed, error)

    def _run(self, feed: Feed) -> None:
        with self._context():
            self._listen(feed)

    def _listen(self, feed: Feed) -> None:
        try:
            feed.open()
            with self._lock:
                if self._feed is not feed:
                    return
                self.is_live = True
            self._attempted.set()
            self._meter.listening(True)
            if self._reported:
                log.info("The database listener is back, and streams are live again.")
            self._reported.clear()
            self._backoff = 0
            seconds = math.inf
            while True:
                wakeups = feed.wait(seconds)
                if self._feed is not feed:
                    return
                seconds = self._on_wakeups(feed, wakeups)
        except Exception as error:
            self._failed(feed, error, is_disconnect=feed.is_disconnect(error))
        finally:
            feed.close()

    def _failed(self, feed: Feed, error: Exception, *, is_disconnect: bool = False) -> None:
        deaf = isinstance(error, NothingHeard)
        with self._lock:
            if self._feed is not feed:
                return
            most = MAX_DEAF_BACKOFF_SECONDS if deaf else MAX_BACKOFF_SECONDS
            self._backoff = min(most, 2 * self._backoff or 0.25)
            self._retry_at = time.monotonic() + self._backoff * random.uniform(0.75, 1)
            was_live, self._feed, self.is_live = self.is_live, None, False
        feed.abort()
        self._attempted.set()
        self._meter.listening(False)
        if deaf not in self._reported:
            self._reported.add(deaf)
            log.warning(
                "Lost the database listener: %s. Clients are polling until it is back.",
                summary(error).rstrip("."),
            )
        if was_live:
            with self._context():
                self._on_lost(is_disconnect)
