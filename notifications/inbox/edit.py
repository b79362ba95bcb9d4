"""Marks and removes notifications, for Python calls, routes and commands alike.

The functions check their input, and return a change for their caller to add to a transaction.
"""

from __future__ import annotations

from dataclasses import dataclass

import sqlalchemy as sa

from .. import validate
from ..db.changes import Change
from ..db.reader import Reader
from ..db.sql import Sql
from ..db.statements import Expression, Statement, given
from ..db.writer import Users, Writer
from ..tenants import Tenant, prefix_of, stored_id
from . import read
from .selection import Selection, Shape, by_index, table_of, where

# A removal of more rows wakes all of its tenant's streams. To name each user would keep every lock
# for longer than the delete does.
MOST_OWNERS = 2000


def mark_read(user_id: str, **selectors: object) -> Mark:
    validate.exactly_one(**selectors)
    return Mark(Selection.checked(user_id, None, **selectors), read=True)


def mark_all_read(user_id: str, **selectors: object) -> Mark:
    return Mark(Selection.checked(user_id, None, **selectors), read=True)


def mark_unread(user_id: str, ids: object) -> Mark:
    return Mark(Selection(user_id, ids=validate.ids(ids)), read=False)


def remove(user_id: str, **selectors: object) -> Remove:
    validate.exactly_one(**selectors)
    return Remove(Selection.checked(user_id, None, **selectors))


def retract(tenant: Tenant | None, **selectors: object) -> Remove:
    validate.exactly_one(**selectors)
    return Remove(Selection.checked(None, prefix_of(tenant), **selectors))


def forget_subject(tenant: Tenant | None, subject: object) -> ForgetSubject:
    return ForgetSubject(
        Selection(None, subject=validate.subject(subject), prefix=prefix_of(tenant))
    )


def forget(tenant: Tenant | None, user_id: object) -> Forget:
    return Forget(stored_id(tenant, validate.user_id(user_id)), prefix_of(tenant))


@dataclass(frozen=True, slots=True)
class Mark(Change):
    selection: Selection
    read: bool

    @property
    def recipients(self) -> Users:
        return self.selection.users

    def is_needless(self, reader: Reader) -> bool:
        # Marking a subject is for every view of its page, and then there is seldom anything new.
        return self.selection.subject is not None and not read.unread(reader, self.selection)

    def unread_after(self, reader: Reader) -> int:
        return read.unread_if(reader, self.selection, as_unread=not self.read)

    def apply(self, writer: Writer) -> None:
        chosen = self.selection
        writer.require_locked(chosen.users)
        for feature in writer.features:
            feature.before_marking(writer, chosen, read=self.read)
        marked = sum(writer.count(_mark, p.shape, self.read, **vars(p)) for p in chosen.parts)
        if chosen.ids is None or marked < len(chosen.ids):
            marked += sum(each.mark(writer, chosen, read=self.read) for each in writer.features)
        if marked:
            writer.wakeups.inbox += chosen.users or ()


def _mark(sql: Sql, shape: Shape, read: bool) -> Statement:
    return by_index(sql, marking(sql, where(sql, shape), read), shape, unread_only=read)


def marking(sql: Sql, condition: Expression, read: bool) -> sa.sql.Update:
    inbox = sql.tables.notifications
    is_changed = inbox.c.read_at.is_(None) if read else inbox.c.read_at.is_not(None)
    return (
        inbox.update().where(is_changed, condition).values(read_at=sql.now if read else sa.null())
    )


@dataclass(frozen=True, slots=True)
class Remove(Change):
    """Removes notifications from the inbox, and from wherever a feature holds them."""

    selection: Selection

    @property
    def recipients(self) -> Users:
        return self.selection.users

    def unread_after(self, reader: Reader) -> int:
        return read.unread_if(reader, self.selection, as_unread=False)

    def apply(self, writer: Writer) -> None:
        writer.require_locked(self.selection.users)
        delete_and_wake(writer, self.selection)
        for feature in writer.features:
            feature.remove(writer, self.selection)


def delete_and_wake(writer: Writer, chosen: Selection) -> None:
    users = chosen.users
    if users is None:
        rows = writer.query(_owners, chosen.shape, limit=MOST_OWNERS + 1, **vars(chosen))
        users = [user_id for (user_id,) in rows]
    if not delete(writer, chosen):
        return
    if chosen.users is None and len(users) > MOST_OWNERS:
        writer.wakeups.all_inbox.append(chosen.prefix or "")
    else:
        writer.wakeups.inbox += users


def delete(writer: Writer, chosen: Selection) -> int:
    """Delete whole items, of users who are locked, and return their number."""
    if writer.removed is not None:
        writer.removed += read.with_users(writer, chosen)
    for feature in writer.features:
        feature.before_deleting(writer, chosen)
    return writer.count(delete_rows, chosen.shape, **vars(chosen))


def _owners(sql: Sql, shape: Shape) -> Statement:
    owners = sa.select(table_of(sql, shape).c.user_id).where(where(sql, shape))
    return owners.limit(sql.walk_limit(given("limit")))


def delete_rows(sql: Sql, shape: Shape) -> Statement:
    """Only the items' own rows, as a move needs: unlike ``delete``, it leaves a group its calls."""
    return table_of(sql, shape).delete().where(where(sql, shape))


def delete_users_rows(sql: Sql, role: str) -> Statement:
    """Delete the given user's rows from the table that has this role."""
    table: sa.Table = getattr(sql.tables, role)
    return table.delete().where(where(sql, frozenset({"user_id"}), table))


@dataclass(frozen=True, slots=True)
class ForgetSubject(Change):
    """Deletes all that any of a tenant's users has about a subject, or about one below it."""

    selection: Selection

    @property
    def recipients(self) -> Users:
        return None

    def apply(self, writer: Writer) -> None:
        Remove(self.selection).apply(writer)
        for feature in writer.features:
            feature.forget_subject(writer, self.selection)


@dataclass(frozen=True, slots=True)
class Forget(Change):
    """Deletes all that is stored for a user, and all that they caused in other inboxes."""

    user_id: str
    prefix: str  # that of their tenant

    @property
    def recipients(self) -> Users:
        return None

    def apply(self, writer: Writer) -> None:
        Remove(Selection(self.user_id)).apply(writer)
        for feature in writer.features:
            feature.forget(writer, self.user_id)
        for actor_id in actor_ids(self.user_id, self.prefix):
            Remove(Selection(None, actor_id=actor_id, prefix=self.prefix)).apply(writer)
            for feature in writer.features:
                feature.forget_actor(writer, actor_id, self.prefix)


def actor_ids(user_id: str, prefix: str) -> list[str]:
    """An actor's id is stored as the host gave it, which may have been with its tenant."""
    return list(dict.fromkeys([user_id.removeprefix(prefix), user_id]))
