"""The statements of ``leases``. Each is about the given ``user_ids`` on the given ``channel``."""

from __future__ import annotations

import sqlalchemy as sa

from ...db.sql import Sql, insert_from
from ...db.statements import Expression, Statement, given
from .entries import on_the_channel


def holders(sql: Sql) -> Statement:
    leases = sql.tables.leases
    return sa.select(leases.c.user_id, leases.c.holder).where(on_the_channel(sql, leases))


def busy(sql: Sql) -> Statement:
    leases = sql.tables.leases
    until = sa.select(leases.c.user_id, sql.iso(leases.c.busy_until))
    return until.where(on_the_channel(sql, leases), leases.c.busy_until > sql.time("now"))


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


def delete_leases(sql: Sql) -> Statement:
    return sql.tables.leases.delete().where(on_the_channel(sql, sql.tables.leases))


def waiting(sql: Sql) -> Statement:
    entry, least = sql.tables.outbox.c, sa.func.min
    ids = least(entry.item_id), sa.func.max(entry.item_id)
    users = sa.select(entry.user_id, *ids, least(entry.failures), sql.iso(least(entry.waits_from)))
    users = users.where(on_the_channel(sql, sql.tables.outbox))
    return users.group_by(entry.user_id).order_by(least(entry.item_id))


def postpone(sql: Sql) -> Statement:
    start = sql.time("start")
    return _update_entries(sql, sql.tables.outbox.c.waits_from < start).values(waits_from=start)


def end_postponement(sql: Sql) -> Statement:
    entry = sql.tables.outbox.c
    return _update_entries(sql, entry.failures == 0).values(waits_from=entry.queued_at)


def restart_waits(sql: Sql) -> Statement:
    claimed = sql.time("claimed")
    return _update_entries(sql, sql.tables.outbox.c.queued_at < claimed).values(queued_at=claimed)


def count_failure(sql: Sql) -> Statement:
    entry = sql.tables.outbox.c
    return _update_entries(sql, entry.item_id <= given("last")).values(
        waits_from=sql.time("start"),
        failures=entry.failures + 1,
        first_failed_at=sa.func.coalesce(entry.first_failed_at, sql.time("now")),
    )


def delete_sent(sql: Sql) -> sa.sql.Delete:
    outbox = sql.tables.outbox
    return outbox.delete().where(on_the_channel(sql, outbox), outbox.c.item_id <= given("last"))


def give_up(sql: Sql) -> Statement:
    return delete_sent(sql).where(sql.tables.outbox.c.first_failed_at <= sql.time("too_old"))


def _update_entries(sql: Sql, condition: Expression) -> sa.sql.Update:
    return sql.tables.outbox.update().where(on_the_channel(sql, sql.tables.outbox), condition)
