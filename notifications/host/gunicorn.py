"""gunicorn's workers: readying one, and learning what it can hold."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any

from flask import Flask

from ..errors import log
from . import green
from .capacity import SPARE_DESCRIPTORS, Client, Server, streams_among, within_descriptors
from .database import drop_inherited_connections

# The worker and the request that it is handling. WSGI shows neither.
_handling: ContextVar[tuple[Any, Any] | None] = ContextVar("gunicorn_request", default=None)


def prepare_worker(worker: Any, *, cooperative: bool = True) -> None:
    """Ready a gunicorn worker for many streams. Call it from the ``post_worker_init`` hook.

    It raises the descriptor limit, and drops database connections inherited under ``--preload``.

    :param worker: the hook's argument.
    :param cooperative: on a gevent worker, make PostgreSQL queries yield to other requests.
        psycopg2 can't run ``COPY`` in that mode: pass False if your web workers need it.
    """
    _note_requests(worker)
    if worker.cfg.preload_app and isinstance(worker.wsgi, Flask):
        drop_inherited_connections(worker.wsgi)
    if hasattr(worker, "worker_connections"):
        _raise_descriptor_limit(worker)
        if cooperative and green.patched():
            green.make_drivers_cooperate()


def _note_requests(worker: Any) -> None:
    hosts_hook = worker.cfg.pre_request

    def pre_request(worker: Any, request: Any) -> None:
        _handling.set((worker, request))
        hosts_hook(worker, request)

    worker.cfg.set("pre_request", pre_request)


def _raise_descriptor_limit(worker: Any) -> None:
    import resource  # not on Windows, and neither is gunicorn

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = worker.worker_connections + SPARE_DESCRIPTORS
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return
    limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    except (OSError, ValueError):  # macOS has a lower ceiling than it reports
        limit = soft
    if limit < wanted:
        # Past the limit accept() fails in a loop. Below it, connections wait to be accepted.
        worker.worker_connections = within_descriptors(worker.worker_connections)
        worker.log.info(
            "The descriptor limit of %d allows this worker %d connections. "
            "Raise it with LimitNOFILE or ulimit -n.",
            limit,
            worker.worker_connections,
        )


def find_client(environ: Mapping[str, Any]) -> Client | None:
    """None if gunicorn is not the server."""
    if "gunicorn.socket" not in environ:
        return None
    worker, request = _handling.get() or _search_stack()
    if worker is None:
        return Client(_unknown_worker(), environ["gunicorn.socket"])
    # Kept alive after its stream, the socket would hold a draining or a full worker.
    request.force_close()
    return Client(_server(worker), environ["gunicorn.socket"])


def _search_stack() -> tuple[Any, Any]:
    """For a configuration with no ``prepare_worker``: read gunicorn's own variables."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("gunicorn.workers."):
            worker, request = frame.f_locals.get("self"), frame.f_locals.get("req")
            if hasattr(worker, "alive") and hasattr(request, "force_close"):
                return worker, request
        frame = frame.f_back
    return None, None


@cache
def _unknown_worker() -> Server:
    log.warning(
        "Can't tell what this gunicorn worker can hold, so clients poll. "
        "Call prepare_worker from gunicorn's post_worker_init hook."
    )
    return Server(0, 0)


@cache
def _server(worker: Any) -> Server:
    # gunicorn has no hook for draining, and a held stream would wait out graceful_timeout.
    def is_alive() -> bool:
        return bool(worker.alive)

    if hasattr(worker, "tpool"):
        threads = min(worker.cfg.threads, worker.worker_connections)
        return Server(threads // 2, threads - 1, is_alive)
    if hasattr(worker, "worker_connections"):
        streams = streams_among(worker.worker_connections)
        return Server(streams, streams, is_alive)
    log.warning("A sync worker can't hold streams, so clients poll. Run gunicorn -k gevent.")
    return Server(0, 0, is_alive)
