"""Moves notifications from the schedule to the inbox, when they are due.

Any number of processes may try at once. Each reads what is due with no lock, takes the recipients'
locks, and moves what is still there, all in one commit.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from ...db.changes import Change
from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression, Statement, given
from ...db.writer import Users, Writer
from ...inbox.send import Notify
from ...item import CONTENT_COLUMNS, parse_time
from ..archive.snoozing import BringBack, first_return

# One commit moves at most this much, so that it holds no lock for long.
RECIPIENTS_PER_COMMIT = 2000
CALLS_PER_COMMIT = 25


def seconds_until_due(reader: Reader) -> float | None:
    """Ask the database's clock. It is negative for what is overdue, and None if nothing waits."""
    [(now, *firsts)] = reader.query(_now_and_firsts)
    waits = [parse_time(first) - parse_time(now) for first in firsts if first is not None]
    return min(waits).total_seconds() if waits else None


def _now_and_firsts(sql: Sql) -> Statement:
    first = sa.select(sa.func.min(sql.tables.schedule.c.deliver_at)).scalar_subquery()
    return sa.select(sql.iso(sql.now), sql.iso(first), sql.iso(first_return(sql)))


def find_due(reader: Reader, at: datetime | None = None) -> list[DeliverDue | BringBack]:
    """The first of what is due now, or ``at`` another time. Each is for one commit."""
    found = DeliverDue.find(reader, at), BringBack.find(reader, at or reader.clock())
    return [each for each in found if each is not None]


def newest_waiting(reader: Reader, user_id: str) -> int:
    """The user's highest id in the schedule, or 0."""
    return int(reader.value(_newest_waiting, user_id=user_id) or 0)


def _newest_waiting(sql: Sql) -> Statement:
    waiting = sql.tables.schedule.c
    return sa.select(sa.func.max(waiting.id + 0)).where(waiting.user_id == given("user_id"))


@dataclass
class DeliverDue(Change):
    issues_ids = True

    owners: dict[int, str]  # the user of each id in the schedule
    batches: set[str]
    # Once it is applied: when each call was due, and for how many recipients.
    moved: list[tuple[datetime, int]] = field(default_factory=list)

    @classmethod
    def find(cls, reader: Reader, at: datetime | None = None) -> DeliverDue | None:
        """The first of what is due now, or ``at`` another time."""
        owners: dict[int, str] = {}
        batches: set[str] = set()
        for id, user_id, batch in reader.query(
            _due, at is None, at=at, limit=RECIPIENTS_PER_COMMIT
        ):
            if batch not in batches and len(batches) == CALLS_PER_COMMIT:
                break
            batches.add(batch)
            owners[id] = user_id
        return cls(owners, batches) if owners else None

    @property
    def recipients(self) -> Users:
        return self.owners.values()

    def apply(self, writer: Writer) -> None:
        # Asked again under the locks: another process may have moved or cancelled some.
        batches: dict[str, list[int]] = {}
        for id, batch in writer.query(_batches, ids=list(self.owners)):
            if batch in self.batches:  # SQLite may have given the id to another call since
                batches.setdefault(batch, []).append(id)
        calls = writer.query(_calls, ids=[ids[0] for ids in batches.values()])
        # First, which frees their keys.
        writer.send(_delete, ids=[id for ids in batches.values() for id in ids])
        self.moved = []
        for batch, deliver_at, key, *values in calls:
            user_ids = [self.owners[id] for id in batches[batch]]
            content, due = dict(zip(CONTENT_COLUMNS, values, strict=True)), parse_time(deliver_at)
            # A user who had opted out when it was scheduled has kept an item with this key.
            replaces = key is not None and not writer.declarations.rules_of(content["type"]).group
            Notify(user_ids, content, key, replaces, created_at=due).apply(writer)
            self.moved.append((due, len(user_ids)))


def _due(sql: Sql, is_now: bool) -> Statement:
    waiting = sql.tables.schedule.c
    at = sa.select(sql.now).scalar_subquery() if is_now else sql.time("at")
    due = sa.select(waiting.id, waiting.user_id, waiting.batch).where(waiting.deliver_at <= at)
    return due.order_by(waiting.deliver_at, waiting.id).limit(sql.walk_limit(given("limit")))


def _batches(sql: Sql) -> Statement:
    return _in_order(sql, sql.tables.schedule.c.id, sql.tables.schedule.c.batch)


def _calls(sql: Sql) -> Statement:
    waiting = sql.tables.schedule.c
    content = [waiting[name] for name in ["key", *CONTENT_COLUMNS]]
    return _in_order(sql, waiting.batch, sql.iso(waiting.deliver_at), *content)


def _in_order(sql: Sql, *columns: Expression) -> Statement:
    waiting = sql.tables.schedule.c
    these = sa.select(*columns).where(sql.is_among(waiting.id, "ids"))
    return these.order_by(waiting.deliver_at, waiting.id)


def _delete(sql: Sql) -> Statement:
    return sql.tables.schedule.delete().where(sql.is_among(sql.tables.schedule.c.id, "ids"))
