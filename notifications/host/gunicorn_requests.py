"""Learns which gunicorn worker serves a request, and how many streams that can hold."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any

from ..errors import log
from . import green
from .capacity import Client, Server, streams_among

HTTP2_POLLS = "gunicorn's own HTTP/2 serves one request at a time, so clients that use it poll."
HTTP2_FIX = "End HTTP/2 at a proxy, and speak HTTP/1.1 to gunicorn."
_UNKNOWN_WORKER = (
    "Can't tell what this gunicorn worker can hold, so clients poll. "
    "Call prepare_worker from gunicorn's post_worker_init hook."
)


# The worker and the request that it is handling. WSGI shows neither.
_handling: ContextVar[tuple[Any, Any] | None] = ContextVar("gunicorn_request", default=None)
# By process, for the one kind of worker that runs no hook for a request.
_prepared: dict[int, Any] = {}


def note_requests(worker: Any) -> None:
    _prepared[os.getpid()] = worker
    hosts_hook = worker.cfg.pre_request

    def pre_request(worker: Any, request: Any) -> None:
        _handling.set((worker, request))
        hosts_hook(worker, request)

    worker.cfg.set("pre_request", pre_request)


def is_draining() -> bool:
    """Whether this process is a prepared worker that has been told to end."""
    worker = _prepared.get(os.getpid())
    return worker is not None and not worker.alive


def find_client(environ: Mapping[str, Any]) -> Client | None:
    """None if gunicorn is not the server."""
    if "gunicorn.sock" in environ:  # -k gevent_pywsgi, in which gevent speaks HTTP
        worker = _prepared.get(os.getpid()) or _search_stack(green.main_frame())[0]
        server = _polls(_UNKNOWN_WORKER) if worker is None else _server(worker)
        return Client(server, environ["gunicorn.sock"], headers=(("Connection", "close"),))
    if "gunicorn.socket" not in environ:
        return None
    if environ["SERVER_PROTOCOL"].startswith("HTTP/2"):
        return Client(_polls(f"{HTTP2_POLLS} {HTTP2_FIX}"), None)  # the socket is the pages' too
    worker, request = _handling.get() or _search_stack(inspect.currentframe())
    if worker is None or not hasattr(request, "should_close"):
        return Client(_polls(_UNKNOWN_WORKER), environ["gunicorn.socket"])
    # Kept alive after its stream, the socket would hold a draining or a full worker.
    request.should_close = lambda: True  # force_close() came only with gunicorn 22
    return Client(_server(worker), environ["gunicorn.socket"])


def _search_stack(frame: FrameType | None) -> tuple[Any, Any]:
    """For a configuration with no ``prepare_worker``: read gunicorn's own variables."""
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("gunicorn.workers."):
            worker = frame.f_locals.get("self")
            if hasattr(worker, "alive"):
                return worker, frame.f_locals.get("req")
        frame = frame.f_back
    return None, None


@cache
def _polls(warning: str) -> Server:
    log.warning(warning)
    return Server(0, 0)


@cache
def _server(worker: Any) -> Server:
    # gunicorn has no hook for draining, and a held stream would wait out graceful_timeout.
    def is_alive() -> bool:
        return bool(worker.alive)

    http2 = "h2" in getattr(worker.cfg, "http_protocols", ())
    workers_per_core = max(1, worker.cfg.workers / (os.cpu_count() or 1))
    if hasattr(worker, "tpool"):
        threads = min(worker.cfg.threads, worker.worker_connections)
        return Server(threads // 2, threads - 1, is_alive, http2, workers_per_core)
    if hasattr(worker, "worker_connections"):
        streams = streams_among(worker.worker_connections)
        return Server(streams, streams, is_alive, http2, workers_per_core)
    log.warning("A sync worker can't hold streams, so clients poll. Run gunicorn -k gevent.")
    return Server(0, 0, is_alive)
