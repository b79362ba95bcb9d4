"""Waits for SQLite's locks with ``time.sleep``. Its own wait stops every greenlet."""

from __future__ import annotations

import random
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy.exc import OperationalError

T = TypeVar("T")

LOCK_WAIT_SECONDS = 30


def patiently(driver: Any, attempt: Callable[[], T]) -> T:
    started = time.monotonic()
    while True:
        with no_busy_wait(driver) as host_seconds:
            try:
                return attempt()
            except (sqlite3.OperationalError, OperationalError) as error:
                waited = time.monotonic() - started
                if (
                    not is_locked(error)
                    or _is_stale(error)
                    or waited > max(host_seconds, LOCK_WAIT_SECONDS)
                ):
                    raise
        time.sleep(random.uniform(0.5, 1) * min(0.002 + waited, 0.03))


@contextmanager
def no_busy_wait(driver: Any) -> Iterator[float]:
    """Yields the host's own timeout, in seconds."""
    [(milliseconds,)] = driver.execute("PRAGMA busy_timeout").fetchall()
    driver.execute("PRAGMA busy_timeout = 0").fetchall()
    try:
        yield milliseconds / 1000
    finally:
        driver.execute(f"PRAGMA busy_timeout = {milliseconds}").fetchall()


def is_locked(error: Exception) -> bool:
    return str(getattr(error, "orig", error)) == "database is locked"


def _is_stale(error: Exception) -> bool:
    """No wait helps a transaction that read before another's commit. Python 3.10 can't tell."""
    return getattr(getattr(error, "orig", error), "sqlite_errorname", "") == "SQLITE_BUSY_SNAPSHOT"
