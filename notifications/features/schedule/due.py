"""Moves notifications from the schedule to the inbox, when they are due.

Any number of processes may try at once. Each reads what is due with no lock, takes the recipients'
locks, and moves what is still there, all in one commit.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from ...db.changes import Change
from ...db.reader import Reader
from ...db.sql import Sql, insert_from
from ...db.statements import Statement, given
from ...db.writer import Users, Writer
from ...inbox.send import Audience, Notify
from ...item import CONTENT_COLUMNS, parse_time
from ..archive.snoozing import BringBack, first_return
from ..mutes.rules import has_muted_its_subject

# One commit moves at most this much, so that it holds no lock for long.
RECIPIENTS_PER_COMMIT = 2000
STEPS_PER_COMMIT = 25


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

    found: dict[int, tuple[str, str]]  # the user and the batch of each id in the schedule
    # Once it is applied: when each call was due, and for how many recipients.
    moved: list[tuple[datetime, int]] = field(default_factory=list)

    @classmethod
    def find(cls, reader: Reader, at: datetime | None = None) -> DeliverDue | None:
        """The first of what is due now, or ``at`` another time."""
        rows = reader.query(_due, at is None, at=at, limit=RECIPIENTS_PER_COMMIT)
        return cls({id: (user_id, batch) for id, user_id, batch in rows}) if rows else None

    @property
    def recipients(self) -> Users:
        return {user_id for user_id, _ in self.found.values()}

    def apply(self, writer: Writer) -> None:
        # Asked again under the locks: another process may have moved or cancelled some, and
        # SQLite may have given an id to another call since.
        rows = map(_Waiting._make, writer.query(_still_waiting, ids=list(self.found)))
        due = [row for row in rows if self.found[row.id] == (row.user_id, row.batch)]
        moved: Counter[tuple[str, str]] = Counter()
        for step, these in _steps(writer, due):
            (_call_again if step.batch else _copy_together)(writer, these)
            moved.update((row.batch, row.deliver_at) for row in these)
        self.moved = [(parse_time(time), recipients) for (_, time), recipients in moved.items()]


class _Waiting(NamedTuple):
    id: int
    user_id: str
    batch: str
    type: str
    deliver_at: str
    is_key_taken: bool  # by an item that its user kept, having opted out when this was scheduled


class _Step(NamedTuple):
    """What a few statements can deliver: at most one item for each user, all of one type."""

    turn: int  # how many of each user's items come before it
    type: str
    batch: str | None  # if it takes more than a copy, and so is for one call


def _steps(writer: Writer, due: list[_Waiting]) -> list[tuple[_Step, list[_Waiting]]]:
    """Those that don't fit are left for the next commit."""
    steps: dict[_Step, list[_Waiting]] = {}
    turns: Counter[str] = Counter()
    rules_of = cache(writer.declarations.rules_of)
    for row in due:
        is_apart = row.is_key_taken or rules_of(row.type).group
        step = _Step(turns[row.user_id], row.type, row.batch if is_apart else None)
        if step not in steps and len(steps) == STEPS_PER_COMMIT:
            break
        steps.setdefault(step, []).append(row)
        turns[row.user_id] += 1
    return sorted(steps.items(), key=lambda each: each[0].turn)


def _copy_together(writer: Writer, rows: list[_Waiting]) -> None:
    """The features see them as one call, so that they go out on the channels of their type."""
    for part in writer.in_parts(rows):
        ids, user_ids = [row.id for row in part], [row.user_id for row in part]
        content = {"type": part[0].type, "subject": None}
        call = Notify(user_ids, content, None, False, parse_time(part[0].deliver_at))
        with call.storing(writer, user_ids):
            writer.send(_copy, call.audience(writer), ids=ids, type=content["type"])
            writer.send(_delete, ids=ids)
        writer.wakeups.new += user_ids


def _call_again(writer: Writer, rows: list[_Waiting]) -> None:
    first = rows[0]
    [(key, *values)] = writer.query(_call, id=first.id)
    for part in writer.in_parts(rows):  # first, which frees their keys
        writer.send(_delete, ids=[row.id for row in part])
    content = dict(zip(CONTENT_COLUMNS, values, strict=True))
    replaces = key is not None and not writer.declarations.rules_of(first.type).group
    user_ids = [row.user_id for row in rows]
    Notify(user_ids, content, key, replaces, parse_time(first.deliver_at)).apply(writer)


def _due(sql: Sql, is_now: bool) -> Statement:
    waiting = sql.tables.schedule.c
    at = sa.select(sql.now).scalar_subquery() if is_now else sql.time("at")
    due = sa.select(waiting.id, waiting.user_id, waiting.batch).where(waiting.deliver_at <= at)
    return due.order_by(waiting.deliver_at, waiting.id).limit(sql.walk_limit(given("limit")))


def _still_waiting(sql: Sql) -> Statement:
    tables, waiting = sql.tables, sql.tables.schedule.c
    holders = {
        "key": tables.notifications,
        "archive_key": tables.archive,
        "calls_key": tables.calls,
    }
    has_key = [
        sql.has_row(table, table.c.key == waiting.key, table.c.user_id == waiting.user_id, by=index)
        for index, table in holders.items()
    ]
    is_taken = sa.case((waiting.key.is_(None), sa.false()), else_=sa.or_(*has_key))
    about = waiting.id, waiting.user_id, waiting.batch, waiting.type, sql.iso(waiting.deliver_at)
    these = sql.by(sa.select(*about, is_taken), "id", tables.schedule)
    return these.where(sql.is_among(waiting.id, "ids")).order_by(waiting.deliver_at, waiting.id)


def _call(sql: Sql) -> Statement:
    waiting = sql.tables.schedule.c
    content = [waiting[name] for name in ["key", *CONTENT_COLUMNS]]
    return sa.select(*content).where(waiting.id == given("id"))


def _copy(sql: Sql, audience: Audience) -> Statement:
    schedule, waiting = sql.tables.schedule, sql.tables.schedule.c
    values: dict[str, Any] = {name: waiting[name] for name in ["user_id", "key", *CONTENT_COLUMNS]}
    values["created_at"] = waiting.deliver_at
    values["actor_count"] = sa.case((waiting.actors.is_not(None), 1))
    conditions = audience.conditions(sql, waiting.user_id, for_the_inbox=True)
    if not audience.required:  # the audience has no subject, as each row has its own
        conditions.append(~has_muted_its_subject(sql, schedule))
    insert, these = sql.insert(sql.tables.notifications), sql.is_among(waiting.id, "ids")
    return sql.or_skip_taken_keys(insert_from(insert, values, schedule, these, *conditions))


def _delete(sql: Sql) -> Statement:
    return sql.tables.schedule.delete().where(sql.is_among(sql.tables.schedule.c.id, "ids"))
