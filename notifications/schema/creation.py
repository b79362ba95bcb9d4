"""Lets several workers run ``create_all()`` at once.

Many applications call it as they start. It usually finds nothing to do, but after we are installed
or upgraded each worker finds our tables missing, and all but one would fail to create them.
"""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateIndex, CreateTable

# PostgreSQL's IF NOT EXISTS doesn't see a table whose creator has yet to commit.
_ONE_AT_A_TIME = sa.DDL("SELECT pg_advisory_xact_lock(1852798057, -1)")  # type: ignore[no-untyped-call]
_DUPLICATE_INDEX = 1061  # on MySQL


def allow_racing_creation(table: sa.Table) -> None:
    sa.event.listen(table, "before_create", _ONE_AT_A_TIME.execute_if(dialect="postgresql"))
    sa.event.listen(table, "before_create", _begin)
    sa.event.listen(table, "after_create", _end)


def _begin(table: sa.Table, connection: Any, **extra: object) -> None:
    if isinstance(connection, Connection):  # not a mock that only prints
        sa.event.listen(connection, "before_execute", _if_not_exists, retval=True)


def _end(table: sa.Table, connection: Any, **extra: object) -> None:
    if isinstance(connection, Connection):
        sa.event.remove(connection, "before_execute", _if_not_exists)


def _if_not_exists(
    connection: Connection, statement: object, multiparams: object, params: object, options: object
) -> tuple[object, object, object]:
    if isinstance(statement, CreateIndex) and connection.dialect.name in ("mysql", "mariadb"):
        if not statement.get_execution_options().get("sse_notifications_as_it_is"):
            _create_index_on_mysql(connection, statement)
            statement = sa.text("DO 0")  # an event can replace a statement, but not skip it
    elif isinstance(statement, (CreateTable, CreateIndex)):
        statement.if_not_exists = True
    return statement, multiparams, params


def _create_index_on_mysql(connection: Connection, statement: CreateIndex) -> None:
    """MySQL has no IF NOT EXISTS for an index."""
    try:
        connection.execute(statement.execution_options(sse_notifications_as_it_is=True))
    except DBAPIError as error:
        if error.orig is None or error.orig.args[0] != _DUPLICATE_INDEX:
            raise
