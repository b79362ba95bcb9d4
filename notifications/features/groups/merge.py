"""Adds a call to each user's open group, or starts one."""

from __future__ import annotations

import secrets
import time
from typing import Any, NamedTuple

import sqlalchemy as sa

from ...db.sql import Sql, insert_from
from ...db.statements import Statement, given
from ...db.writer import Writer
from ...inbox.send import Notify
from ...item import CONTENT_COLUMNS
from .actors import joined

# An item has these of its latest call. Its actors come from all of them.
OF_THE_LATEST = [name for name in CONTENT_COLUMNS if name not in ("actors", "actor_id")]


class _Group(NamedTuple):
    id: int
    group_id: str
    calls: int
    actor_count: int
    actors: str | None
    has_this_actor: bool


def merge(writer: Writer, call: Notify, user_ids: list[str]) -> None:
    values = call.values(user_ids)
    found = writer.query(unread_groups, values["subject"] is not None, **values)
    # There are two only if the user has marked an old one unread. Then the newer is the open one.
    oldest_first = sorted((_Group(*group), user_id) for user_id, *group in found)
    open_groups = {user_id: group for group, user_id in oldest_first}
    items: list[dict[str, Any]] = []
    calls = []
    for user_id in user_ids:
        old = open_groups.get(user_id) or _Group(0, _new_group_id(), 0, 0, None, False)
        is_new_actor = values["actor_id"] is not None and not old.has_this_actor
        calls.append({"owner": user_id, "id": old.group_id, "follows": old.id})
        items.append(
            {
                "owner": user_id,
                "id": old.group_id,
                "calls": old.calls + 1,
                "people": old.actor_count + is_new_actor,
                "latest": joined(values["actors"], old.actors),
            }
        )
    # A new row, for a new id: cursors have passed the old one.
    if open_groups:
        writer.send(delete_items, ids=[group.id for group in open_groups.values()])
    longest = max(len(latest or "") for latest in {item["latest"] for item in items})
    for part in writer.in_parts(items, bytes_each=longest + 1):
        writer.send(_insert_items, call.created_at is None, rows=part, **values)
    writer.send(_insert_calls, rows=calls, **values)
    writer.wakeups.new += user_ids
    writer.wakeups.inbox += open_groups


def _new_group_id() -> str:
    """It starts with the time, so that new groups lie together in their indexes."""
    return f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"


def unread_groups(sql: Sql, has_subject: bool) -> Statement:
    item, calls = sql.tables.notifications.c, sql.tables.calls
    by_this_actor = calls.c.actor_id == given("actor_id"), calls.c.group_id == item.group_id
    group = [item.id, item.group_id, item["count"], item.actor_count, item.actors]
    return sa.select(
        item.user_id, *group, sql.has_row(calls, *by_this_actor, by="calls_actor")
    ).where(
        sql.is_among(item.user_id, "user_ids"),
        sql.bytewise(item.subject) == given("subject") if has_subject else item.subject.is_(None),
        item.read_at.is_(None),
        item.type == given("type"),
        item["count"].is_not(None),
    )


def delete_items(sql: Sql) -> Statement:
    inbox = sql.tables.notifications
    return inbox.delete().where(sql.is_among(inbox.c.id, "ids"))


def _insert_items(sql: Sql, is_new: bool) -> Statement:
    rows = sql.records(
        "rows", owner="text", id="text", calls="integer", people="integer", latest="text"
    )
    values = {
        "user_id": rows.c.owner,
        "group_id": rows.c.id,
        "count": rows.c.calls,
        "actor_count": rows.c.people,
        "actors": rows.c.latest,
        "last_key": given("key"),
        "created_at": sql.now if is_new else sql.time("created_at"),
        **{name: given(name) for name in OF_THE_LATEST},
    }
    return insert_from(sql.insert(sql.tables.notifications), values, rows)


def _insert_calls(sql: Sql) -> Statement:
    rows = sql.records("rows", owner="text", id="text", follows="bigint")
    values = {"user_id": rows.c.owner, "group_id": rows.c.id, "follows": rows.c.follows}
    content = {name: given(name) for name in ["key", *CONTENT_COLUMNS]}
    return insert_from(
        sql.insert(sql.tables.calls), {**values, **content, "called_at": sql.now}, rows
    )
