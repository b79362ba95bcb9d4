"""Removes calls from their groups, which keep their ids. The last call takes its item along."""

from __future__ import annotations

import sqlalchemy as sa

from ...db.sql import Sql
from ...db.statements import Expression, Statement
from ...db.writer import Writer
from ...inbox.selection import Selection, Shape, where
from ...item import CONTENT_COLUMNS, row_of
from .merge import LATEST_ACTORS, OF_THE_LATEST


def take_back(writer: Writer, chosen: Selection) -> None:
    shape, values = chosen.shape, vars(chosen)
    owners = dict(writer.query(_owners, shape, **values))
    if not owners:
        return
    if writer.removed is not None:
        for user_id, group_id, key, *content in writer.query(_contents, shape, **values):
            row = row_of(dict(zip(CONTENT_COLUMNS, content, strict=True)), key, group_id)
            writer.removed.append((user_id, row))
    writer.send(_delete_calls, shape, **values)
    for group_ids in writer.in_parts(list(owners)):
        for archived in (False, True):
            writer.send(_delete_empty_groups, archived, groups=group_ids)
            writer.send(restate_groups, archived, groups=group_ids)
    writer.wakeups.inbox += owners.values()


def _owners(sql: Sql, shape: Shape) -> Statement:
    calls = sql.tables.calls
    return sa.select(calls.c.group_id, calls.c.user_id).distinct().where(where(sql, shape, calls))


def _contents(sql: Sql, shape: Shape) -> Statement:
    calls, names = sql.tables.calls, ["user_id", "group_id", "key", *CONTENT_COLUMNS]
    return sa.select(*(calls.c[name] for name in names)).where(where(sql, shape, calls))


def _delete_calls(sql: Sql, shape: Shape) -> Statement:
    return sql.tables.calls.delete().where(where(sql, shape, sql.tables.calls))


def _delete_empty_groups(sql: Sql, archived: bool) -> Statement:
    items, calls = sql.tables.of_items(archived), sql.tables.calls
    has_calls = sql.has_row(calls, calls.c.group_id == items.c.group_id)
    return items.delete().where(sql.is_among(items.c.group_id, "groups"), ~has_calls)


def restate_groups(sql: Sql, archived: bool) -> Statement:
    """Makes each item say what its remaining calls do."""
    items = sql.tables.of_items(archived)
    later, call = sql.tables.calls, sql.tables.calls.alias().c

    def of_all(value: Expression) -> Expression:
        return sa.select(value).where(call.group_id == items.c.group_id).scalar_subquery()

    def of_latest(value: Expression, *conditions: Expression, skip: int = 0) -> Expression:
        calls = sa.select(value).where(call.group_id == items.c.group_id, *conditions)
        return calls.order_by(call.follows.desc()).limit(1).offset(skip).scalar_subquery()

    acted_again = sql.has_row(
        later,
        later.c.actor_id == call.actor_id,
        later.c.group_id == call.group_id,
        later.c.follows > call.follows,
        by="calls_actor",
    )
    # A call's actors are a list of one, so this joins what is inside the brackets.
    actor = sa.func.substr(call.actors, 2, sa.func.char_length(call.actors) - 2, type_=sa.Text)
    actors, *others = (
        of_latest(actor, call.actors.is_not(None), ~acted_again, skip=place)
        for place in range(LATEST_ACTORS)
    )
    for other in others:
        actors = actors + sa.func.coalesce("," + other, "")
    restated = items.update().where(sql.is_among(items.c.group_id, "groups"))
    return restated.values(
        count=of_all(sa.func.count()),
        actor_count=of_all(sa.func.count(call.actor_id.distinct())),
        actors="[" + actors + "]",
        last_key=of_latest(call.key),
        **{name: of_latest(call[name]) for name in OF_THE_LATEST},
    )
