"""Readies a gunicorn worker for streams and for background work."""

from __future__ import annotations

import inspect
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from flask import Flask
from sqlalchemy.engine import Engine

from ..errors import ConfigurationError
from . import green
from .capacity import SPARE_DESCRIPTORS, within_descriptors
from .database import HostDatabase, drop_inherited_connections
from .flask_sqlalchemy import current_engines
from .gunicorn_requests import note_requests

OnStart = Callable[[Flask], None]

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
    note_requests(worker)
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
