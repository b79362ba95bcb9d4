"""Everything that knows SQL. Nothing here knows HTTP."""

from __future__ import annotations

from sqlalchemy.engine import Engine

from ..errors import ConfigurationError
from .base import Store
from .postgres import PostgresStore
from .sqlite import SQLiteStore
from .tables import Tables

_STORES: dict[str, type[Store]] = {"postgresql": PostgresStore, "sqlite": SQLiteStore}


def require_supported(backend: str) -> None:
    if backend not in _STORES:
        hint = " Spell it postgresql://." if backend == "postgres" else ""
        raise ConfigurationError(
            f"SQLALCHEMY_DATABASE_URI names {backend}, but notifications need PostgreSQL or "
            f"SQLite.{hint}"
        )


def open_store(engine: Engine, tables: Tables) -> Store:
    require_supported(engine.dialect.name)
    return _STORES[engine.dialect.name](engine, tables)
