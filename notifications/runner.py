"""Runs one chore over and over, on a thread of its own or on the caller's."""

from __future__ import annotations

import atexit
import os
import random
import threading
from typing import Protocol

from .errors import log, summary, summary_with_fix
from .host import threads
from .host.database import Context
from .host.gunicorn_requests import is_draining
from .meter import Meter

RETRY_SECONDS = 5.0
STOP_SECONDS = 25.0  # within the 30 that gunicorn allows


class Chore(Protocol):
    name: str

    def run_once(self) -> float:
        """Do a little, and return how many seconds to wait. It is 0 while there is more to do."""

    def finish(self) -> None:
        """Begin nothing more, and record what is under way."""


class Runner:
    """Make it in the process that runs it, after gevent has patched ``threading``."""

    def __init__(self, chore: Chore, context: Context, meter: Meter) -> None:
        self._chore = chore
        self._context = context
        self._meter = meter
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._pid = os.getpid()

    def start(self) -> None:
        """It may be called for every request."""
        if self._thread is not None:
            return
        with self._lock:
            if self._thread is None:
                try:
                    self._thread = threads.start(self._chore.name, self.run)
                except RuntimeError as error:  # out of threads, which is no reason to fail a page
                    log.warning("Could not start to run the %s: %s", self._chore.name, error)
                else:
                    atexit.register(self.stop)

    def stop(self) -> None:
        """It waits for the chore to finish, so that what was sent is not sent again."""
        if os.getpid() != self._pid:  # a forked child has inherited the call at exit
            return
        atexit.unregister(self.stop)
        self._stopped.set()
        if self._thread is not None:
            self._thread.join(STOP_SECONDS)

    def run(self) -> None:
        """Repeat the chore until ``stop``, or until gunicorn ends this worker. No error ends it."""
        self._repeat()
        try:
            with self._context():
                self._chore.finish()
        except Exception as error:
            log.warning("Could not finish the %s: %s", self._chore.name, summary(error))

    def _repeat(self) -> None:
        is_failing, seconds = False, 0.0
        # A worker that waits for a slow request may be killed, and never reach its exit.
        while not (self._stopped.wait(seconds) or is_draining()):
            try:
                with self._context():
                    seconds = self._chore.run_once()
            except Exception as error:
                self._meter.background_failed()
                if not is_failing:
                    log.warning(
                        "Can't run the %s, and will go on trying: %s",
                        self._chore.name,
                        summary_with_fix(error),
                    )
                is_failing, seconds = True, RETRY_SECONDS * random.uniform(1, 1.2)
            else:
                if is_failing:
                    log.info("The %s is running again.", self._chore.name)
                is_failing = False
