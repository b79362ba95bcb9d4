"""Reads the outbox, with no lock."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

from ...inbox.read import Reader
from ...item import Row, parse_time

MAX_ITEMS = 100
ENTRIES_PER_LOOK = 200
_MILLISECOND = timedelta(milliseconds=1)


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


def clock(reader: Reader, at: datetime | None = None) -> datetime:
    """The database's time, or ``at``. Times are read to the millisecond, so it is rounded up."""
    if at is None:
        [(now,)] = reader.query(f"SELECT {reader.sql.iso(reader.sql.now)}", {})
        at = parse_time(now)
    return at.replace(microsecond=at.microsecond // 1000 * 1000) + _MILLISECOND


def due_users(reader: Reader, timing: Timing, now: datetime) -> list[str]:
    """Some of those who have waited longest."""
    sql = reader.sql
    rows = reader.query(
        f"SELECT user_id FROM {sql.outbox} WHERE channel = :channel AND waits_from <= :ripe "
        f"ORDER BY waits_from {sql.limit(ENTRIES_PER_LOOK)}",
        {"channel": timing.channel, "ripe": sql.pack_time(now - timing.delay)},
    )
    return list(dict.fromkeys(user_id for (user_id,) in rows))


def seconds_until_due(
    reader: Reader, timings: list[Timing]
) -> tuple[datetime, dict[Timing, float]]:
    """The time, and the wait of each channel that has entries. It is negative when overdue."""
    sql = reader.sql
    # A parameter's name can't have a digit.
    params = {"c" * (n + 1): timing.channel for n, timing in enumerate(timings)}
    firsts = [f"(SELECT min(waits_from) FROM {sql.outbox} WHERE channel = :{c})" for c in params]
    [(time, *starts)] = reader.query(
        f"SELECT {', '.join(map(sql.iso, [sql.now, *firsts]))}", params
    )
    now = clock(reader, parse_time(time))
    return now, {
        timing: (parse_time(start) + timing.delay - now).total_seconds()
        for timing, start in zip(timings, starts, strict=True)
        if start is not None
    }


def unsent(reader: Reader, channel: str, user_id: str, first_id: int) -> tuple[list[Row], int]:
    """The newest of the user's unread items that have an entry, oldest first.

    With them comes the number of older ones.
    """
    sql = reader.sql
    queued = f"FROM {sql.outbox} WHERE user_id = :user AND channel = :channel"
    source = (
        f"FROM {sql.table_by('unread')} "
        f"WHERE {sql.is_user(':user')} AND read_at IS NULL AND id >= :first "
        f"AND (id IN (SELECT item_id {queued}) OR group_id IN (SELECT group_id {queued}))"
    )
    params = {"user": user_id, "channel": channel, "first": first_id}
    found = reader.query(
        f"SELECT {sql.row_columns} {source} ORDER BY user_id DESC, id DESC {sql.limit(MAX_ITEMS)}",
        params,
    )
    rows, older = [Row._make(values) for values in reversed(found)], 0
    if len(rows) == MAX_ITEMS:
        [(older,)] = reader.query(
            f"SELECT count(*) {source} AND id < :oldest", {**params, "oldest": rows[0].id}
        )
    return rows, older


def health(reader: Reader, channel: str) -> Health:
    sql = reader.sql
    users = f"SELECT count(DISTINCT user_id) FROM {sql.outbox} WHERE channel = :channel"
    leases = f"{sql.leases} WHERE channel = :channel"
    [(waiting, failing, failure, is_being_sent)] = reader.query(
        f"SELECT ({users}), ({users} AND failures > 0), "
        f"(SELECT failure FROM {leases} AND failure IS NOT NULL ORDER BY busy_until DESC LIMIT 1), "
        + sql.has_row(f"{leases} AND holder IS NOT NULL AND busy_until > {sql.now}"),
        {"channel": channel},
    )
    return Health(waiting, failing, failure, bool(is_being_sent))
