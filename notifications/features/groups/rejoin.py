"""Makes one group of a snoozed one that returns, and the one that has opened in its absence."""

from __future__ import annotations

import sqlalchemy as sa

from ...db.sql import Sql
from ...db.statements import Statement, given
from ...db.writer import Writer
from ...inbox.send import Notify
from .merge import delete_items, unread_groups
from .take_back import restate_groups


def take_in_the_open_group(writer: Writer, call: Notify, group_id: str, item_id: int) -> None:
    """The group is still in the archive, under ``item_id``. ``call`` has its type and subject."""
    values = {**call.values(call.user_ids), "actor_id": None}
    found = writer.query(unread_groups, values["subject"] is not None, **values)
    # A group's id begins with its time. An earlier one is unread only as its user marked it so.
    if later := [(id, other) for _, id, other, *_ in found if other > group_id]:
        id, other = max(later)
        writer.send(_move_calls, other=other, group=group_id, first=item_id)
        writer.send(delete_items, ids=[id])
        writer.send(restate_groups, True, groups=[group_id])


def _move_calls(sql: Sql) -> Statement:
    """The other group's first call follows nothing. It now follows the item that took it in."""
    calls, call = sql.tables.calls, sql.tables.calls.c
    follows = sa.case((call.follows == 0, given("first")), else_=call.follows)
    moved = calls.update().where(call.group_id == given("other"))
    return moved.values(group_id=given("group"), follows=follows)
