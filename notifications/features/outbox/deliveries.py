"""Reads what became of a user's items on each channel: from the log, and from the outbox."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, tzinfo
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from ... import validate
from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Statement, given
from ...item import parse_time
from ...state import State
from ..timing.times import QUIET, Times
from . import forecast, log, outcomes, settling, waiting
from .entries import BY_THE_CHANNEL, is_open
from .waiting import Waiting

MOST = 1000
_WAITS_FOR = {
    waiting.DELAY: "the channel's delay, in which the user may read it",
    waiting.INTERVAL: "the channel's interval since the last delivery",
    waiting.RETRY: "a retry",
    "day": "the user's daily time",
    "week": "the user's weekly time",
    QUIET: "the end of the user's quiet hours",
    BY_THE_CHANNEL: "the time that the channel has asked for",
}
_NO_DEVICE = "The user has no device for this channel."


class DeliveryRecord(dict[str, Any]):
    """What became of one item on one channel, ready for ``jsonify``.

    Its fields are also attributes, where ``at`` is an aware datetime in UTC.
    """

    @property
    def item_id(self) -> int:
        return int(self["item_id"])

    @property
    def channel(self) -> str:
        return str(self["channel"])

    @property
    def outcome(self) -> str:
        return str(self["outcome"])

    @property
    def at(self) -> datetime:
        return parse_time(self["at"])

    @property
    def detail(self) -> str | None:
        return None if self["detail"] is None else str(self["detail"])


class _Entry(NamedTuple):
    first_id: int  # the one that its item had when the entry was made
    channel: str
    id: int
    group_id: str | None
    outcome: str | None
    at: str
    detail: str | None
    is_urgent: bool | None


def of_user(state: State, user_id: str, limit: object) -> list[DeliveryRecord]:
    limit = validate.whole("limit", limit, 1, MOST)
    with state.database.reading() as reader:
        now = reader.clock()
        # The outbox first: what leaves it meanwhile is then in the log, and not in neither.
        entries = sorted(map(_Entry._make, reader.query(_entries, user_id=user_id, limit=limit)))
        lines = reader.query(_lines, user_id=user_id, limit=limit, since=now - log.KEPT)
        channels = {row.channel for row in entries}
        waits = _waits(state, reader, user_id, channels)
    zone = cache(lambda: forecast.zone_of(state, user_id))

    def line_of(entry: _Entry) -> tuple[str | None, log.Line]:
        theirs, detail = waits.get((entry.channel, bool(entry.is_urgent))), entry.detail
        if entry.outcome is None and theirs:
            detail = _describe(theirs, now, zone)
        outcome = entry.outcome or outcomes.WAITING
        return entry.group_id, log.Line(user_id, entry.id, outcome, parse_time(entry.at), detail)

    found = {
        (id, channel): log.Line(user_id, id, outcome, parse_time(at), detail)
        for id, channel, outcome, at, detail in lines
    }
    for name in channels:
        for line in log.one_for_each_item(line_of(e) for e in entries if e.channel == name):
            logged = found.get((line.item_id, name))
            if logged is None or logged.outcome != outcomes.SENT:
                found[line.item_id, name] = line
    newest_first = sorted(found, key=lambda key: (found[key].at, key), reverse=True)
    return [_record(key[1], found[key]) for key in newest_first[:limit]]


def _record(channel: str, line: log.Line) -> DeliveryRecord:
    at = line.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    detail = line.detail or (_NO_DEVICE if line.outcome == outcomes.UNREACHABLE else None)
    return DeliveryRecord(
        item_id=line.item_id, channel=channel, outcome=line.outcome, at=at, detail=detail
    )


def _waits(
    state: State, reader: Reader, user_id: str, channels: set[str]
) -> dict[tuple[str, bool], Waiting]:
    return {
        (name, each.is_urgent): each
        for name in channels
        for each in waiting.read(reader, forecast.delays_of(state, name), [user_id])
    }


def _describe(entries: Waiting, now: datetime, zone: Callable[[], tzinfo | None]) -> str:
    standing, has_settings = entries.standing, entries.times != Times()
    if standing.is_held and (standing.busy_until or now) > now:
        return "A runner is at work on it."
    wait = forecast.last_wait(entries, now, zone() if has_settings else None)
    time = f"{wait.until:%Y-%m-%d %H:%M} UTC"
    text = f"It waits until {time}, for {_WAITS_FOR[wait.reason]}."
    if wait.until <= now:
        text = f"It waits for a runner, and has been due since {time}."
    has_failed = entries.has_failures and standing.failure
    return f"{text} The last attempt failed: {standing.failure}" if has_failed else text


def _entries(sql: Sql) -> Statement:
    """Reading an item doesn't touch the outbox, so what a runner would find is worked out here."""
    entry, (why, since) = sql.tables.outbox.c, settling.why_needless(sql)
    is_over = is_open(sql) & settling.is_needless(sql)
    outcome = sa.case((is_over, why), else_=entry.outcome)
    at = sa.case((is_over, since), else_=sa.func.coalesce(entry.settled_at, entry.queued_at))
    # A busy group has an entry for each call, which would use up the limit. Its latest speaks.
    others = sql.tables.outbox.alias("others")
    has_call = settling.has_call(sql, others)
    latest = sa.select(sa.func.max(others.c.item_id)).where(others.c.user_id == given("user_id"))
    # Of those that are still in it, and of those that were taken back.
    latest = latest.group_by(others.c.channel, others.c.group_id, others.c.outcome, has_call)
    is_shown = entry.group_id.is_(None) | entry.item_id.in_(latest)
    which = entry.item_id, entry.channel, log.item_id(sql), entry.group_id
    time = sql.iso(at).label("time")
    rows = sa.select(*which, outcome, time, entry.detail, entry.is_urgent)
    theirs = rows.where(entry.user_id == given("user_id"), is_shown)
    newest_first = theirs.order_by(time.desc(), entry.item_id.desc(), entry.channel.desc())
    return newest_first.limit(given("limit"))


def _lines(sql: Sql) -> Statement:
    line = sql.tables.deliveries.c
    lines = sa.select(
        line.item_id, line.channel, line.outcome, sql.iso(line.settled_at), line.detail
    )
    theirs = lines.where(line.user_id == given("user_id"), line.settled_at >= sql.time("since"))
    order = line.settled_at, line.item_id, line.channel
    return theirs.order_by(*map(sa.desc, order)).limit(given("limit"))
