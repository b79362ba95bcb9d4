"""Moves notifications from the schedule to the inbox, when they are due.

Any number of processes may try at once. Each reads what is due with no lock, takes the recipients'
locks, and moves what is still there, all in one commit.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from ...db.changes import Change
from ...db.sends import Notify
from ...db.writer import Users, Writer
from ...inbox.read import Reader
from ...item import CONTENT_COLUMNS, parse_time

# One commit moves at most this much, so that it holds no lock for long.
RECIPIENTS_PER_COMMIT = 2000
CALLS_PER_COMMIT = 25


def seconds_until_due(reader: Reader) -> float | None:
    """By the database's clock. It is negative for what is overdue, and None if nothing waits."""
    sql = reader.sql
    [(first, now)] = reader.query(
        f"SELECT {sql.iso(f'(SELECT min(deliver_at) FROM {sql.schedule})')}, {sql.iso(sql.now)}", {}
    )
    return None if first is None else (parse_time(first) - parse_time(now)).total_seconds()


def newest_waiting(reader: Reader, user_id: str) -> int:
    """The user's highest id in the schedule, or 0."""
    statement = f"SELECT max(id + 0) FROM {reader.sql.schedule} WHERE user_id = :user"
    [(id,)] = reader.query(statement, {"user": user_id})
    return int(id or 0)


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
        sql = reader.sql
        rows = reader.query(
            f"SELECT id, user_id, batch FROM {sql.schedule} "
            f"WHERE deliver_at <= {f'(SELECT {sql.now})' if at is None else ':at'} "
            f"ORDER BY deliver_at, id {sql.limit(RECIPIENTS_PER_COMMIT)}",
            {"at": at and sql.pack_time(at)},
        )
        owners: dict[int, str] = {}
        batches: set[str] = set()
        for id, user_id, batch in rows:
            if batch not in batches and len(batches) == CALLS_PER_COMMIT:
                break
            batches.add(batch)
            owners[id] = user_id
        return cls(owners, batches) if owners else None

    @property
    def recipients(self) -> Users:
        return self.owners.values()

    def apply(self, writer: Writer) -> None:
        sql = writer.sql
        these = f"FROM {sql.schedule} WHERE {sql.is_among('id', ':ids', 'bigint')}"
        found = {"ids": sql.pack(list(self.owners))}
        # Asked again under the locks: another process may have moved or cancelled some.
        batches: dict[str, list[int]] = {}
        for id, batch in writer.query(f"SELECT id, batch {these} ORDER BY deliver_at, id", found):
            if batch in self.batches:  # SQLite may have given the id to another call since
                batches.setdefault(batch, []).append(id)
        calls = writer.query(
            f"SELECT batch, {sql.iso('deliver_at')}, {sql.key}, {sql.content_columns} {these} "
            "ORDER BY deliver_at, id",
            {"ids": sql.pack([ids[0] for ids in batches.values()])},
        )
        due_ids = {"ids": sql.pack([id for ids in batches.values() for id in ids])}
        writer.send(f"DELETE {these}", due_ids)  # first, which frees their keys
        self.moved = []
        for batch, deliver_at, key, *values in calls:
            user_ids = [self.owners[id] for id in batches[batch]]
            content, due = dict(zip(CONTENT_COLUMNS, values, strict=True)), parse_time(deliver_at)
            # A user who had opted out when it was scheduled has kept an item with this key.
            replaces = key is not None and not writer.rules_of(content["type"]).group
            Notify(user_ids, content, key, replaces, was_due_at=due).apply(writer)
            self.moved.append((due, len(user_ids)))
