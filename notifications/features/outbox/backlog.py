"""Reads the outbox, with no lock."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression, Select, Statement, given
from ...item import Row, parse_time
from .entries import of_urgency

MAX_ITEMS = 100
ENTRIES_PER_LOOK = 200


@dataclass(frozen=True, slots=True)
class Timing:
    """A channel, as the outbox knows it."""

    channel: str
    delay: timedelta
    min_interval: timedelta


@dataclass(frozen=True, slots=True)
class Health:
    waiting: int  # users
    failing: int  # those of them whose last attempt failed
    failure: str | None  # why, for one of them
    is_being_sent: bool
    longest_wait: float  # in seconds


def due_users(reader: Reader, timing: Timing, now: datetime) -> list[str]:
    """List some of the users who have waited longest."""
    rows = reader.query(_due_users, channel=timing.channel, ripe=now - timing.delay)
    return list(dict.fromkeys(user_id for (user_id,) in rows))


def _due_users(sql: Sql) -> Statement:
    entry = sql.tables.outbox.c
    is_due = entry.channel == given("channel"), entry.waits_from <= sql.time("ripe")
    due = sa.select(entry.user_id).where(*is_due).order_by(entry.waits_from)
    return due.limit(sql.walk_limit(ENTRIES_PER_LOOK))


def seconds_until_due(
    reader: Reader, timings: list[Timing]
) -> tuple[datetime, dict[Timing, float]]:
    """The time, and the wait of each channel that has entries. It is negative when overdue."""
    [(time, *starts)] = reader.query(_now_and_first_waits, *[each.channel for each in timings])
    now = reader.clock(parse_time(time))
    return now, {
        timing: (parse_time(start) + timing.delay - now).total_seconds()
        for timing, start in zip(timings, starts, strict=True)
        if start is not None
    }


def _now_and_first_waits(sql: Sql, *channels: str) -> Statement:
    entry = sql.tables.outbox.c
    first = sa.select(sa.func.min(entry.waits_from))
    firsts = [first.where(entry.channel == channel).scalar_subquery() for channel in channels]
    return sa.select(*map(sql.iso, [sql.now, *firsts]))


def unsent(
    reader: Reader, channel: str, user_id: str, first_id: int, is_urgent: bool
) -> tuple[list[Row], int]:
    """The newest of the user's unread items that have an entry, oldest first.

    With them comes the number of older ones.
    """
    values = {"user_id": user_id, "channel": channel, "first": first_id}
    rows = [Row._make(row) for row in reversed(reader.query(_newest_unsent, is_urgent, **values))]
    if len(rows) < MAX_ITEMS:
        return rows, 0
    return rows, reader.value(_count_older, is_urgent, oldest=rows[0].id, **values)


def _unsent(sql: Sql, is_urgent: bool, *columns: Expression) -> Select:
    item, entry = sql.tables.notifications.c, sql.tables.outbox.c
    is_users = (
        entry.user_id == given("user_id"),
        entry.channel == given("channel"),
        of_urgency(sql, is_urgent),
    )
    ids, groups = (sa.select(column).where(*is_users) for column in (entry.item_id, entry.group_id))
    return sql.by(sql.in_id_order(given("user_id"), *columns, newest_first=True), "unread").where(
        item.read_at.is_(None),
        item.id >= given("first"),
        item.id.in_(ids) | item.group_id.in_(groups),
    )


def _newest_unsent(sql: Sql, is_urgent: bool) -> Statement:
    return _unsent(sql, is_urgent, *sql.row()).limit(sql.walk_limit(MAX_ITEMS))


def _count_older(sql: Sql, is_urgent: bool) -> Statement:
    is_older = sql.tables.notifications.c.id < given("oldest")
    return _unsent(sql, is_urgent, sa.func.count()).where(is_older).order_by(None)


def health(reader: Reader, channel: str) -> Health:
    [(waiting, failing, failure, is_being_sent, first, now)] = reader.query(
        _health, channel=channel
    )
    wait = parse_time(now) - parse_time(first or now)
    return Health(waiting, failing, failure, bool(is_being_sent), wait.total_seconds())


def _health(sql: Sql) -> Statement:
    entry, leases, lease = sql.tables.outbox.c, sql.tables.leases, sql.tables.leases.c
    users = sa.select(sa.func.count(entry.user_id.distinct())).where(
        entry.channel == given("channel")
    )
    is_its = lease.channel == given("channel")
    failures = sa.select(lease.failure).where(is_its, lease.failure.is_not(None))
    return sa.select(
        users.scalar_subquery(),
        users.where(entry.failures > 0).scalar_subquery(),
        failures.order_by(lease.busy_until.desc()).limit(1).scalar_subquery(),
        sql.has_row(leases, is_its, lease.holder.is_not(None), lease.busy_until > sql.now),
        sql.iso(users.with_only_columns(sa.func.min(entry.queued_at)).scalar_subquery()),
        sql.iso(sql.now),
    )
