"""Works out which actors an item shows. They are the latest three, as the JSON of a list."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa

from ...db.sql import Sql
from ...db.statements import Statement
from ...db.writer import Writer
from ...item import compact
from .calls import of_the_latest

LATEST_ACTORS = 3
_ROW_BYTES = 10_000  # at most, for a group's id and three actors'


@lru_cache(maxsize=64)  # most of a broadcast's groups have the same people
def joined(new: str | None, old: str | None) -> str | None:
    """Put newer actors before older ones, and each only once."""
    if new is None or old is None:
        return new or old
    first = json.loads(new)
    ids = {actor["id"] for actor in first}
    others = [other for other in json.loads(old) if other["id"] not in ids]
    return compact([*first, *others][:LATEST_ACTORS])


class Cast(NamedTuple):
    """A group's actors as its item has them, from before some of its calls were deleted."""

    total: int
    shown: str | None
    lost: Mapping[str, int]  # the place of each actor's latest deleted call


class _Call(NamedTuple):
    place: int
    actors: str  # a list of one


def recast(writer: Writer, casts: Mapping[str, Cast]) -> dict[str, tuple[int, str | None]]:
    """Return for each group how many actors have left it, and the actors to show."""
    # A list changes only if one in it has lost a call. The others can only fall further back.
    changed = {
        id: cast for id, cast in casts.items() if not cast.lost.keys().isdisjoint(_ids(cast.shown))
    }
    wanted = {
        id: {*cast.lost, *(_ids(cast.shown) if id in changed else ())} for id, cast in casts.items()
    }
    latest = _latest_calls(writer, wanted)
    gone = {id: len(cast.lost.keys() - latest[id]) for id, cast in casts.items()}
    shown, borders = {id: cast.shown for id, cast in casts.items()}, {}
    for id, cast in changed.items():
        shown[id], borders[id] = _those_who_stay(cast, latest[id])
    for _ in range(LATEST_ACTORS):
        vacancies = [
            {"id": id, "border": borders[id], **dict(zip("ab", [*listed, "", ""], strict=False))}
            for id, cast in changed.items()
            if len(listed := _ids(shown[id])) < min(LATEST_ACTORS, cast.total - gone[id])
        ]
        for rows in writer.in_parts(vacancies, bytes_each=_ROW_BYTES):
            for id, actor in writer.query(_next_actor, rows=rows):
                shown[id] = joined(shown[id], actor)
    return {id: (gone[id], shown[id]) for id in casts}


@lru_cache(maxsize=64)
def _ids(actors: str | None) -> tuple[str, ...]:
    return tuple(actor["id"] for actor in json.loads(actors or "[]"))


def _those_who_stay(cast: Cast, latest: Mapping[str, _Call]) -> tuple[str | None, int]:
    """Return the shown actors whom nobody can have overtaken, and the place where others begin."""
    ids = _ids(cast.shown)
    calls = {id: latest[id] for id in ids if id in latest}
    # Every call of an actor who wasn't shown is before the latest that each of these had.
    border = min(max(calls[id].place if id in calls else 0, cast.lost.get(id, 0)) for id in ids)
    shown = None
    for call in sorted(calls.values()):
        if call.place >= border or cast.total == len(ids):
            shown = joined(call.actors, shown)
    return shown, border


def _latest_calls(writer: Writer, actors: Mapping[str, set[str]]) -> dict[str, dict[str, _Call]]:
    """Find the latest call of each of these actors who has any, by group and actor."""
    found: dict[str, dict[str, _Call]] = {group_id: {} for group_id in actors}
    pairs = [{"id": id, "actor": actor} for id, theirs in actors.items() for actor in theirs]
    for rows in writer.in_parts(pairs, bytes_each=_ROW_BYTES // LATEST_ACTORS):
        for group_id, actor_id, place, listed in writer.query(_latest_call, rows=rows):
            if place is not None:
                found[group_id][actor_id] = _Call(place, listed)
    return found


def _latest_call(sql: Sql) -> Statement:
    row = sql.records("rows", id="text", actor="text").c
    is_theirs = sql.tables.calls.c.actor_id == row.actor
    call = [
        of_the_latest(sql, name, row.id, is_theirs, by="calls_actor")
        for name in ("follows", "actors")
    ]
    return sa.select(row.id, row.actor, *call)


def _next_actor(sql: Sql) -> Statement:
    """The latest actor before the border, other than the two who may be shown already."""
    row, call = (
        sql.records("rows", id="text", border="bigint", a="text", b="text").c,
        sql.tables.calls.c,
    )
    is_anothers = call.follows < row.border, call.actor_id != row.a, call.actor_id != row.b
    return sa.select(row.id, of_the_latest(sql, "actors", row.id, *is_anothers))
