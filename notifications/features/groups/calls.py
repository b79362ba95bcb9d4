"""The SQL about a group's calls that several of its jobs need."""

from __future__ import annotations

import sqlalchemy as sa

from ...db.sql import Sql
from ...db.statements import Expression, Statement


def of_the_latest(
    sql: Sql, column: str, group_id: Expression, *conditions: Expression, by: str = "id"
) -> Expression:
    """A column of the latest call that meets the conditions, or NULL."""
    calls = sql.tables.calls
    theirs = sa.select(calls.c[column]).correlate_except(calls)
    theirs = sql.by(theirs.where(calls.c.group_id == group_id, *conditions), by, calls)
    # By all of the index's columns, or MySQL sorts the group.
    order = [calls.c.actor_id] if by == "calls_actor" else []
    return (
        theirs.order_by(*map(sa.desc, [*order, calls.c.group_id, calls.c.follows]))
        .limit(1)
        .scalar_subquery()
    )


def has_item(sql: Sql, group_id: Expression) -> Expression:
    inbox, archive = sql.tables.notifications, sql.tables.archive
    is_listed = sql.has_row(inbox, inbox.c.group_id == group_id, by="group")
    return is_listed | sql.has_row(archive, archive.c.group_id == group_id, by="archive_group")


def delete_calls(sql: Sql) -> Statement:
    return sql.tables.calls.delete().where(sql.is_among(sql.tables.calls.c.group_id, "groups"))
