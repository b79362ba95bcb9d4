"""Removes calls from their groups, which keep their ids. The last call takes its item along.

An item is corrected by what it has lost, so the calls that stay are not counted again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from ...db.sql import Sql
from ...db.statements import Expression, Statement, given
from ...db.writer import Writer
from ...inbox.selection import Selection, Shape, where
from ...item import CONTENT_COLUMNS, row_of
from .actors import Cast, recast
from .calls import of_the_latest
from .merge import OF_THE_LATEST

# Builds the condition that a call is to go, from a Sql and one option.
Condition = Callable[[Sql, Any], Expression]


@dataclass
class _Loss:
    """What one group has lost. A call's *place* is its ``follows``."""

    calls: int = 0
    latest_place: int = 0
    places: dict[str, int] = field(default_factory=dict)  # of each actor's latest lost call


def take_back(writer: Writer, chosen: Selection) -> None:
    shape, values = chosen.shape, vars(chosen)
    if writer.removed is not None:
        for user_id, group_id, key, *content in writer.query(_contents, shape, **values):
            row = row_of(dict(zip(CONTENT_COLUMNS, content, strict=True)), key, group_id)
            writer.removed.append((user_id, row))
    take_out(writer, _is_chosen, shape, **values)


def take_out(writer: Writer, condition: Condition, option: Hashable, /, **values: Any) -> None:
    losses: defaultdict[str, _Loss] = defaultdict(_Loss)
    for group_id, user_id, actor_id, calls, place in writer.query(
        _losses, condition, option, **values
    ):
        loss = losses[group_id]
        loss.calls, loss.latest_place = loss.calls + calls, max(loss.latest_place, place)
        if actor_id is not None:
            loss.places[actor_id] = place
        writer.wakeups.inbox.append(user_id)
    if losses:
        writer.send(_delete_calls, condition, option, **values)
    for archived in (False, True):
        for group_ids in writer.in_parts(list(losses)):
            items = writer.query(_items, archived, groups=group_ids)
            _correct(writer, archived, [(losses.pop(item[0]), *item) for item in items])


def _correct(writer: Writer, archived: bool, items: list[tuple[Any, ...]]) -> None:
    casts: dict[str, Cast] = {}
    lost_calls: dict[str, int] = {}
    emptied, outdated = [], []
    for loss, group_id, actor_count, actors, latest_place in items:
        if latest_place is None:
            emptied.append(group_id)
            continue
        if latest_place < loss.latest_place:
            outdated.append(group_id)
        casts[group_id], lost_calls[group_id] = Cast(actor_count, actors, loss.places), loss.calls
    # Most of a broadcast's groups change alike, and share a statement.
    alike = defaultdict(list)
    for group_id, (gone, actors) in recast(writer, casts).items():
        alike[lost_calls[group_id], gone, actors].append(group_id)
    for (calls, gone, actors), groups in alike.items():
        writer.send(_recount, archived, groups=groups, calls=calls, gone=gone, latest=actors)
    if outdated:
        writer.send(show_the_latest_call, archived, groups=outdated)
    if emptied:
        writer.send(_delete_items, archived, groups=emptied)


def _is_chosen(sql: Sql, shape: Shape) -> Expression:
    return where(sql, shape, sql.tables.calls)


def _contents(sql: Sql, shape: Shape) -> Statement:
    calls, names = sql.tables.calls, ["user_id", "group_id", "key", *CONTENT_COLUMNS]
    return sa.select(*(calls.c[name] for name in names)).where(_is_chosen(sql, shape))


def _losses(sql: Sql, condition: Condition, option: Hashable) -> Statement:
    call = sql.tables.calls.c
    whose = call.group_id, call.user_id, call.actor_id
    losses = sa.select(*whose, sa.func.count(), sa.func.max(call.follows))
    return losses.where(condition(sql, option)).group_by(*whose)


def _delete_calls(sql: Sql, condition: Condition, option: Hashable) -> Statement:
    return sql.tables.calls.delete().where(condition(sql, option))


def _items(sql: Sql, archived: bool) -> Statement:
    items = sql.tables.of_items(archived)
    item, index = items.c, "archive_group" if archived else "group"
    latest_place = of_the_latest(sql, "follows", item.group_id)
    found = sa.select(item.group_id, item.actor_count, item.actors, latest_place)
    return sql.by(found.where(_are_given(sql, archived)), index, items)


def _recount(sql: Sql, archived: bool) -> Statement:
    items = sql.tables.of_items(archived)
    numbers = {
        "count": items.c["count"] - given("calls"),
        "actor_count": items.c.actor_count - given("gone"),
    }
    return items.update().where(_are_given(sql, archived)).values(actors=given("latest"), **numbers)


def show_the_latest_call(sql: Sql, archived: bool) -> Statement:
    items = sql.tables.of_items(archived)
    sources = {"last_key": "key", **{name: name for name in OF_THE_LATEST}}
    values = {name: of_the_latest(sql, of, items.c.group_id) for name, of in sources.items()}
    return items.update().where(_are_given(sql, archived)).values(values)


def _delete_items(sql: Sql, archived: bool) -> Statement:
    return sql.tables.of_items(archived).delete().where(_are_given(sql, archived))


def _are_given(sql: Sql, archived: bool) -> Expression:
    return sql.is_among(sql.tables.of_items(archived).c.group_id, "groups")
