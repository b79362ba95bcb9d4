"""How each server is started: one process, beside its store."""

import glob
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tests.support.postgres import Postgres
from tests.support.system import free_port, program

from .client import Target, fetch
from .databases import Database, database
from .processes import Failure, daemon

APPS = "benchmarks.apps"
HOST = "host:create_app()"


@dataclass(frozen=True)
class Server:
    target: Target
    pid: int
    store_pids: list[int]

    @property
    def pids(self) -> list[int]:
        return [self.pid, *self.store_pids]


@contextmanager
def _python(port: int, arguments: str, **settings: object) -> Iterator[Server]:
    env = {f"BENCH_{name.upper()}": str(value) for name, value in settings.items()}
    with daemon([sys.executable, "-m", *arguments.split()], port, env) as pid:
        # gunicorn listens before its worker has loaded the application.
        fetch(port, "/", until=b"\r\n\r\n", status=404)
        yield Server(Target(port), pid, [])


def _gunicorn(app: str, workers: int = 1, /, **settings: object) -> AbstractContextManager[Server]:
    port = free_port()
    options = f"-c gunicorn.conf.py -b 127.0.0.1:{port} -w {workers} --no-control-socket"
    return _python(port, f"gunicorn {options} {APPS}.{app}", **settings)


@contextmanager
def serve(store: Database, app: str, workers: int = 1, **settings: object) -> Iterator[Server]:
    """A Flask application. `settings` go to its config, in capitals."""
    with _gunicorn(app, workers, store=store.url, **settings) as server:
        yield replace(server, store_pids=store.pids)


def host(store: Database, workers: int = 1, **settings: object) -> AbstractContextManager[Server]:
    """This project."""
    return serve(store, HOST, workers, **settings)


@contextmanager
def _with_database(kind: str, app: str = HOST) -> Iterator[Server]:
    with database(kind) as store, serve(store, app) as server:
        yield server


def _starlette() -> AbstractContextManager[Server]:
    port = free_port()
    options = f"--port {port} --loop uvloop --http httptools --backlog 4096 --no-access-log"
    return _python(port, f"uvicorn --host 127.0.0.1 {options} {APPS}.with_starlette:app")


@contextmanager
def _flask_sse() -> Iterator[Server]:
    port = free_port()
    options = f"--bind 127.0.0.1 --port {port} --maxclients {_connections()}"
    with (
        daemon([program("redis-server"), *options.split(), "--save", ""], port) as redis,
        _gunicorn("with_flask_sse:app", store=f"redis://127.0.0.1:{port}") as server,
    ):
        yield Server(
            Target(server.target.port, "channel={}", b"event:connect"), server.pid, [redis]
        )


@contextmanager
def _django() -> Iterator[Server]:
    port = free_port()
    options = f"-v 0 -e tcp:port={port}:interface=127.0.0.1:backlog=4096"
    with (
        Postgres(settings=()) as cluster,
        _python(port, f"daphne {options} {APPS}.with_django:app", store=cluster.url) as server,
    ):
        target = Target(port, "channel={}&channel=all", b"event: stream-open")
        yield Server(target, server.pid, [cluster.pid])


@contextmanager
def _nchan() -> Iterator[Server]:
    nginx, port = program("nginx"), free_port()
    modules = glob.glob("/usr/lib*/nginx/modules/ngx_nchan_module.so")
    if not modules:
        raise Failure("Nchan is not installed. Debian's package is libnginx-mod-nchan.")
    config = (Path(__file__).parent / "apps/nchan.conf").read_text()
    for name, value in {"module": modules[0], "port": port, "connections": _connections()}.items():
        config = config.replace(f"@{name}@", str(value))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(config)
        with daemon([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port) as pid:
            yield Server(Target(port, greeting=b": hi\n"), pid, [])


def _connections() -> int:
    """As many as gunicorn.conf.py allows a worker, so that all have tables of one size."""
    return min(17_000, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 100)


SERVERS: dict[str, tuple[str, Callable[[], AbstractContextManager[Server]]]] = {
    "postgres": ("This project, PostgreSQL", partial(_with_database, "postgres")),
    "mariadb": ("This project, MariaDB", partial(_with_database, "mariadb")),
    "sqlite": ("This project, SQLite", partial(_with_database, "sqlite")),
    "grouped": (
        "This project, grouped",
        partial(_with_database, "postgres", "grouped:create_app()"),
    ),
    "stored": ("The stored floor", partial(_with_database, "postgres", "stored_floor:app")),
    "floor": ("The bare floor", partial(_gunicorn, "floor:app")),
    "starlette": ("sse-starlette", _starlette),
    "flask-sse": ("Flask-SSE, Redis", _flask_sse),
    "django": ("django-eventstream, PostgreSQL", _django),
    "nchan": ("Nchan", _nchan),
}
