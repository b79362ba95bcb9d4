"""Tells from a request which server runs it."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from ..errors import log
from . import green, gunicorn
from .capacity import Client, Server, streams_among

# What is assumed of a server that starts a thread or a greenlet for each connection.
ASSUMED_CONNECTIONS = 1000


def find_client(environ: Mapping[str, Any]) -> Client:
    """Call it from the view."""
    if client := gunicorn.find_client(environ):
        return client
    software = environ.get("SERVER_SOFTWARE") or ("uWSGI" if "uwsgi.version" in environ else "")
    server = _other_server(os.getpid(), software, bool(environ.get("wsgi.multithread")))
    return Client(server, environ.get("werkzeug.socket"))


@cache
def _other_server(pid: int, software: str, threaded: bool) -> Server:
    # Flask's test client gives no name.
    if not software or green.patched() or (threaded and software.startswith("Werkzeug")):
        return Server(streams_among(ASSUMED_CONNECTIONS), sys.maxsize)
    log.warning(
        "Clients poll unless NOTIFICATIONS_MAX_STREAMS says how many threads %r can spare.",
        software,
    )
    return Server(0, sys.maxsize if threaded else 0)
