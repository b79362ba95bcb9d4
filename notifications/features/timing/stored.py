"""Reads users' timing and quiet hours."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import time

import sqlalchemy as sa

from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression, Statement, given
from ...item import parse_time
from .times import Period, QuietHours, Times

ALL_CHANNELS = ""  # in the row of the quiet hours


def of_users(reader: Reader, channel: str, user_ids: Sequence[str]) -> defaultdict[str, Times]:
    found: defaultdict[str, Times] = defaultdict(Times)
    rows = reader.query(_of_users, channel=channel, user_ids=user_ids)
    for user_id, every, weekday, starts, ends, zone, counts_from in rows:
        start = time.fromisoformat(starts)
        if ends is None:
            period = Period(every, start, weekday, zone, parse_time(counts_from))
            found[user_id] = replace(found[user_id], period=period)
        else:
            quiet = QuietHours(start, time.fromisoformat(ends), zone)
            found[user_id] = replace(found[user_id], quiet=quiet)
    return found


def of_user(reader: Reader, channel: str, user_id: str) -> Times:
    return of_users(reader, channel, [user_id])[user_id]


def _of_users(sql: Sql) -> Statement:
    row = sql.tables.timings.c
    setting = row.every, row.weekday, row.starts, row.ends, row.timezone, sql.iso(row.counts_from)
    is_wanted = row.channel.in_([given("channel"), ALL_CHANNELS])
    return sa.select(row.user_id, *setting).where(sql.is_among(row.user_id, "user_ids"), is_wanted)


def has_period(sql: Sql, user: Expression) -> Expression:
    """The condition that the user gets the given ``channel`` daily or weekly."""
    row = sql.tables.timings.c
    is_theirs = row.user_id == user, row.channel == given("channel")
    return sql.has_row(sql.tables.timings, *is_theirs, row.every.is_not(None))


def note_sent(sql: Sql) -> Statement:
    """The given users' daily or weekly delivery was made ``now``, so that time is used up."""
    timings, row = sql.tables.timings, sql.tables.timings.c
    are_theirs = sql.is_among(row.user_id, "user_ids"), row.channel == given("channel")
    return timings.update().where(*are_theirs).values(counts_from=sql.time("now"))
