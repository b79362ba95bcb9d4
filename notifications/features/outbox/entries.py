"""Adds entries to the outbox, and drops those that must never be sent."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

import sqlalchemy as sa

from ...db.rules import ListedChannel
from ...db.sql import Sql, insert_from
from ...db.statements import Expression, Statement, given
from ...db.writer import Writer
from ...declared import INBOX
from ...inbox.selection import Selection, Shape, where
from ...inbox.send import Notify
from ...subject import covering

# An urgent entry waits from this time, so it is due at once, whatever its channel's delay.
LONG_AGO = datetime(2000, 1, 1, tzinfo=timezone.utc)


def prepare(writer: Writer, call: Notify, user_ids: list[str]) -> Callable[[], None]:
    """Returns the function that adds an entry for each user who has got an item since now.

    If that replaces one that was still to be sent, it has waited as long, or an item that keeps
    changing would never go out.
    """
    rules = call.rules(writer)
    found = writer.query(_newest_and_replaced, call.replace, user_ids=user_ids, key=call.key)
    # Not the table's highest: under SERIALIZABLE, that read conflicts with every other insert.
    before = max(int(newest or 0) for _, newest, _ in found)
    rows = [{"owner": user_id, "old_id": replaced} for user_id, _, replaced in found]
    replaces, is_backdated = any(row["old_id"] for row in rows), call.created_at is not None
    options = replaces, is_backdated, rules.urgent, call.is_whole_item
    values = {"user_ids": user_ids, "rows": rows, "before": before, "required": rules.required}

    def add() -> None:
        for listed in rules.channels:
            writer.send(_insert, listed, *options, channel=listed.name, long_ago=LONG_AGO, **values)

    return add


def _newest_and_replaced(sql: Sql, replaces: bool) -> Statement:
    item, user = sql.tables.notifications.c, sql.each("user_ids").c.value
    has_the_key = item.user_id == user, item.key == given("key"), item.read_at.is_(None)
    replaced = sql.by(sa.select(item.id).where(*has_the_key), "key").scalar_subquery()
    return sa.select(user, sql.newest_id(user), replaced if replaces else sa.null())


def _insert(
    sql: Sql,
    listed: ListedChannel,
    replaces: bool,
    is_backdated: bool,
    is_urgent: bool,
    is_whole_item: bool,
) -> Statement:
    items, calls = sql.tables.notifications.alias("item"), sql.tables.calls
    item = items.c
    since: Expression = item.created_at
    if is_backdated:  # one that leaves the schedule late has been unread only since now
        since = sa.case((since < sql.now, sql.now), else_=since)
    if replaces:
        rows, old = sql.records("rows", owner="text", old_id="bigint"), sql.tables.outbox.alias()
        user = rows.c.owner
        is_replaced = (old.c.user_id == user) & (old.c.item_id == rows.c.old_id)
        source: Any = rows.outerjoin(old, is_replaced & (old.c.channel == given("channel")))
        since = sa.func.coalesce(old.c.queued_at, since)
    else:
        source = sql.each("user_ids")
        user = source.c.value
    latest_call = sa.select(sa.func.max(calls.c.follows)).where(calls.c.group_id == item.group_id)
    values = {
        **{name: item[name] for name in ("user_id", "group_id", "type", "subject")},
        **{name: given(name) for name in ("channel", "required")},
        "item_id": item.id,
        "follows": sa.null() if is_whole_item else latest_call.scalar_subquery(),
        "failures": sa.literal(0),
        "queued_at": since,
        "waits_from": sql.time("long_ago") if is_urgent else since,
        "is_urgent": sa.true() if is_urgent else sa.null(),
    }
    source = source.join(items, item.id == sql.newest_id(user))
    conditions = [item.id > given("before"), *_is_wanted(sql, listed, item)]
    return insert_from(sql.insert(sql.tables.outbox), values, source, *conditions)


def _is_wanted(sql: Sql, listed: ListedChannel, item: Any) -> list[Expression]:
    switches, devices, switch = sql.tables.preferences, sql.tables.devices, sql.tables.preferences.c
    is_its = switch.user_id == item.user_id, switch.channel == given("channel")
    conditions = [
        ~sql.has_row(switches, *is_its, switch.type.in_([item.type, ""]), ~switch.enabled)
    ]
    if not listed.is_on_by_default:
        conditions.append(sql.has_row(switches, *is_its, switch.type == item.type, switch.enabled))
    if listed.needs_device:
        is_usable = devices.c.user_id == item.user_id, devices.c.endpoint.is_not(None)
        conditions.append(sql.has_row(devices, *is_usable))
    return conditions


def drop_settled(writer: Writer, user_ids: list[str], channel: str | None = None) -> None:
    """Drop the entries whose item was read or removed, or whose call has left its group."""
    writer.require_locked(user_ids)
    writer.send(_delete_settled, channel is not None, user_ids=user_ids, channel=channel)


def _delete_settled(sql: Sql, of_one_channel: bool) -> Statement:
    inbox, calls, outbox = sql.tables.notifications, sql.tables.calls, sql.tables.outbox
    entry, is_unread = outbox.c, inbox.c.read_at.is_(None)
    # These name no user, or the planner might read all of that user's inbox.
    has_item = sql.has_row(inbox, is_unread, inbox.c.id == entry.item_id, by="id")
    # A group's id changes with each call.
    has_group = sql.has_row(inbox, is_unread, inbox.c.group_id == entry.group_id, by="group")
    has_call = entry.follows.is_(None) | sql.has_row(
        calls, calls.c.group_id == entry.group_id, calls.c.follows == entry.follows
    )
    is_settled = sa.case((entry.group_id.is_(None), ~has_item), else_=~(has_group & has_call))
    these = (
        on_the_channel(sql, outbox) if of_one_channel else sql.is_among(entry.user_id, "user_ids")
    )
    return outbox.delete().where(these, is_settled)


def on_the_channel(sql: Sql, table: sa.Table) -> Expression:
    """The condition that a row is of the given ``user_ids`` and ``channel``."""
    return sql.is_among(table.c.user_id, "user_ids") & (table.c.channel == given("channel"))


def of_urgency(sql: Sql, is_urgent: bool) -> Expression:
    column = sql.tables.outbox.c.is_urgent
    return column.is_not(None) if is_urgent else column.is_(None)


def drop_unwanted(writer: Writer, chosen: Selection, channel: str | None = None) -> None:
    """The user has turned these off: on one channel, or altogether where they may."""
    if writer.declarations.has_channels:
        writer.require_locked(chosen.users)
        options = chosen.shape, channel is not None
        writer.send(_delete_unwanted, *options, channel=channel, **vars(chosen))


def _delete_unwanted(sql: Sql, shape: Shape, of_one_channel: bool) -> Statement:
    outbox = sql.tables.outbox
    which = outbox.c.channel == given("channel") if of_one_channel else ~outbox.c.required
    if "subject" in shape:
        which &= ~_is_watched_more_nearly(sql)
    return outbox.delete().where(where(sql, shape, outbox), which)


def _is_watched_more_nearly(sql: Sql) -> Expression:
    """The condition that a watch below the given ``subject`` covers the entry."""
    watches, watch, entry = sql.tables.watches, sql.tables.watches.c, sql.tables.outbox.c
    start = sa.func.substr(entry.subject + "/", 1, sa.func.char_length(watch.subject) + 1)
    is_between = watch.subject > given("subject"), watch.subject <= entry.subject
    is_theirs = watch.user_id == entry.user_id
    return sql.has_row(watches, is_theirs, *is_between, start == watch.subject + "/", by="id")


def drop_missed(writer: Writer, user_ids: list[str], channel: str) -> None:
    """What ``drop_unwanted`` could not see: it ran on an old snapshot, or knew of no channel."""
    writer.send(_delete_turned_off, user_ids=user_ids, channel=channel)
    rows = writer.query(_subjects, user_ids=user_ids, channel=channel)
    if above := {each for (subject,) in rows for each in covering(subject)}:
        for user_id, subject in writer.query(_mutes, user_ids=user_ids, subjects=sorted(above)):
            drop_unwanted(writer, Selection(user_id, subject=subject))


def _delete_turned_off(sql: Sql) -> Statement:
    outbox, entry, switch = sql.tables.outbox, sql.tables.outbox.c, sql.tables.preferences.c
    is_off = sql.has_row(
        sql.tables.preferences,
        switch.user_id == entry.user_id,
        switch.type.in_([entry.type, ""]),
        ~switch.enabled,
        (switch.channel == given("channel")) | ((switch.channel == INBOX) & ~entry.required),
    )
    return outbox.delete().where(on_the_channel(sql, outbox), is_off)


def _subjects(sql: Sql) -> Statement:
    outbox = sql.tables.outbox
    subjects = sa.select(outbox.c.subject).distinct()
    return subjects.where(on_the_channel(sql, outbox), outbox.c.subject.is_not(None))


def _mutes(sql: Sql) -> Statement:
    mute = sql.tables.mutes.c
    return sa.select(mute.user_id, mute.subject).where(
        sql.is_among(mute.user_id, "user_ids"), sql.is_among(sql.bytewise(mute.subject), "subjects")
    )
