"""Tells from a request which server runs it."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from ..errors import log
from . import green, gunicorn_requests
from .capacity import Client, Server, streams_among

# What is assumed of a server that starts a thread or a greenlet for each connection.
ASSUMED_CONNECTIONS = 1000
UWSGI_SPARE_GREENLETS = 50

_NEEDS_A_LIMIT = "Clients poll unless NOTIFICATIONS_MAX_STREAMS says how many threads %r can spare."


def is_pretended(environ: Mapping[str, Any]) -> bool:
    """Whether a process of gunicorn or uWSGI has made this request itself, as to warm a cache.

    That process may be a master that has preloaded the application, and is about to fork.
    """
    if os.environ.get("SERVER_SOFTWARE", "").startswith("gunicorn/"):
        # Workers from other projects add no key of gunicorn's, but say that there are several.
        keys = "gunicorn.socket", "gunicorn.sock", "wsgi.multiprocess"
        return not any(environ.get(key) for key in keys)
    return "uwsgi" in sys.modules and "uwsgi.version" not in environ


def find_client(environ: Mapping[str, Any]) -> Client:
    """Call it from the view."""
    if client := gunicorn_requests.find_client(environ):
        return client
    software = environ.get("SERVER_SOFTWARE") or ""
    threaded = bool(environ.get("wsgi.multithread"))
    if "uwsgi.version" in environ:
        return Client(_uwsgi(os.getpid(), threaded), None)
    return Client(_other_server(os.getpid(), software, threaded), environ.get("werkzeug.socket"))


@cache
def _uwsgi(pid: int, threaded: bool) -> Server:
    # Its greenlets, or its threads: how many requests a process can serve at once.
    cores = importlib.import_module("uwsgi").cores
    if green.patched() and not threaded and cores > 1:
        # It copes badly with having no greenlet free, so a small one keeps half for pages.
        streams = min(streams_among(cores), max(cores // 2, cores - UWSGI_SPARE_GREENLETS))
        return Server(streams, streams)
    log.warning(_NEEDS_A_LIMIT, "uWSGI")
    return Server(0, cores - 1 if threaded else 0)


@cache
def _other_server(pid: int, software: str, threaded: bool) -> Server:
    # Flask's test client gives no name.
    if (
        not software
        or (software.startswith("gevent") and green.patched())
        or (software.startswith("Werkzeug") and threaded)
    ):
        return Server(streams_among(ASSUMED_CONNECTIONS), sys.maxsize)
    log.warning(_NEEDS_A_LIMIT, software)
    return Server(0, sys.maxsize if threaded or green.patched() else 0)
