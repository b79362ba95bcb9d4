"""A wait callback for psycopg2 that yields to other greenlets, and connects as libpq would.

With any callback set, libpq leaves ``connect_timeout`` to it.
"""

from __future__ import annotations

import ctypes
import re
import socket
import sys
import time
from typing import Any

import gevent
import gevent.socket


def wait(connection: Any) -> None:
    if connection.status != sys.modules["psycopg2.extensions"].STATUS_SETUP:
        _poll(connection, None)
        return
    # As libpq has resolved them, from the environment and a service file too.
    options = connection.info.dsn_parameters
    try:
        _poll(connection, _connect_deadline(connection, options.get("connect_timeout", "0")))
    except TimeoutError:
        if not _has_other_addresses(connection, options):
            raise connection.OperationalError("connection timeout expired") from None
        gevent.get_hub().threadpool.apply(_connect_again, [connection])
        _poll(connection, None)  # finds it connected, or raises libpq's error for each address


def _poll(connection: Any, deadline: float | None) -> None:
    # psycopg2's own wait_select fails on descriptors above 1024.
    extensions = sys.modules["psycopg2.extensions"]
    while (state := connection.poll()) != extensions.POLL_OK:
        timeout = None if deadline is None else max(deadline - time.monotonic(), 0.001)
        if state == extensions.POLL_READ:
            gevent.socket.wait_read(connection.fileno(), timeout)
        else:
            gevent.socket.wait_write(connection.fileno(), timeout)


def _connect_deadline(connection: Any, setting: str) -> float | None:
    if not re.fullmatch(r"\s*[+-]?[0-9]+\s*", setting):
        raise connection.OperationalError(f"connect_timeout must be an integer, not {setting!r}")
    return time.monotonic() + int(setting) if int(setting) > 0 else None


def _has_other_addresses(connection: Any, options: dict[str, str]) -> bool:
    if any("," in options.get(name, "") for name in ("host", "hostaddr")):
        return True
    try:
        return len(gevent.socket.getaddrinfo(connection.info.host, 0, type=socket.SOCK_STREAM)) > 1
    except (OSError, UnicodeError):  # the folder of a socket file
        return False


def _connect_again(connection: Any) -> None:
    """Only libpq's blocking connect gives up on a silent address and goes on to the next.

    This runs on a real thread. The argument keeps the connection alive if its greenlet is killed.
    """
    reset = libpq().PQreset
    reset.restype = None
    reset(ctypes.c_void_p(connection.pgconn_ptr))


def libpq() -> ctypes.CDLL:
    return ctypes.CDLL(sys.modules["psycopg2._psycopg"].__file__)  # which links to it
