"""Reads the outbox, with no lock."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product, takewhile
from typing import TYPE_CHECKING

import sqlalchemy as sa

from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression, Select, Statement, given
from ...item import Row, parse_time
from . import outcomes
from .entries import is_open, of_urgency
from .log import has_settled

if TYPE_CHECKING:
    from ...channels.base import Channel

MAX_ITEMS = 100
ENTRIES_PER_LOOK = 200
# All entries, and those that have each of two flags, with the index that has them by their times.
_QUEUES = {"all": "outbox_due", "skips_delay": "outbox_due_at", "is_urgent": "outbox_urgent"}


@dataclass(frozen=True, slots=True)
class Delays:
    """A channel, as the outbox knows it."""

    channel: str
    delay: timedelta = timedelta()
    min_interval: timedelta = timedelta()

    @classmethod
    def of(cls, channel: Channel) -> Delays:
        return cls(channel.name, channel.delay, channel.min_interval)


@dataclass(frozen=True, slots=True)
class Health:
    waiting: int  # users
    failing: int  # those of them whose last attempt failed
    failure: str | None  # why, for one of them
    is_being_sent: bool


@dataclass(frozen=True, slots=True)
class Outlook:
    """What a runner learns by its one query while it is idle."""

    now: datetime
    # The seconds until a channel's first entry is due, or its first urgent one. Late is negative.
    waits: dict[Delays, float]
    urgent_waits: dict[Delays, float]
    has_settled: bool  # entries, for the log


def outlook(reader: Reader, all_delays: list[Delays]) -> Outlook:
    [(time, is_settled, *starts)] = reader.query(_outlook, *[each.channel for each in all_delays])
    now, found = reader.clock(parse_time(time)), iter(starts)
    waits: dict[str, dict[Delays, float]] = {queue: {} for queue in _QUEUES}
    for delays, queue in product(all_delays, _QUEUES):
        if start := next(found):
            waits[queue][delays] = (parse_time(start) - _ripe(queue, delays, now)).total_seconds()
    soonest = {
        delays: min(wait, waits["skips_delay"].get(delays, wait))
        for delays, wait in waits["all"].items()
    }
    return Outlook(now, soonest, waits["is_urgent"], bool(is_settled))


def _outlook(sql: Sql, *channels: str) -> Statement:
    first = sa.select(sa.func.min(sql.tables.outbox.c.waits_from))
    firsts = [
        _in_queue(sql, first, queue, sa.literal(channel)).scalar_subquery()
        for channel, queue in product(channels, _QUEUES)
    ]
    return sa.select(sql.iso(sql.now), has_settled(sql), *map(sql.iso, firsts))


def due_users(reader: Reader, delays: Delays, now: datetime, *, urgent: bool) -> list[str]:
    """List some of the users who have waited longest: for an urgent entry, or for any."""
    found: list[str] = []
    for queue in ["is_urgent"] if urgent else ["all", "skips_delay"]:
        rows = reader.query(
            _due_users, queue, channel=delays.channel, ripe=_ripe(queue, delays, now)
        )
        found += [user_id for (user_id,) in rows]
    return list(dict.fromkeys(found))


def _due_users(sql: Sql, queue: str) -> Statement:
    entry = sql.tables.outbox.c
    users = _in_queue(sql, sa.select(entry.user_id), queue, given("channel"))
    due = users.where(entry.waits_from <= sql.time("ripe")).order_by(entry.waits_from)
    return due.limit(sql.walk_limit(ENTRIES_PER_LOOK))


def _in_queue(sql: Sql, query: Select, queue: str, channel: Expression) -> Select:
    outbox = sql.tables.outbox
    flags = [] if queue == "all" else [outbox.c[queue] == sa.true()]
    return sql.by(query.where(outbox.c.channel == channel, *flags), _QUEUES[queue], outbox)


def _ripe(queue: str, delays: Delays, now: datetime) -> datetime:
    return now - delays.delay if queue == "all" else now


def unsent(
    reader: Reader, channel: str, user_id: str, first_id: int, *, is_urgent: bool, is_periodic: bool
) -> tuple[list[Row], Counter[str]]:
    """Read the newest of the user's unread items that have an entry, oldest first.

    With them comes the number of the others, by type. A periodic delivery has some of each type.
    """

    def newest(limit: int, type: str | None = None) -> list[Row]:
        rows = reader.query(_newest_unsent, is_urgent, bool(type), type=type, limit=limit, **values)
        return list(map(Row._make, rows))

    values = {"user_id": user_id, "channel": channel, "first": first_id}
    rows, others = newest(MAX_ITEMS), Counter[str]()
    if len(rows) == MAX_ITEMS:
        values["last"] = rows[0].id  # what comes from now on is for the next delivery
        others.update(dict(reader.query(_count_unsent, is_urgent, **values)))
        if (
            is_periodic
            and len(others) <= MAX_ITEMS
            and (share := share_of_each(others)) < MAX_ITEMS
        ):
            rows = [row for type in others for row in newest(share, type)]
        others -= Counter(row.type for row in rows)
    return sorted(rows, key=lambda row: row.id), others


def share_of_each(counts: Counter[str]) -> int:
    """Find how many items of any one type a periodic delivery has room for."""
    shares = range(MAX_ITEMS, 0, -1)
    return next((s for s in shares if sum(min(s, n) for n in counts.values()) <= MAX_ITEMS), 1)


def _unsent(sql: Sql, is_urgent: bool, *columns: Expression) -> Select:
    item, entry = sql.tables.notifications.c, sql.tables.outbox.c
    is_users = (
        entry.user_id == given("user_id"),
        entry.channel == given("channel"),
        of_urgency(sql, is_urgent),
        is_open(sql),
    )
    ids, groups = (sa.select(column).where(*is_users) for column in (entry.item_id, entry.group_id))
    return sql.by(sql.in_id_order(given("user_id"), *columns, newest_first=True), "unread").where(
        item.read_at.is_(None),
        item.id >= given("first"),
        item.id.in_(ids) | item.group_id.in_(groups),
    )


def _newest_unsent(sql: Sql, is_urgent: bool, of_one_type: bool) -> Statement:
    item = sql.tables.notifications.c
    rows = _unsent(sql, is_urgent, *sql.row()).limit(sql.walk_limit(given("limit")))
    return rows.where(item.type == given("type"), item.id <= given("last")) if of_one_type else rows


def _count_unsent(sql: Sql, is_urgent: bool) -> Statement:
    item = sql.tables.notifications.c
    counts = _unsent(sql, is_urgent, item.type, sa.func.count()).where(item.id <= given("last"))
    return counts.order_by(None).group_by(item.type)


def health(reader: Reader, channel: str) -> Health:
    [(waiting, failing, failure, is_being_sent)] = reader.query(_health, channel=channel)
    return Health(waiting, failing, failure, bool(is_being_sent))


def _health(sql: Sql) -> Statement:
    entry, leases, lease = sql.tables.outbox.c, sql.tables.leases, sql.tables.leases.c
    users = sa.select(sa.func.count(entry.user_id.distinct())).where(
        entry.channel == given("channel"), is_open(sql)
    )
    is_its = lease.channel == given("channel")
    failures = sa.select(lease.failure).where(is_its, lease.failure.is_not(None))
    return sa.select(
        users.scalar_subquery(),
        users.where(entry.failures > 0).scalar_subquery(),
        failures.order_by(lease.busy_until.desc()).limit(1).scalar_subquery(),
        sql.has_row(leases, is_its, lease.holder.is_not(None), lease.busy_until > sql.now),
    )


def refusals_in_a_row(reader: Reader, channel: str) -> tuple[int, str | None]:
    """Count the users whose deliveries have failed for good since the last that was sent.

    With that comes the latest answer. It looks a day back.
    """
    rows = reader.query(_latest_attempts, channel=channel, since=reader.clock() - timedelta(days=1))
    failed = list(takewhile(lambda row: row[1] != outcomes.SENT, rows))
    return len({user_id for user_id, _, _ in failed}), failed[0][2] if failed else None


def _latest_attempts(sql: Sql) -> Statement:
    line = sql.tables.deliveries.c
    was_tried = line.outcome.in_([outcomes.SENT, outcomes.REFUSED, outcomes.GAVE_UP])
    is_recent = line.channel == given("channel"), line.settled_at > sql.time("since")
    lines = sa.select(line.user_id, line.outcome, line.detail).where(was_tried, *is_recent)
    return lines.order_by(line.settled_at.desc()).limit(1000)
