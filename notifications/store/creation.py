"""Lets several workers run ``create_all()`` at once.

Many applications call it as they start. It used to find nothing to do, and after ``pip install -U``
each worker finds our new tables missing, and all but one would fail to create them.
"""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa
from sqlalchemy.schema import CreateIndex, CreateTable

# PostgreSQL's IF NOT EXISTS doesn't see a table whose creator has yet to commit.
_ONE_AT_A_TIME = sa.DDL("SELECT pg_advisory_xact_lock(1852798057, -1)")  # type: ignore[no-untyped-call]


def allow_racing_creation(table: sa.Table) -> None:
    sa.event.listen(table, "before_create", _ONE_AT_A_TIME.execute_if(dialect="postgresql"))
    sa.event.listen(table, "before_create", _begin)
    sa.event.listen(table, "after_create", _end)


def _begin(table: sa.Table, connection: Any, **extra: object) -> None:
    if isinstance(connection, sa.engine.Connection):  # not a mock that only prints
        sa.event.listen(connection, "before_execute", _if_not_exists)


def _end(table: sa.Table, connection: Any, **extra: object) -> None:
    if isinstance(connection, sa.engine.Connection):
        sa.event.remove(connection, "before_execute", _if_not_exists)


def _if_not_exists(
    connection: object, statement: object, multiparams: object, params: object, options: object
) -> None:
    if isinstance(statement, (CreateTable, CreateIndex)):
        statement.if_not_exists = True
