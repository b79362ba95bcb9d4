"""Everything that knows SQL. Nothing here knows HTTP."""

from __future__ import annotations

from collections.abc import Callable

from sqlalchemy.engine import Engine

from ..errors import ConfigurationError
from ..schema import Tables
from .mysql import MySQLStore
from .postgres import PostgresStore
from .sqlite import SQLiteStore
from .store import Store

# A new database is a package beside these, and an entry here.
_STORES: dict[str, Callable[[Engine, Tables], Store]] = {
    "postgresql": PostgresStore,
    "sqlite": SQLiteStore,
    "mysql": MySQLStore,
    "mariadb": MySQLStore,
}


def require_supported(backend: str) -> None:
    if backend not in _STORES:
        raise ConfigurationError(
            f"The database's URL names {backend}, which can't hold notifications.",
            fix="Spell it postgresql+psycopg2://."
            if backend == "postgres"
            else "Use PostgreSQL, SQLite, MySQL or MariaDB.",
        )


def open_store(engine: Engine, tables: Tables) -> Store:
    require_supported(engine.dialect.name)
    return _STORES[engine.dialect.name](engine, tables)
