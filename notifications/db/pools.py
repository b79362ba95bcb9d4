"""The host's pool: how much of it we may use, and connections that take no place in it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy.engine import Connection, Engine
from sqlalchemy.pool import Pool, QueuePool


def share_of(engine: Engine) -> int:
    """How many of the pooled connections one kind of our work may hold at once."""
    pool = engine.pool
    return max(1, pool.size() // 2) if isinstance(pool, QueuePool) else 2


def can_spare_a_connection(engine: Engine, held_by_us: int) -> bool:
    """Whether we, or else all of its users together, have under half of the pool."""
    pool = engine.pool
    if not isinstance(pool, QueuePool):
        return True
    overflow = pool._max_overflow if pool._max_overflow >= 0 else pool.size()
    return min(held_by_us, pool.checkedout()) < max(1, (pool.size() + overflow) // 2)


@contextmanager
def connect_apart(engine: Engine, *, autocommit: bool = True) -> Iterator[Connection]:
    """A new connection, for a request that must not wait for the pool twice."""
    pool = engine.pool.recreate()
    try:
        with Connection(engine, pool.connect()) as connection:
            if autocommit:
                yield connection.execution_options(isolation_level="AUTOCOMMIT")
            else:
                with connection.begin():
                    yield connection
    finally:
        pool.dispose()


def driver_apart(pool: Pool) -> Any:
    """Open a driver's connection that has this pool's options and events, but no place in it."""
    pooled = pool.recreate().connect()
    pooled.detach()
    return pooled


def is_disconnect(engine: Engine, error: Any, driver: Any) -> bool:
    """Judge this error as SQLAlchemy would, had it come from a query of its own."""
    dbapi: Any = engine.dialect.dbapi
    return isinstance(error, dbapi.Error) and engine.dialect.is_disconnect(error, driver, None)
