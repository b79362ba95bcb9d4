"""Runs one chore over and over, on a thread of its own or on the caller's."""

from __future__ import annotations

import random
import threading
from typing import Protocol

from ..errors import log, summary
from ..host.database import Context
from ..meter import Meter

RETRY_SECONDS = 5.0


class Chore(Protocol):
    name: str

    def run_once(self) -> float:
        """Do a little, and return how many seconds to wait. It is 0 while there is more to do."""


class Runner:
    """Make it in the process that runs it, after gevent has patched ``threading``."""

    def __init__(self, chore: Chore, context: Context, meter: Meter) -> None:
        self._chore = chore
        self._context = context
        self._meter = meter
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """It may be called for every request."""
        if self._thread is not None:
            return
        with self._lock:
            if self._thread is None:
                # A daemon: each step is one commit, so the process may end at any moment.
                thread = threading.Thread(
                    target=self.run, name=f"notifications-{self._chore.name}", daemon=True
                )
                try:
                    thread.start()
                except RuntimeError as error:  # out of threads, which is no reason to fail a page
                    log.warning("Could not start to run the %s: %s", self._chore.name, error)
                    return
                self._thread = thread

    def stop(self) -> None:
        self._stopped.set()

    def run(self) -> None:
        """Until ``stop``. No error ends it."""
        is_failing, seconds = False, 0.0
        while not self._stopped.wait(seconds):
            try:
                with self._context():
                    seconds = self._chore.run_once()
            except Exception as error:
                self._meter.background_failed()
                if not is_failing:
                    log.warning(
                        "Can't run the %s, and will go on trying: %s. "
                        "If this lasts, run 'flask notifications doctor'.",
                        self._chore.name,
                        summary(error).rstrip("."),
                    )
                is_failing, seconds = True, RETRY_SECONDS * random.uniform(1, 1.2)
            else:
                if is_failing:
                    log.info("The %s is running again.", self._chore.name)
                is_failing = False
