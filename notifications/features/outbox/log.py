"""Writes the log of what became of each item on each channel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from ...db.changes import Change
from ...db.reader import Reader
from ...db.sql import Sql, insert_from
from ...db.statements import Expression, Statement, given
from ...db.writer import Users, Writer
from ...item import parse_time
from . import outcomes
from .entries import on_the_channel
from .settling import of_its_item

KEPT = timedelta(days=30)
ENTRIES_PER_COMMIT = 500
_LINE_BYTES = 4000  # at most, with its user's id and its detail


class Line(NamedTuple):
    user_id: str
    item_id: int
    outcome: str
    at: datetime
    detail: str | None = None


def write(writer: Writer, channel: str, lines: Iterable[Line]) -> Counter[str]:
    """Each takes the place of any that its item has. Return how many have each outcome."""
    latest = {(line.user_id, line.item_id): line for line in lines}.values()
    rows = [
        {
            "owner": user_id,
            "id": id,
            "outcome": outcome,
            "at": writer.sql.as_text(at),
            "why": detail,
        }
        for user_id, id, outcome, at, detail in latest
    ]
    for part in writer.in_parts(rows, bytes_each=_LINE_BYTES):
        writer.send(_upsert, channel=channel, rows=part)
    return Counter(line.outcome for line in latest)


def _upsert(sql: Sql) -> Statement:
    rows = sql.records("rows", owner="text", id="bigint", outcome="text", at="text", why="text")
    key = {"user_id": rows.c.owner, "item_id": rows.c.id, "channel": given("channel")}
    line = {"outcome": rows.c.outcome, "settled_at": sql.from_text(rows.c.at), "detail": rows.c.why}
    return sql.or_update(insert_from(sql.insert(sql.tables.deliveries), key | line, rows), *line)


@dataclass
class FileSettled(Change):
    """Moves some of one channel's settled entries from the outbox to the log."""

    channel: str
    user_ids: list[str]
    first_id: int
    last_id: int
    filed: Counter[str] = field(default_factory=Counter)  # by outcome, once it is applied

    @classmethod
    def find(cls, reader: Reader) -> FileSettled | None:
        rows = reader.query(_first_settled)
        if not rows:
            return None
        channel = rows[0][0]
        user_ids, ids = zip(*(rest for name, *rest in rows if name == channel), strict=True)
        return cls(channel, list(set(user_ids)), min(ids), max(ids))

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        these = {
            name: getattr(self, name) for name in ("channel", "user_ids", "first_id", "last_id")
        }
        lines = one_for_each_item(
            (group_id, Line(user_id, id, outcome, parse_time(at), detail))
            for group_id, user_id, id, outcome, at, detail in writer.query(_settled, **these)
        )
        self.filed = write(writer, self.channel, lines)
        writer.send(_delete_settled, **these)


def one_for_each_item(entries: Iterable[tuple[str | None, Line]]) -> list[Line]:
    """Make one line of a group's calls on one channel. They come oldest first, with its id.

    A call that still waits speaks for it, or else the latest that was not taken back.
    """
    weights = {outcomes.REMOVED: 0, outcomes.WAITING: 2}
    found: dict[object, Line] = {}
    for group_id, line in entries:
        old = found.get(key := group_id or line.item_id, line)
        speaker = max(line, old, key=lambda each: weights.get(each.outcome, 1))
        found[key] = speaker._replace(item_id=max(line.item_id, old.item_id))
    return list(found.values())


def has_settled(sql: Sql) -> Expression:
    outbox = sql.tables.outbox
    first = sa.select(sa.func.min(outbox.c.settled_at)).where(outbox.c.settled_at.is_not(None))
    return first.scalar_subquery().is_not(None)


def _first_settled(sql: Sql) -> Statement:
    entry = sql.tables.outbox.c
    rows = sa.select(entry.channel, entry.user_id, entry.item_id).where(
        entry.settled_at.is_not(None)
    )
    return rows.order_by(entry.settled_at).limit(sql.walk_limit(ENTRIES_PER_COMMIT))


def _are_settled(sql: Sql) -> Expression:
    entry = sql.tables.outbox.c
    is_in_range = entry.item_id.between(given("first_id"), given("last_id"))
    # By its outcome, as a condition on the time would invite the index of every user's.
    return on_the_channel(sql, sql.tables.outbox) & is_in_range & entry.outcome.is_not(None)


def _settled(sql: Sql) -> Statement:
    entry = sql.tables.outbox.c
    line = entry.user_id, item_id(sql), entry.outcome, sql.iso(entry.settled_at), entry.detail
    lines = sa.select(entry.group_id, *line).where(_are_settled(sql))
    return lines.order_by(entry.item_id)


def item_id(sql: Sql) -> Expression:
    """The id that an entry's item has now, as a group's changes with each call."""
    entry = sql.tables.outbox.c
    of_a_group = sa.func.coalesce(of_its_item(sql, "id"), entry.item_id)
    return sa.case((entry.group_id.is_(None), entry.item_id), else_=of_a_group)


def _delete_settled(sql: Sql) -> Statement:
    return sql.tables.outbox.delete().where(_are_settled(sql))
