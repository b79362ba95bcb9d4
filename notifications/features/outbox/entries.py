"""Adds entries to the outbox, each for one call, recipient and channel."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

import sqlalchemy as sa

from ...db.rules import ListedChannel
from ...db.sql import Sql, insert_from
from ...db.statements import Expression, Statement, given
from ...db.writer import Writer
from ...inbox.send import Notify
from ...validate import MAX_RECIPIENTS
from ..groups.calls import of_the_latest
from ..timing.stored import has_period
from . import outcomes

# From then an entry waits once it is settled, so that no look at what is due has to pass it.
NEVER = datetime(9000, 1, 1, tzinfo=timezone.utc)
BY_THE_CHANNEL = "channel"  # the reason of a hold that a NotBefore has asked for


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
            writer.send(_insert, listed, *options, channel=listed.name, never=NEVER, **values)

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
    items = sql.tables.notifications.alias("item")
    item = items.c
    since: Expression = item.created_at
    if is_backdated:  # one that leaves the schedule late has been unread only since now
        since = sa.case((since < sql.now, sql.now), else_=since)
    if replaces:
        rows, old = sql.records("rows", owner="text", old_id="bigint"), sql.tables.outbox.alias()
        user = rows.c.owner
        is_replaced = (old.c.user_id == user) & (old.c.item_id == rows.c.old_id)
        is_replaced &= old.c.settled_at.is_(None)
        source: Any = rows.outerjoin(old, is_replaced & (old.c.channel == given("channel")))
        since = sa.func.coalesce(old.c.queued_at, since)
    else:
        source = sql.each("user_ids")
        user = source.c.value
    of_each = {
        **{name: item[name] for name in ("user_id", "group_id", "type", "subject")},
        "item_id": item.id,
        "follows": of_the_latest(sql, "follows", item.group_id),
        "queued_at": since,
        "outcome": _outcome_from_the_start(sql, listed, item),
    }
    source = source.join(items, item.id == sql.newest_id(user))
    new = sa.select(*(value.label(name) for name, value in of_each.items())).select_from(source)
    # The limit keeps a planner from working the outcome out again for each column that uses it.
    entries = new.where(item.id > given("before")).limit(MAX_RECIPIENTS).subquery("entry")
    entry, is_wanted = entries.c, entries.c.outcome.is_(None)
    # A user's own time may come sooner than the channel's delay would end.
    skips_delay = sa.true() if is_urgent else has_period(sql, entry.user_id)
    values = {
        **{name: entry[name] for name in of_each},
        **{name: given(name) for name in ("channel", "required")},
        "failures": sa.literal(0),
        "is_urgent": sa.true() if is_urgent else sa.null(),
        "skips_delay": sa.case((is_wanted & skips_delay, True)),
        "waits_from": sa.case((is_wanted, entry.queued_at), else_=sql.time("never")),
        "settled_at": sa.case((~is_wanted, sql.now)),
    }
    if is_whole_item:
        values["follows"] = sa.null()
    return insert_from(sql.insert(sql.tables.outbox), values, entries)


def _outcome_from_the_start(sql: Sql, listed: ListedChannel, item: Any) -> Expression:
    """It is NULL for an entry that is to be sent. The others are made only for the log."""
    switches, devices, switch = sql.tables.preferences, sql.tables.devices, sql.tables.preferences.c
    is_its = switch.user_id == item.user_id, switch.channel == given("channel")
    is_off = sql.has_row(switches, *is_its, switch.type.in_([item.type, ""]), ~switch.enabled)
    if not listed.is_on_by_default:
        is_off |= ~sql.has_row(switches, *is_its, switch.type == item.type, switch.enabled)
    cases = [(is_off, outcomes.TURNED_OFF)]
    if listed.needs_device:
        is_usable = devices.c.user_id == item.user_id, devices.c.endpoint.is_not(None)
        cases.append((~sql.has_row(devices, *is_usable), outcomes.UNREACHABLE))
    return sa.case(*cases)


def look_again(writer: Writer, user_id: str) -> None:
    """The user's timing has changed, so have a runner decide anew about what waits."""
    writer.send(_look_again, user_id=user_id)


def _look_again(sql: Sql) -> Statement:
    entry = sql.tables.outbox.c
    # Not one that waits for its retry, or for as long as its channel has asked.
    is_free = sa.case(
        (entry.held_for.is_(None), entry.failures == 0), else_=entry.held_for != BY_THE_CHANNEL
    )
    these = sql.tables.outbox.update().where(
        entry.user_id == given("user_id"), is_open(sql), is_free
    )
    return these.values(
        waits_from=sql.now, skips_delay=True, held_until=sa.null(), held_for=sa.null()
    )


def is_open(sql: Sql) -> Expression:
    return sql.tables.outbox.c.settled_at.is_(None)


def on_the_channel(sql: Sql, table: sa.Table) -> Expression:
    """The condition that a row is of the given ``user_ids`` and ``channel``."""
    return sql.is_among(table.c.user_id, "user_ids") & (table.c.channel == given("channel"))


def of_urgency(sql: Sql, is_urgent: bool) -> Expression:
    column = sql.tables.outbox.c.is_urgent
    return column.is_not(None) if is_urgent else column.is_(None)
