"""Keeps database drivers from blocking a gevent worker's other requests."""

from __future__ import annotations

import contextvars
import importlib
import importlib.util
import selectors
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import gevent
import gevent.monkey
import gevent.socket

T = TypeVar("T")


def patched() -> bool:
    return bool(gevent.monkey.is_module_patched("socket"))


def system_selector() -> selectors.BaseSelector:
    """Not gevent's, which costs a watcher for each socket. It is only for polling."""
    selector: selectors.BaseSelector = gevent.monkey.get_original("selectors", "DefaultSelector")()
    return selector


def make_drivers_cooperate() -> None:
    """Changes the whole process, so only ``prepare_worker`` calls it."""
    if importlib.util.find_spec("psycopg2"):
        extensions = importlib.import_module("psycopg2.extensions")
        if extensions.get_wait_callback() is None:
            extensions.set_wait_callback(_wait_for_psycopg2)
    # psycopg 3 picks its way to wait when imported, which --preload does before gevent patches.
    if _psycopg_blocks():
        importlib.reload(sys.modules["psycopg.waiting"])


def without_blocking(driver: str, call: Callable[[], T]) -> T:
    """Run ``call`` on a real thread if the driver would otherwise stop every greenlet."""
    if not patched() or not _blocks(driver):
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


def _blocks(driver: str) -> bool:
    if driver == "psycopg2":
        return sys.modules["psycopg2.extensions"].get_wait_callback() is None
    return _psycopg_blocks()


def _psycopg_blocks() -> bool:
    waiting = sys.modules.get("psycopg.waiting")
    return waiting is not None and waiting.wait.__name__ == "wait_c"


def _wait_for_psycopg2(connection: Any) -> None:
    # psycopg2's own wait_select fails on descriptors above 1024.
    extensions = sys.modules["psycopg2.extensions"]
    timeout = None
    if connection.status == extensions.STATUS_SETUP:
        # With any callback set, libpq leaves connect_timeout to it.
        timeout = float(extensions.parse_dsn(connection.dsn).get("connect_timeout", 0)) or None
    try:
        while (state := connection.poll()) != extensions.POLL_OK:
            if state == extensions.POLL_READ:
                gevent.socket.wait_read(connection.fileno(), timeout)
            else:
                gevent.socket.wait_write(connection.fileno(), timeout)
    except TimeoutError:
        raise connection.OperationalError("connection timeout expired") from None
