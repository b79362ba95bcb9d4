"""Keeps the host's COPY and large objects working, which psycopg2 refuses under a wait callback.

It looks for a callback only as such a call begins. So ours is taken away for that moment, and the
call then waits as it would have without us.
"""

from __future__ import annotations

import ctypes
import gc
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import gevent

from .psycopg2_wait import libpq, wait


@cache
def keep_working() -> None:
    extensions = sys.modules["psycopg2.extensions"]
    for name in ("copy_expert", "copy_from", "copy_to"):
        _wrap(extensions.cursor, name, lambda cursor: cursor.connection)
    _wrap(extensions.connection, "lobject", lambda connection: connection)


def _wrap(owner: type, name: str, connection_of: Callable[[Any], Any]) -> None:
    extensions, method = sys.modules["psycopg2.extensions"], getattr(owner, name)

    def put_back() -> None:
        extensions.set_wait_callback(wait)

    @wraps(method)
    def without_our_callback(self: Any, *args: Any, **kwargs: Any) -> Any:
        connection = connection_of(self)
        if extensions.get_wait_callback() is not wait or connection.closed or connection.async_:
            return method(self, *args, **kwargs)
        # Otherwise libpq would gather all of a COPY in memory, and fail a large object's write.
        libpq().PQsetnonblocking(ctypes.c_void_p(connection.pgconn_ptr), 0)
        # Reading the file may let other greenlets run, and their queries have to yield.
        gevent.get_hub().loop.run_callback(put_back)
        extensions.set_wait_callback(None)
        try:
            return method(self, *args, **kwargs)
        finally:
            put_back()

    # A subclass would miss the connections that exist, and the host's own cursor classes. These
    # classes are written in C and refuse setattr, so their own dictionary is changed.
    [attributes] = gc.get_referents(vars(owner))
    attributes[name] = without_our_callback
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
