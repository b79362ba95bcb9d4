"""Archives items until a time, and then brings them back as news."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime, timezone

import sqlalchemy as sa

from ... import validate
from ...db.changes import Change, UsersChange
from ...db.reader import Reader
from ...db.sql import MAX_UNREAD, Sql
from ...db.statements import Expression, Statement
from ...db.writer import Users, Writer
from ...inbox import read
from ...inbox.edit import delete_rows
from ...inbox.selection import Selection, Shape
from ...inbox.send import Notify
from ...item import parse_time
from ...state import State
from ...tenants import has_own_tables
from ..groups.rejoin import take_in_the_open_group
from .moves import PutAway, columns_of_both, copy_across

# Each takes a few statements, and one commit must hold no lock for long.
ITEMS_PER_COMMIT = 100


def can_snooze(state: State) -> bool:
    return state.background is not None and not has_own_tables(state.tenants.current())


def snooze(state: State, user_id: str, ids: object, until: object) -> Change:
    checked, when = validate.ids(ids), validate.moment("until", until)
    state.require_runner("snooze")
    now = datetime.now(timezone.utc)
    return PutAway(user_id, checked, when) if when > now else _ReturnNow(user_id, checked, now)


@dataclass(frozen=True, slots=True)
class _ReturnNow(UsersChange):
    issues_ids = True

    ids: list[int]
    now: datetime

    def unread_after(self, reader: Reader) -> int:
        chosen = Selection(self.user_id, ids=self.ids)
        archived = read.newest_rows(reader, replace(chosen, archived=True), MAX_UNREAD)
        unread = read.unread_if(reader, chosen, as_unread=True, announcements_too=False)
        return min(unread + len(archived), MAX_UNREAD)

    def apply(self, writer: Writer) -> None:
        PutAway(self.user_id, self.ids, self.now).apply(writer)
        BringBack(dict.fromkeys(self.ids, self.user_id), self.now).apply(writer)


@dataclass
class BringBack(Change):
    """Any number of processes may try at once. Each moves what is still due under the locks.

    A mute or a switch keeps no item from returning, as its user has asked for just that.
    """

    issues_ids = True

    owners: dict[int, str]  # the user of each id in the archive
    now: datetime
    # Once it is applied: when each was due, and for how many recipients.
    moved: list[tuple[datetime, int]] = field(default_factory=list)

    @classmethod
    def find(cls, reader: Reader, now: datetime) -> BringBack | None:
        owners = dict(reader.query(_due, now=now))
        return cls(owners, now) if owners else None

    @property
    def recipients(self) -> Users:
        return self.owners.values()

    def apply(self, writer: Writer) -> None:
        self.moved = []
        due = writer.query(_still_due, ids=list(self.owners), now=self.now)
        for id, user_id, type, subject, group_id, until in due:
            if user_id == self.owners[id]:
                content, time = {"type": type, "subject": subject}, parse_time(until)
                call = Notify([user_id], content, None, False, time, is_whole_item=True)
                _return(writer, call, id, group_id)
                self.moved.append((time, 1))


def _return(writer: Writer, call: Notify, id: int, group_id: str | None) -> None:
    """The features see it as a call, so it goes out on the channels of its type."""
    [user_id] = call.user_ids
    chosen = Selection(user_id, ids=[id], archived=True)
    with call.storing(writer, call.user_ids):
        if group_id is not None:
            take_in_the_open_group(writer, call, group_id, id)
        writer.send(_copy_as_new, chosen.shape, **vars(chosen))
        writer.send(delete_rows, chosen.shape, **vars(chosen))
    writer.wakeups.new.append(user_id)
    writer.wakeups.inbox.append(user_id)


def first_return(sql: Sql) -> Expression:
    until = sql.tables.archive.c.snoozed_until
    return sa.select(sa.func.min(until)).where(until.is_not(None)).scalar_subquery()


def _due(sql: Sql) -> Statement:
    item = sql.tables.archive.c
    due = sa.select(item.id, item.user_id).where(item.snoozed_until <= sql.time("now"))
    return due.order_by(item.snoozed_until, item.id).limit(sql.walk_limit(ITEMS_PER_COMMIT))


def _still_due(sql: Sql) -> Statement:
    item = sql.tables.archive.c
    about = item.type, item.subject, item.group_id, sql.iso(item.snoozed_until)
    these = sql.by(sa.select(item.id, item.user_id, *about), "id", sql.tables.archive)
    is_due = sql.is_among(item.id, "ids"), item.snoozed_until <= sql.time("now")
    return these.where(*is_due).order_by(item.snoozed_until, item.id)


def _copy_as_new(sql: Sql, shape: Shape) -> Statement:
    archive = sql.tables.archive
    values = columns_of_both(sql, archive) | {"created_at": archive.c.snoozed_until}
    del values["id"], values["read_at"]
    return sql.or_skip_taken_keys(copy_across(sql, shape, values))
