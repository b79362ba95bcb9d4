"""Says what a user's entries wait for, as far as the tables can tell.

An entry's own time only says when a runner has to look. This decides.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Statement
from ...item import parse_time
from ..timing import stored
from ..timing.times import Times, Wait
from .backlog import Delays
from .entries import is_open, on_the_channel

# Reasons to wait, beside those of a hold.
DELAY = "delay"
INTERVAL = "interval"
RETRY = "retry"


class Standing(NamedTuple):
    """A user's row among the leases."""

    busy_until: datetime | None = None  # for an attempt, or for a pause after a failed one
    rests_until: datetime | None = None
    is_held: bool = False
    failure: str | None = None


@dataclass(frozen=True, slots=True)
class Waiting:
    """One user's open entries on one channel: the urgent ones, or else the others."""

    user_id: str
    is_urgent: bool
    first_id: int
    last_id: int
    failures: int  # of the entry that has had the fewest
    has_failures: bool
    queued_at: datetime  # of the oldest
    look_at: datetime  # the soonest of the entries' own times
    wait: Wait  # the last thing that they wait for, which may have passed
    standing: Standing
    times: Times


def read(reader: Reader, delays: Delays, user_ids: Sequence[str]) -> list[Waiting]:
    """List them in the order of their first items."""
    rows = reader.query(_parts, channel=delays.channel, user_ids=user_ids)
    parts = [_Part.of(row, delays) for row in rows]
    if not parts:
        return []
    standings = read_standings(reader, delays.channel, user_ids)
    times = stored.of_users(reader, delays.channel, user_ids)
    found = []
    for (user_id, _), theirs in groupby(sorted(parts, key=_whose), key=_whose):
        found.append(
            _waiting(list(theirs), delays, standings.get(user_id, Standing()), times[user_id])
        )
    return sorted(found, key=lambda each: each.first_id)


def read_standings(reader: Reader, channel: str, user_ids: Sequence[str]) -> dict[str, Standing]:
    rows = reader.query(_standings, channel=channel, user_ids=user_ids)
    return {
        user_id: Standing(
            parse_time(busy), rests and parse_time(rests), holder is not None, failure
        )
        for user_id, busy, rests, holder, failure in rows
    }


class _Part(NamedTuple):
    """Those of a user's entries that are alike in what they wait for."""

    user_id: str
    is_urgent: bool
    first_id: int
    last_id: int
    failures: int
    queued_at: datetime
    look_at: datetime
    hold: Wait | None

    @classmethod
    def of(cls, row: Any, delays: Delays) -> _Part:
        user_id, is_urgent, skips_delay, held_for, first, last, failures, queued, waits, held = row
        look_at = parse_time(waits) + (timedelta() if skips_delay else delays.delay)
        hold = held_for and Wait(held_for, parse_time(held))
        return cls(
            user_id, bool(is_urgent), first, last, failures, parse_time(queued), look_at, hold
        )


def _whose(part: _Part) -> tuple[str, bool]:
    return part.user_id, part.is_urgent


def _waiting(parts: list[_Part], delays: Delays, standing: Standing, times: Times) -> Waiting:
    user_id, is_urgent = _whose(parts[0])
    # A user's own time takes the place of both of the channel's.
    has_delays = not (is_urgent or times.period.every)
    delay = delays.delay if has_delays else timedelta()
    # When any one entry is due, the others go with it.
    own = [
        Wait(RETRY, p.look_at) if p.failures else Wait(DELAY, p.queued_at + delay) for p in parts
    ]
    waits = [*(part.hold for part in parts if part.hold), min(own, key=lambda wait: wait.until)]
    if has_delays and standing.rests_until:
        waits.append(Wait(INTERVAL, standing.rests_until))
    return Waiting(
        user_id,
        is_urgent,
        min(part.first_id for part in parts),
        max(part.last_id for part in parts),
        min(part.failures for part in parts),
        any(part.failures for part in parts),
        min(part.queued_at for part in parts),
        min(part.look_at for part in parts),
        max(waits, key=lambda wait: wait.until),
        standing,
        times,
    )


def _parts(sql: Sql) -> Statement:
    entry, least = sql.tables.outbox.c, sa.func.min
    kind = entry.user_id, entry.is_urgent, entry.skips_delay, entry.held_for
    ids = least(entry.item_id), sa.func.max(entry.item_id)
    times = least(entry.queued_at), least(entry.waits_from), sa.func.max(entry.held_until)
    parts = sa.select(*kind, *ids, least(entry.failures), *map(sql.iso, times))
    these = parts.where(on_the_channel(sql, sql.tables.outbox), is_open(sql))
    return these.group_by(*kind, entry.failures > 0)


def _standings(sql: Sql) -> Statement:
    leases, lease = sql.tables.leases, sql.tables.leases.c
    times = sql.iso(lease.busy_until), sql.iso(lease.rests_until)
    found = sa.select(lease.user_id, *times, lease.holder, lease.failure)
    return found.where(on_the_channel(sql, leases))
