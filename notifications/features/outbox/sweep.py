"""Deletes the leases, the devices and the lines of the log that are of no more use."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from ...db.changes import Change
from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression, Statement, given
from ...db.writer import Users, Writer
from ...inbox.prune import Pruner
from . import lease_sql, log, settling
from .results import RETRY_FOR

_SWEPT = ("leases", "devices", "deliveries")
USERS_PER_COMMIT = 500
# Until then, a browser whose subscription has ended gets a new one when it opens the site.
EXPIRED_DEVICE_KEPT = timedelta(days=30)
# By then the cookie is gone by which its browser would be known again.
UNSEEN_DEVICE_KEPT = timedelta(days=400)


@dataclass
class Sweep(Change):
    user_ids: list[str]
    now: datetime

    @classmethod
    def find(cls, reader: Reader, at: datetime | None = None) -> Sweep | None:
        """Find some of what is to be deleted now, or ``at`` another time."""
        now = reader.clock(at)
        for role in _SWEPT:
            if rows := reader.query(_users_to_sweep, role, **_times(now)):
                return cls([user_id for (user_id,) in rows], now)
        return None

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        for role in _SWEPT:
            writer.send(_sweep, role, user_ids=self.user_ids, **_times(self.now))


def _times(now: datetime) -> dict[str, datetime]:
    return {
        "now": now,
        "logged_since": now - log.KEPT,
        "retried_since": now - RETRY_FOR,
        "expired_since": now - EXPIRED_DEVICE_KEPT,
        "unseen_since": now - UNSEEN_DEVICE_KEPT,
    }


def _useless(sql: Sql, role: str) -> tuple[sa.Table, Expression]:
    if role == "deliveries":
        lines = sql.tables.deliveries
        return lines, lines.c.settled_at < sql.time("logged_since")
    if role == "devices":
        device = sql.tables.devices.c
        has_expired = (device.used_at < sql.time("expired_since")) & device.endpoint.is_(None)
        return sql.tables.devices, has_expired | (device.used_at < sql.time("unseen_since"))
    # A slow runner may yet record its result, and doctor shows a failure while it is retried.
    lease = sql.tables.leases.c
    is_over = (
        (lease.busy_until < sql.time("now")) & lease.holder.is_(None) & lease.failure.is_(None)
    )
    is_over |= lease.busy_until < sql.time("retried_since")
    return sql.tables.leases, is_over & lease_sql.has_rested(sql)


def _users_to_sweep(sql: Sql, role: str) -> Statement:
    table, is_useless = _useless(sql, role)
    users = sa.select(table.c.user_id).where(is_useless).limit(USERS_PER_COMMIT)
    return users.order_by(table.c.settled_at) if role == "deliveries" else users


def _sweep(sql: Sql, role: str) -> Statement:
    table, is_useless = _useless(sql, role)
    return table.delete().where(sql.is_among(table.c.user_id, "user_ids"), is_useless)


def next_to_clear(reader: Reader, at: datetime | None = None) -> Change | None:
    """Find the next step of tidying up, for a caller that does it all at once."""
    return log.FileSettled.find(reader) or Sweep.find(reader, at)


def prune(pruner: Pruner) -> None:
    """Runners clear the outbox as they go, but not for a channel that the host has dropped."""
    for rows in pruner.walk(_users_with_entries):
        pruner.commit(_SettleNeedless([user_id for (user_id,) in rows]))
    while True:
        with pruner.reading() as reader:
            change = next_to_clear(reader)
        if change is None:
            return
        pruner.commit(change)


def _users_with_entries(sql: Sql) -> Statement:
    user = sql.tables.outbox.c.user_id
    return (
        sa.select(user).distinct().where(user > given("after")).order_by(user).limit(given("size"))
    )


@dataclass
class _SettleNeedless(Change):
    user_ids: list[str]

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        settling.settle_needless(writer, self.user_ids)
