"""gunicorn's workers: readying one, and learning what it can hold."""

from __future__ import annotations

import inspect
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from types import FrameType
from typing import Any

from flask import Flask
from sqlalchemy.engine import Engine

from ..errors import ConfigurationError, log
from . import green
from .capacity import SPARE_DESCRIPTORS, Client, Server, streams_among, within_descriptors
from .database import HostDatabase, drop_inherited_connections
from .flask_sqlalchemy import current_engines

HTTP2_POLLS = "gunicorn's own HTTP/2 serves one request at a time, so clients that use it poll."
HTTP2_FIX = "End HTTP/2 at a proxy, and speak HTTP/1.1 to gunicorn."
_UNKNOWN_WORKER = (
    "Can't tell what this gunicorn worker can hold, so clients poll. "
    "Call prepare_worker from gunicorn's post_worker_init hook."
)

OnStart = Callable[[Flask], None]

# The worker and the request that it is handling. WSGI shows neither.
_handling: ContextVar[tuple[Any, Any] | None] = ContextVar("gunicorn_request", default=None)
# By process, for the one kind of worker that runs no hook for a request.
_prepared: dict[int, Any] = {}
# Each application of ours, with its database and what it does as a worker starts.
_applications: weakref.WeakKeyDictionary[Flask, tuple[HostDatabase, OnStart | None]]
_applications = weakref.WeakKeyDictionary()


def prepare_worker(worker: Any, *, cooperative: bool = True) -> None:
    """Ready a gunicorn worker for many streams. Call it from the ``post_worker_init`` hook.

    It raises the descriptor limit, drops database connections that are inherited over a fork, and
    starts background work if ``NOTIFICATIONS_BACKGROUND`` is true.

    :param worker: the hook's argument.
    :param cooperative: on a gevent worker, make queries yield to other requests, and refuse a
        driver that can't. With False, each query may stop the whole worker.
    """
    _note_requests(worker)
    engines: set[Engine] = set()
    for app in {*_applications, *_applications_behind(worker.wsgi, set())}:
        with app.app_context():
            engines |= _engines_of(app)
    if worker.cfg.preload_app:
        drop_inherited_connections(engines)
    # Under gevent, a process that a view starts goes on accepting the worker's requests.
    os.register_at_fork(after_in_child=partial(drop_inherited_connections, engines))
    if hasattr(worker, "worker_connections"):
        _raise_descriptor_limit(worker)
        if cooperative and green.patched():
            green.make_drivers_cooperate()
            _refuse_blocking_drivers(engines)
    for app, (_, on_start) in list(_applications.items()):
        if on_start is not None:
            with app.app_context():
                on_start(app)


def is_draining() -> bool:
    """Whether this process is a prepared worker that has been told to end."""
    worker = _prepared.get(os.getpid())
    return worker is not None and not worker.alive


def note_application(app: Flask, database: HostDatabase, on_start: OnStart | None) -> None:
    """So that ``prepare_worker`` finds it behind any middleware."""
    _applications[app] = database, on_start


def _engines_of(app: Flask) -> set[Engine]:
    engines = set(current_engines())
    if app in _applications:
        with suppress(Exception):  # with no request, the host's session may have no database
            engines.add(_applications[app][0].engine)
    return engines


def _refuse_blocking_drivers(engines: set[Engine]) -> None:
    """A request that waits for a row would stop the one that holds it, until a timeout."""
    for engine in engines:
        if not green.blocks(engine.driver):
            continue
        fix = "Install psycopg 3.1.14 or later."
        if engine.driver == "mysqldb":
            url = engine.url.set(drivername=f"{engine.url.get_backend_name()}+pymysql")
            shown = url.difference_update_query(["password", "passwd"]).render_as_string()
            fix = f"Install PyMySQL, and use the URL {shown}."
        raise ConfigurationError(
            f"The driver {engine.driver} stops a whole gevent worker at each query.",
            fix=f"{fix} Or, to accept that, call prepare_worker(worker, cooperative=False).",
        )


def _applications_behind(wsgi: Any, seen: set[int]) -> Iterator[Flask]:
    """By the names under which Werkzeug's middleware, and most other, keeps what it wraps."""
    wsgi = wsgi.__self__ if inspect.ismethod(wsgi) else wsgi
    if id(wsgi) in seen:
        return
    seen.add(id(wsgi))
    if isinstance(wsgi, Flask):
        yield wsgi
    attributes = getattr(wsgi, "__dict__", {})
    mounts = attributes.get("mounts")
    inner = [attributes.get(name) for name in ("app", "application", "wsgi_app")]
    for each in [*inner, *(mounts.values() if isinstance(mounts, Mapping) else ())]:
        yield from _applications_behind(each, seen)


def _note_requests(worker: Any) -> None:
    _prepared[os.getpid()] = worker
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
