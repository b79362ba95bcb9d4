"""Throw-away databases with the host application's tables. All are durable."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.mariadb import MariaDB
from tests.support.postgres import Postgres, sql

from .apps.host import create_app, db

DATABASES = {"postgres": "PostgreSQL", "mariadb": "MariaDB", "sqlite": "SQLite"}


@dataclass(frozen=True)
class Database:
    kind: str
    url: str
    pids: list[int]
    log: Path  # where its statements go, once they are asked for


@contextmanager
def database(kind: str) -> Iterator[Database]:
    with ExitStack() as stack:
        if kind != "sqlite":
            cluster = stack.enter_context(
                (Postgres if kind == "postgres" else MariaDB)(settings=())
            )
            made = Database(kind, cluster.url, [cluster.pid], cluster.folder / "log")
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            made = Database(kind, f"sqlite:///{folder}/bench.db", [], folder / "log")
            sql(made.url, "PRAGMA journal_mode = WAL")
        with create_app(made.url).app_context():
            db.create_all()
            db.engine.dispose()
        yield made


def enter_host(url: str) -> None:
    """Give a team's process an application context for the rest of its life."""
    create_app(url).app_context().push()


def add_databases_option(parser: argparse.ArgumentParser, *, but: str | None = None) -> None:
    kinds = [kind for kind in DATABASES if kind != but]
    parser.add_argument("--databases", nargs="+", choices=kinds, default=kinds, help="which to use")


def add_database_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--database", choices=DATABASES, default="postgres", help="which to use")
