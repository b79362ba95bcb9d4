"""Makes one group of a snoozed one that returns, and the one that has opened in its absence."""

from __future__ import annotations

import sqlalchemy as sa

from ...db.sql import Sql
from ...db.statements import Statement, given
from ...db.writer import Writer
from ...inbox.send import Notify
from .actors import joined
from .merge import delete_items, unread_groups
from .take_back import show_the_latest_call


def take_in_the_open_group(writer: Writer, call: Notify, group_id: str, item_id: int) -> None:
    """The group is still in the archive, under ``item_id``. ``call`` has its type and subject."""
    values = {**call.values(call.user_ids), "actor_id": None}
    found = writer.query(unread_groups, values["subject"] is not None, **values)
    # A group's id begins with its time. An earlier one is unread only as its user marked it so.
    later = [(id, other, actors) for _, id, other, _, _, actors, _ in found if other > group_id]
    if later:
        id, other, actors = max(later)
        latest = joined(actors, writer.value(_actors, id=item_id))
        writer.send(_move_calls, other=other, group=group_id, first=item_id)
        writer.send(delete_items, ids=[id])
        writer.send(_count_again, id=item_id, group=group_id, latest=latest)
        writer.send(show_the_latest_call, True, groups=[group_id])


def _actors(sql: Sql) -> Statement:
    item = sql.tables.archive.c
    return sa.select(item.actors).where(item.id == given("id"))


def _count_again(sql: Sql) -> Statement:
    archive, call = sql.tables.archive, sql.tables.calls.c
    counts = {"count": sa.func.count(), "actor_count": sa.func.count(call.actor_id.distinct())}
    numbers = {
        name: sa.select(count).where(call.group_id == given("group")).scalar_subquery()
        for name, count in counts.items()
    }
    item = archive.update().where(archive.c.id == given("id"))
    return item.values(actors=given("latest"), **numbers)


def _move_calls(sql: Sql) -> Statement:
    """The other group's first call follows nothing. It now follows the item that took it in."""
    calls, call = sql.tables.calls, sql.tables.calls.c
    follows = sa.case((call.follows == 0, given("first")), else_=call.follows)
    moved = calls.update().where(call.group_id == given("other"))
    return moved.values(group_id=given("group"), follows=follows)
