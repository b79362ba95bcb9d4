"""Groups: one notification that stands for many calls.

The inbox's table holds only what users see, so lists and counts know nothing of groups. The calls
are in a table beside it. All of this runs under the recipients' locks, which makes it exact.
"""

from __future__ import annotations

import json
import secrets
import time
from collections.abc import Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from ..db.sql import Sql
from ..db.writer import Writer
from ..inbox.selection import Where
from ..item import CONTENT_COLUMNS, compact, row_of

LATEST_ACTORS = 3
# An item has these of its latest call. Its actors come from all of them.
_LATEST = [name for name in CONTENT_COLUMNS if name not in ("actors", "actor_id")]


class _Group(NamedTuple):
    id: int
    group_id: str
    calls: int
    actor_count: int
    actors: str | None
    has_this_actor: bool


def has_call(sql: Sql, condition: str) -> str:
    """A call counts only while its item exists. The host's own SQL may delete that."""
    has_item = sql.has_row(f"{sql.table} WHERE group_id = held.group_id")
    return sql.has_row(f"{sql.calls} AS held WHERE {condition} AND {has_item}")


def merge(writer: Writer, user_ids: list[str], call: Mapping[str, Any], created_at: str) -> None:
    """Add a call to each user's open group, or start one. ``call`` has the content and the key."""
    sql = writer.sql
    open_groups = _open_groups(writer, user_ids, call)
    with_this_actor = cache(partial(_with_actor, call["actors"]))  # most users have the same list
    items: list[dict[str, Any]] = []
    calls = []
    for user_id in user_ids:
        old = open_groups.get(user_id) or _Group(0, _new_group_id(), 0, 0, None, False)
        is_new_actor = call["actor_id"] is not None and not old.has_this_actor
        calls.append({"owner": user_id, "id": old.group_id, "follows": old.id})
        items.append(
            {
                "owner": user_id,
                "id": old.group_id,
                "calls": old.calls + 1,
                "people": old.actor_count + is_new_actor,
                "latest": with_this_actor(old.actors),
            }
        )
    # A new row, for a new id: cursors have passed the old one.
    if open_groups:
        writer.send(
            f"DELETE FROM {sql.table} WHERE {sql.is_among('id', ':ids', 'bigint')}",
            {"ids": sql.pack([group.id for group in open_groups.values()])},
        )
    records = sql.records(
        ":rows", owner="text", id="text", calls="integer", people="integer", latest="text"
    )
    longest = max(len(latest or "") for latest in {item["latest"] for item in items})
    for part in writer.in_parts(items, bytes_each=longest + 1):
        writer.send(
            f"INSERT INTO {sql.table} (user_id, group_id, count, actor_count, actors, last_key, "
            f"created_at, {', '.join(map(sql.quote, _LATEST))}) SELECT owner, id, calls, people, "
            f"latest, :key, {created_at}, {', '.join(f':{n}' for n in _LATEST)} FROM {records}",
            {**call, "rows": compact(part)},
        )
    writer.send(
        f"INSERT INTO {sql.calls} (user_id, group_id, follows, {sql.key}, {sql.content_columns}) "
        f"SELECT owner, id, follows, :key, {sql.content_values} "
        f"FROM {sql.records(':rows', owner='text', id='text', follows='bigint')}",
        {**call, "rows": compact(calls)},
    )
    writer.wakeups.new += user_ids
    writer.wakeups.inbox += open_groups


def _open_groups(writer: Writer, user_ids: list[str], call: Mapping[str, Any]) -> dict[str, _Group]:
    """Each user's newest unread group of the call's type and subject."""
    sql = writer.sql
    subject = "subject IS NULL" if call["subject"] is None else f"{sql.subject} = :subject"
    has_actor = sql.has_row(
        f"{sql.calls_by_actor} WHERE actor_id = :actor_id AND group_id = item.group_id"
    )
    rows = writer.query(
        f"SELECT user_id, id, group_id, count, actor_count, actors, {has_actor} "
        f"FROM {sql.table} AS item WHERE {sql.is_among('user_id', ':users', 'text')} "
        f"AND {subject} AND read_at IS NULL AND type = :type AND count IS NOT NULL",
        {**call, "users": sql.pack(user_ids)},
    )
    # There are two only if the user has marked an old one unread.
    oldest_first = sorted((_Group(*values), user_id) for user_id, *values in rows)
    return {user_id: group for group, user_id in oldest_first}


def _with_actor(new: str | None, old: str | None) -> str | None:
    """Both are the JSON of a list, newest first."""
    if new is None or old is None:
        return new or old
    [actor] = json.loads(new)
    others = [other for other in json.loads(old) if other["id"] != actor["id"]]
    return compact([actor, *others][:LATEST_ACTORS])


def _new_group_id() -> str:
    """It starts with the time, so that new groups lie together in their indexes."""
    return f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"


def take_back(writer: Writer, where: Where) -> None:
    """Remove these calls from their groups, which keep their ids. The last takes its item along."""
    sql, (condition, params) = writer.sql, where
    source = f"FROM {sql.calls} WHERE {condition}"
    owners = dict(writer.query(f"SELECT DISTINCT group_id, user_id {source}", params))
    if not owners:
        return
    if writer.removed is not None:
        columns = f"user_id, group_id, {sql.key}, {sql.content_columns}"
        for user_id, group_id, key, *content in writer.query(f"SELECT {columns} {source}", params):
            row = row_of(dict(zip(CONTENT_COLUMNS, content, strict=True)), key, group_id)
            writer.removed.append((user_id, row))
    writer.send(f"DELETE {source}", params)
    these = sql.is_among("group_id", ":groups", "text")
    own = f"group_id = {sql.table}.group_id"
    for group_ids in writer.in_parts(list(owners)):
        params = {"groups": sql.pack(group_ids)}
        has_calls = sql.has_row(f"{sql.calls} WHERE {own}")
        writer.send(f"DELETE FROM {sql.table} WHERE {these} AND NOT ({has_calls})", params)
        writer.send(f"UPDATE {sql.table} SET {_from_its_calls(sql, own)} WHERE {these}", params)
    writer.wakeups.inbox += owners.values()


def _from_its_calls(sql: Sql, own: str) -> str:
    """The assignments that make an item say what its remaining calls do."""
    calls = f"FROM {sql.calls} AS this WHERE {own}"
    newest = "ORDER BY follows DESC LIMIT 1"
    acted_again = sql.has_row(
        f"{sql.calls_by_actor} WHERE actor_id = this.actor_id AND group_id = this.group_id "
        "AND follows > this.follows"
    )
    # A call's actors are a list of one, so this joins what is inside the brackets.
    first, *others = (
        f"(SELECT substr(actors, 2, {sql.characters}(actors) - 2) {calls} AND actors IS NOT NULL "
        f"AND NOT ({acted_again}) {newest} OFFSET {place})"
        for place in range(LATEST_ACTORS)
    )
    with_commas = (sql.concat(["','", other]) for other in others)
    actors = ["'['", first, *(f"coalesce({other}, '')" for other in with_commas), "']'"]
    values = {
        "count": f"(SELECT count(*) {calls})",
        "actor_count": f"(SELECT count(DISTINCT actor_id) {calls})",
        "actors": sql.concat(actors),
        "last_key": f"(SELECT {sql.key} {calls} {newest})",
        **{name: f"(SELECT {name} {calls} {newest})" for name in map(sql.quote, _LATEST)},
    }
    return ", ".join(f"{column} = {value}" for column, value in values.items())
