"""The statements of ``leases``. Each is about the given ``user_ids`` on the given ``channel``.

A lease is for a user's urgent entries or for their others, as ``is_urgent`` says.
"""

from __future__ import annotations

import sqlalchemy as sa

from ...db.sql import Sql, insert_from
from ...db.statements import Expression, Statement, given
from .entries import of_urgency, on_the_channel


def holders(sql: Sql) -> Statement:
    leases = sql.tables.leases
    return sa.select(leases.c.user_id, leases.c.holder).where(on_the_channel(sql, leases))


def waits(sql: Sql) -> Statement:
    leases = sql.tables.leases
    times = sql.iso(leases.c.busy_until), sql.iso(leases.c.rests_until)
    return sa.select(leases.c.user_id, *times).where(on_the_channel(sql, leases))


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


def waiting(sql: Sql) -> Statement:
    """A row for each user's urgent entries, and one for their others."""
    entry, least = sql.tables.outbox.c, sa.func.min
    ids = least(entry.item_id), sa.func.max(entry.item_id)
    times = sql.iso(least(entry.waits_from)), sql.iso(least(entry.queued_at))
    users = sa.select(entry.user_id, entry.is_urgent, *ids, least(entry.failures), *times)
    users = users.where(on_the_channel(sql, sql.tables.outbox))
    return users.group_by(entry.user_id, entry.is_urgent).order_by(least(entry.item_id))


def postpone(sql: Sql, urgent_too: bool) -> Statement:
    start = sql.time("start")
    early = _update_entries(sql, sql.tables.outbox.c.waits_from < start).values(waits_from=start)
    return early if urgent_too else early.where(of_urgency(sql, False))


def end_postponement(sql: Sql) -> Statement:
    entry = sql.tables.outbox.c
    start = sa.case((of_urgency(sql, True), sql.time("long_ago")), else_=entry.queued_at)
    return _update_entries(sql, entry.failures == 0).values(waits_from=start)


def restart_waits(sql: Sql) -> Statement:
    claimed = sql.time("claimed")
    return _update_entries(sql, sql.tables.outbox.c.queued_at < claimed).values(queued_at=claimed)


def count_failure(sql: Sql, is_urgent: bool) -> Statement:
    entry = sql.tables.outbox.c
    return _update_entries(sql, _was_tried(sql, is_urgent)).values(
        waits_from=sql.time("start"),
        failures=entry.failures + 1,
        first_failed_at=sa.func.coalesce(entry.first_failed_at, sql.time("now")),
    )


def delete_sent(sql: Sql, is_urgent: bool) -> sa.sql.Delete:
    outbox = sql.tables.outbox
    return outbox.delete().where(on_the_channel(sql, outbox), _was_tried(sql, is_urgent))


def give_up(sql: Sql, is_urgent: bool) -> Statement:
    is_old = sql.tables.outbox.c.first_failed_at <= sql.time("too_old")
    return delete_sent(sql, is_urgent).where(is_old)


def _was_tried(sql: Sql, is_urgent: bool) -> Expression:
    return (sql.tables.outbox.c.item_id <= given("last")) & of_urgency(sql, is_urgent)


def _update_entries(sql: Sql, condition: Expression) -> sa.sql.Update:
    return sql.tables.outbox.update().where(on_the_channel(sql, sql.tables.outbox), condition)
