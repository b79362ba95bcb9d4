"""The server around a stream: how many it can hold, and whether it is shutting down."""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from types import FrameType
from typing import Any

from .. import green
from ..errors import log

# Kept for logs, database connections, templates and the host's own files.
SPARE_DESCRIPTORS = 128
# What is assumed of a server that starts a thread or a greenlet for each connection.
ASSUMED_CONNECTIONS = 1000


def prepare_worker(worker: Any, *, cooperative: bool = True) -> None:
    """Ready a gunicorn worker for many streams. Call it from the ``post_worker_init`` hook.

    It raises the descriptor limit, and drops database connections inherited under ``--preload``.
    On a gevent worker it also makes PostgreSQL queries yield to other requests. psycopg2 can't
    run ``COPY`` in that mode: pass ``cooperative=False`` if your web workers need it.
    """
    if worker.cfg.preload_app:
        _dispose_engines(worker.wsgi)
    if not hasattr(worker, "worker_connections"):
        return
    import resource  # not on Windows, and neither is gunicorn

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = worker.worker_connections + SPARE_DESCRIPTORS
    if soft != resource.RLIM_INFINITY and soft < wanted:
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
        except (OSError, ValueError):  # macOS has a lower ceiling than it reports
            limit = soft
        if limit < wanted:
            # Past the limit accept() fails in a loop. Below it, connections wait their turn.
            worker.worker_connections = _within_descriptors(worker.worker_connections)
            worker.log.info(
                "The descriptor limit of %d allows this worker %d connections. "
                "Raise it with LimitNOFILE or ulimit -n.",
                limit,
                worker.worker_connections,
            )
    if cooperative and green.patched():
        green.make_drivers_cooperate()


def _dispose_engines(app: Any) -> None:
    if "sqlalchemy" in getattr(app, "extensions", ()):
        with app.app_context():
            for engine in app.extensions["sqlalchemy"].engines.values():
                if engine.url.database not in (None, "", ":memory:") or engine.name != "sqlite":
                    engine.dispose(close=False)


@dataclass(frozen=True, eq=False)
class Server:
    """Shared by every application in the process, as its capacity is."""

    default_streams: int
    most_streams: int
    gunicorn_worker: Any = None
    held: set[object] = field(default_factory=set)

    @property
    def alive(self) -> bool:
        # gunicorn has no hook for draining, and a held stream would wait out graceful_timeout.
        return self.gunicorn_worker is None or bool(self.gunicorn_worker.alive)

    def stream_limit(self, setting: int | None) -> int:
        return self.default_streams if setting is None else min(setting, self.most_streams)


@dataclass(frozen=True, slots=True)
class Client:
    server: Server
    socket: socket.socket | None


def find_client(environ: Mapping[str, Any]) -> Client:
    """Call it from the view, while the server's own frames are on the stack."""
    if "gunicorn.socket" in environ and (handler := _gunicorn_handler()):
        # Kept alive after its stream, the socket would hold a draining or a full worker.
        handler["resp"].force_close()
        return Client(_gunicorn_server(handler["self"]), environ["gunicorn.socket"])
    software = environ.get("SERVER_SOFTWARE") or ("uWSGI" if "uwsgi.version" in environ else "")
    server = _other_server(os.getpid(), software, bool(environ.get("wsgi.multithread")))
    return Client(server, environ.get("werkzeug.socket"))


def _gunicorn_handler() -> Mapping[str, Any] | None:
    """The variables of gunicorn's ``handle_request``.

    WSGI shows neither the worker nor the response, and finding them here keeps streams safe
    under any gunicorn configuration, with or without ``prepare_worker``.
    """
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "handle_request" and frame.f_globals["__name__"].startswith(
            "gunicorn."
        ):
            return frame.f_locals
        frame = frame.f_back
    return None


@cache
def _gunicorn_server(worker: Any) -> Server:
    if hasattr(worker, "tpool"):
        threads = min(worker.cfg.threads, worker.worker_connections)
        return Server(threads // 2, threads - 1, worker)
    if hasattr(worker, "worker_connections"):
        streams = _most_of(worker.worker_connections)
        return Server(streams, streams, worker)
    log.warning("A sync worker can't hold streams, so clients poll. Run gunicorn -k gevent.")
    return Server(0, 0, worker)


@cache
def _other_server(pid: int, software: str, threaded: bool) -> Server:
    # Flask's test client gives no name.
    if not software or green.patched() or (threaded and software.startswith("Werkzeug")):
        return Server(_most_of(ASSUMED_CONNECTIONS), sys.maxsize)
    log.warning(
        "Clients poll unless NOTIFICATIONS_MAX_STREAMS says how many threads %r can spare.",
        software,
    )
    return Server(0, sys.maxsize if threaded else 0)


def _most_of(connections: int) -> int:
    """Leave room for pages: past its connections, a worker answers nothing."""
    usable = _within_descriptors(connections)
    return usable - max(usable // 10, min(20, usable // 4), 1)


def _within_descriptors(connections: int) -> int:
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return (
        connections if limit < 0 else min(connections, max(limit - SPARE_DESCRIPTORS, limit // 2))
    )
