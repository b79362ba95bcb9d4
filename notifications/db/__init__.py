"""The host's database: its transactions, its locks, and all that differs between databases."""

from __future__ import annotations

from collections.abc import Callable

from sqlalchemy.engine import Engine

from ..errors import ConfigurationError
from .backend import Backend
from .mysql import MySQL
from .postgres import Postgres
from .sqlite import SQLite

# A new database is a package beside these, and an entry here.
_BACKENDS: dict[str, Callable[[Engine], Backend]] = {
    "postgresql": Postgres,
    "sqlite": SQLite,
    "mysql": MySQL,
    "mariadb": MySQL,
}


def require_supported(backend: str) -> None:
    if backend not in _BACKENDS:
        raise ConfigurationError(
            f"The database's URL names {backend}, which can't hold notifications.",
            fix="Spell it postgresql+psycopg2://."
            if backend == "postgres"
            else "Use PostgreSQL, SQLite, MySQL or MariaDB.",
        )


def open_backend(engine: Engine) -> Backend:
    require_supported(engine.dialect.name)
    return _BACKENDS[engine.dialect.name](engine)
