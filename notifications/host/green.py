"""Keeps database drivers from blocking a gevent worker's other requests."""

from __future__ import annotations

import contextvars
import importlib
import importlib.util
import selectors
import sys
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

import gevent
import gevent.monkey

from . import psycopg2_copy, psycopg2_wait

T = TypeVar("T")


def patched() -> bool:
    return bool(gevent.monkey.is_module_patched("socket"))


def main_frame() -> FrameType | None:
    """Where the main greenlet is waiting."""
    frame: FrameType | None = gevent.get_hub().parent.gr_frame
    return frame


def system_selector() -> selectors.BaseSelector:
    """Not gevent's, which costs a watcher for each socket. It is only for polling."""
    selector: selectors.BaseSelector = gevent.monkey.get_original("selectors", "DefaultSelector")()
    return selector


def make_drivers_cooperate() -> None:
    """Changes the whole process, so only ``prepare_worker`` calls it."""
    if importlib.util.find_spec("psycopg2"):
        extensions = importlib.import_module("psycopg2.extensions")
        if extensions.get_wait_callback() is None:
            extensions.set_wait_callback(psycopg2_wait.wait)
            psycopg2_copy.keep_working()
    # psycopg 3 picks its way to wait when imported, which --preload does before gevent patches.
    if _psycopg_blocks():
        importlib.reload(sys.modules["psycopg.waiting"])


def without_blocking(driver: str, call: Callable[[], T]) -> T:
    """Run ``call`` on a real thread if the driver would otherwise stop every greenlet."""
    if not patched() or not blocks(driver):
        return call()

    def outcome() -> T | Exception:
        try:
            return call()
        except Exception as error:  # the thread pool would print it
            return error

    # With the caller's context, as the host's connection listeners may use current_app.
    result: T | Exception = gevent.get_hub().threadpool.apply(
        contextvars.copy_context().run, [outcome]
    )
    if isinstance(result, Exception):
        raise result
    return result


def blocks(driver: str) -> bool:
    """Whether its queries stop every greenlet, as the process is set up now."""
    if driver == "psycopg2":
        return sys.modules["psycopg2.extensions"].get_wait_callback() is None
    return _psycopg_blocks() if driver == "psycopg" else driver == "mysqldb"


def _psycopg_blocks() -> bool:
    waiting = sys.modules.get("psycopg.waiting")
    return waiting is not None and waiting.wait.__name__ == "wait_c"
