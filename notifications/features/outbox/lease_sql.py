"""The statements of a runner's changes. Each is about the given ``user_ids`` and ``channel``.

A lease is for a user's urgent entries or for their others, as ``is_urgent`` says.
"""

from __future__ import annotations

import sqlalchemy as sa

from ...db.sql import Sql, insert_from
from ...db.statements import Expression, Statement, given
from .entries import is_open, of_urgency, on_the_channel
from .settling import settle


def holders(sql: Sql) -> Statement:
    leases = sql.tables.leases
    return sa.select(leases.c.user_id, leases.c.holder).where(on_the_channel(sql, leases))


def take(sql: Sql) -> Statement:
    users = sql.each("user_ids")
    lease = {"user_id": users.c.value, "channel": given("channel")}
    held = {"holder": given("held_by"), "busy_until": sql.time("until")}
    return sql.or_update(insert_from(sql.insert(sql.tables.leases), lease | held, users), *held)


def renew(sql: Sql) -> sa.sql.Update:
    leases = sql.tables.leases
    return leases.update().where(on_the_channel(sql, leases)).values(busy_until=sql.time("until"))


def release(sql: Sql) -> Statement:
    return renew(sql).values(holder=sa.null(), failure=given("why"))


def rest(sql: Sql) -> Statement:
    leases = sql.tables.leases
    return leases.update().where(on_the_channel(sql, leases)).values(rests_until=sql.time("until"))


def delete_rested(sql: Sql) -> Statement:
    leases = sql.tables.leases
    return leases.delete().where(on_the_channel(sql, leases), has_rested(sql))


def has_rested(sql: Sql) -> Expression:
    until = sql.tables.leases.c.rests_until
    return until.is_(None) | (until <= sql.time("now"))


def postpone(sql: Sql, is_urgent: bool | None) -> Statement:
    """Have no runner look at these before ``until``. With None, they are all of the users'."""
    entry, until = sql.tables.outbox.c, sql.time("until")
    is_early = entry.waits_from < sa.case((entry.skips_delay, until), else_=sql.time("less_delay"))
    these = _update_entries(sql, is_early).values(waits_from=until, skips_delay=True)
    return these if is_urgent is None else these.where(of_urgency(sql, is_urgent))


def end_postponement(sql: Sql) -> Statement:
    """All but those that wait for a retry are looked at ``now``, or when their hold ends."""
    entry = sql.tables.outbox.c
    these = _update_entries(sql, (entry.failures == 0) | entry.held_until.is_not(None))
    start = sa.func.coalesce(entry.held_until, sql.time("now"))
    return these.values(waits_from=start, skips_delay=True)


def look_now(sql: Sql, is_urgent: bool) -> Statement:
    these = _update_entries(sql, _was_tried(sql, is_urgent))
    return these.values(waits_from=sql.time("now"), skips_delay=True)


def hold(sql: Sql, is_urgent: bool) -> Statement:
    these = _update_entries(sql, of_urgency(sql, is_urgent))
    return these.values(held_until=sql.time("until"), held_for=given("reason"))


def first_failures(sql: Sql, is_urgent: bool) -> Statement:
    time = sql.tables.outbox.c.first_failed_at
    these = on_the_channel(sql, sql.tables.outbox), of_urgency(sql, is_urgent), is_open(sql)
    return sa.select(sql.iso(time)).distinct().where(*these, time.is_not(None))


def move_first_failure(sql: Sql, is_urgent: bool) -> Statement:
    is_it = sql.tables.outbox.c.first_failed_at == sql.time("old")
    these = _update_entries(sql, is_it & of_urgency(sql, is_urgent))
    return these.values(first_failed_at=sql.time("new"))


def restart_waits(sql: Sql) -> Statement:
    claimed = sql.time("claimed")
    return _update_entries(sql, sql.tables.outbox.c.queued_at < claimed).values(queued_at=claimed)


def count_failure(sql: Sql, is_urgent: bool) -> Statement:
    entry = sql.tables.outbox.c
    return _update_entries(sql, _was_tried(sql, is_urgent)).values(
        waits_from=sql.time("retry_at"),
        skips_delay=True,
        failures=entry.failures + 1,
        first_failed_at=sa.func.coalesce(entry.first_failed_at, sql.time("first")),
        held_until=sa.null(),
        held_for=sa.null(),
    )


def delete_delivered(sql: Sql, is_urgent: bool) -> Statement:
    """Delete the entries of the given items and groups, even if they were settled meanwhile."""
    outbox, entry = sql.tables.outbox, sql.tables.outbox.c
    is_among = sql.is_among(entry.item_id, "ids") | sql.is_among(entry.group_id, "groups")
    return outbox.delete().where(on_the_channel(sql, outbox), _was_tried(sql, is_urgent), is_among)


def settle_the_rest(sql: Sql, is_urgent: bool) -> sa.sql.Update:
    these = on_the_channel(sql, sql.tables.outbox), _was_tried(sql, is_urgent)
    return settle(sql, given("final"), *these, settled_at=sql.time("now"), detail=given("why"))


def give_up(sql: Sql, is_urgent: bool) -> Statement:
    is_old = sql.tables.outbox.c.first_failed_at <= sql.time("too_old")
    return settle_the_rest(sql, is_urgent).where(is_old)


def _was_tried(sql: Sql, is_urgent: bool) -> Expression:
    return (sql.tables.outbox.c.item_id <= given("last")) & of_urgency(sql, is_urgent)


def _update_entries(sql: Sql, condition: Expression) -> sa.sql.Update:
    outbox = sql.tables.outbox
    return outbox.update().where(on_the_channel(sql, outbox), is_open(sql), condition)
