"""Settles the entries that must never be sent. Each keeps its outcome until ``log`` files it."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from ...db.sql import Sql
from ...db.statements import Expression, Statement, given
from ...db.writer import Writer
from ...declared import INBOX
from ...inbox.selection import Selection, Shape, where
from ...subject import covering
from ..mutes.rules import is_over
from . import outcomes
from .entries import NEVER, is_open, on_the_channel


def settle(sql: Sql, outcome: Any, *conditions: Expression, **more: Any) -> sa.sql.Update:
    """Give the open entries that meet these conditions their outcome. Pass ``never=NEVER``."""
    values = {"outcome": outcome, "settled_at": sql.now, "waits_from": sql.time("never"), **more}
    return sql.tables.outbox.update().where(is_open(sql), *conditions).values(values)


def settle_needless(writer: Writer, user_ids: list[str], channel: str | None = None) -> None:
    """Settle the entries whose item was read or removed, or whose call has left its group."""
    writer.require_locked(user_ids)
    writer.send(_needless, channel is not None, user_ids=user_ids, channel=channel, never=NEVER)


def _needless(sql: Sql, of_one_channel: bool) -> Statement:
    outbox = sql.tables.outbox
    these = (
        on_the_channel(sql, outbox)
        if of_one_channel
        else sql.is_among(outbox.c.user_id, "user_ids")
    )
    outcome, since = why_needless(sql)
    return settle(sql, outcome, these, is_needless(sql), settled_at=since)


def is_needless(sql: Sql) -> Expression:
    inbox, entry = sql.tables.notifications, sql.tables.outbox.c
    is_unread = inbox.c.read_at.is_(None)
    # These name no user, or the planner might read all of that user's inbox.
    has_item = sql.has_row(inbox, is_unread, inbox.c.id == entry.item_id, by="id")
    # A group's id changes with each call.
    has_group = sql.has_row(inbox, is_unread, inbox.c.group_id == entry.group_id, by="group")
    return sa.case(
        (entry.group_id.is_(None), ~has_item), else_=~(has_group & has_call(sql, sql.tables.outbox))
    )


def why_needless(sql: Sql) -> tuple[Expression, Expression]:
    """The outcome of such an entry, and its time."""
    read_at = of_its_item(sql, "read_at")
    outcome = sa.case((read_at.is_not(None), outcomes.READ_FIRST), else_=outcomes.REMOVED)
    return outcome, sa.func.coalesce(read_at, sql.now)


def has_call(sql: Sql, entries: sa.sql.FromClause) -> Expression:
    """The condition that an entry names no call, or one that is still in its group."""
    calls, entry = sql.tables.calls, entries.c
    return entry.follows.is_(None) | sql.has_row(
        calls, calls.c.group_id == entry.group_id, calls.c.follows == entry.follows
    )


def of_its_item(sql: Sql, column: str) -> Expression:
    """A column of an entry's item, in the inbox or in the archive."""
    entry = sql.tables.outbox.c

    def by(name: str, value: Expression, indexes: tuple[str, str]) -> Expression:
        found = []
        for table, index in zip(
            (sql.tables.notifications, sql.tables.archive), indexes, strict=True
        ):
            item = sa.select(table.c[column]).where(table.c[name] == value).correlate_except(table)
            found.append(sql.by(item, index, table).limit(1).scalar_subquery())
        return sa.func.coalesce(*found)

    of_the_group = by("group_id", entry.group_id, ("group", "archive_group"))
    return sa.case(
        (entry.group_id.is_(None), by("id", entry.item_id, ("id", "id"))), else_=of_the_group
    )


def settle_unwanted(writer: Writer, chosen: Selection, channel: str | None = None) -> None:
    """The user has muted these, or turned them off: on one channel, or wherever they may."""
    if writer.declarations.has_channels:
        writer.require_locked(chosen.users)
        options = chosen.shape, channel is not None
        writer.send(_unwanted, *options, channel=channel, never=NEVER, **vars(chosen))


def _unwanted(sql: Sql, shape: Shape, of_one_channel: bool) -> Statement:
    outbox = sql.tables.outbox
    which = outbox.c.channel == given("channel") if of_one_channel else ~outbox.c.required
    these = where(sql, shape, outbox), which
    if "subject" in shape:
        return _settle_unless_needless(sql, outcomes.MUTED, *these, ~_is_watched_more_nearly(sql))
    return _settle_unless_needless(sql, outcomes.TURNED_OFF, *these)


def _settle_unless_needless(sql: Sql, outcome: str, *conditions: Expression) -> Statement:
    """What was read or removed before has that outcome."""
    was, (why, since) = is_needless(sql), why_needless(sql)
    time = sa.case((was, since), else_=sql.now)
    return settle(sql, sa.case((was, why), else_=outcome), *conditions, settled_at=time)


def _is_watched_more_nearly(sql: Sql) -> Expression:
    """The condition that a watch below the given ``subject`` covers the entry."""
    watches, watch, entry = sql.tables.watches, sql.tables.watches.c, sql.tables.outbox.c
    is_between = watch.subject > given("subject"), is_over(watch.subject, entry.subject)
    is_theirs = watch.user_id == entry.user_id
    return sql.has_row(watches, is_theirs, *is_between, by="id")


def settle_missed(writer: Writer, user_ids: list[str], channel: str) -> None:
    """What ``settle_unwanted`` could not see, as on an old snapshot, or since an unwatch."""
    writer.send(_turned_off, user_ids=user_ids, channel=channel, never=NEVER)
    rows = writer.query(_subjects, user_ids=user_ids, channel=channel)
    if above := {each for (subject,) in rows for each in covering(subject)}:
        for user_id, subject in writer.query(_mutes, user_ids=user_ids, subjects=sorted(above)):
            settle_unwanted(writer, Selection(user_id, subject=subject))


def _turned_off(sql: Sql) -> Statement:
    outbox, entry, switch = sql.tables.outbox, sql.tables.outbox.c, sql.tables.preferences.c
    is_off = sql.has_row(
        sql.tables.preferences,
        switch.user_id == entry.user_id,
        switch.type.in_([entry.type, ""]),
        ~switch.enabled,
        (switch.channel == given("channel")) | ((switch.channel == INBOX) & ~entry.required),
    )
    return settle(sql, outcomes.TURNED_OFF, on_the_channel(sql, outbox), is_off)


def _subjects(sql: Sql) -> Statement:
    outbox = sql.tables.outbox
    subjects = sa.select(outbox.c.subject).distinct()
    return subjects.where(on_the_channel(sql, outbox), is_open(sql), outbox.c.subject.is_not(None))


def _mutes(sql: Sql) -> Statement:
    mute = sql.tables.mutes.c
    return sa.select(mute.user_id, mute.subject).where(
        sql.is_among(mute.user_id, "user_ids"), sql.is_among(sql.bytewise(mute.subject), "subjects")
    )
