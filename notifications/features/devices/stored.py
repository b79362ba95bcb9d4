"""Reads the stored devices."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import sqlalchemy as sa

from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Statement, given
from ...item import parse_time


@dataclass(frozen=True, slots=True)
class Device:
    """Whoever has all three can push to the browser, so they are in no repr."""

    endpoint: str = field(repr=False)
    p256dh: str = field(repr=False)
    auth: str = field(repr=False)
    last_pushed_id: int | None = None  # so that a retry for another device skips this one
    is_paused: bool = False
    refusals: int = 0
    has_failed: bool = False
    seen_at: datetime | None = None

    @property
    def id(self) -> str:
        return id_of(self.endpoint)


@dataclass(frozen=True, slots=True)
class Owner:
    user_id: str
    has_expired: bool  # the push service has ended the subscription
    is_paused: bool
    unseen_for: timedelta


def id_of(endpoint: str) -> str:
    return hashlib.sha256(endpoint.encode()).hexdigest()


def of_user(reader: Reader, user_id: str, is_urgent: bool = False) -> list[Device]:
    """Each has the id that was last pushed to it, of the urgent items or of the others."""
    return [
        Device(endpoint, key, auth, last, bool(paused), refusals or 0, bool(why), parse_time(seen))
        for endpoint, key, auth, last, paused, refusals, why, seen in reader.query(
            _of_user, is_urgent, user=user_id
        )
    ]


def _of_user(sql: Sql, is_urgent: bool) -> Statement:
    device = sql.tables.devices.c
    keys = device.endpoint, device.p256dh, device.auth
    last = device.last_urgent_id if is_urgent else device.last_pushed_id
    record = last, device.is_paused, device.refusals, device.failure
    found = sa.select(*keys, *record, sql.iso(device.used_at))
    usable = found.where(device.user_id == given("user"), device.endpoint.is_not(None))
    return usable.order_by(device.used_at.desc())


def owner(reader: Reader, id: str) -> Owner | None:
    for user_id, has_expired, is_paused, seen_at, now in reader.query(_owner, device=id):
        unseen_for = parse_time(now) - parse_time(seen_at)
        return Owner(user_id, bool(has_expired), bool(is_paused), unseen_for)
    return None


def _owner(sql: Sql) -> Statement:
    device = sql.tables.devices.c
    times = sql.iso(device.used_at), sql.iso(sql.now)
    found = sa.select(device.user_id, device.endpoint.is_(None), device.is_paused, *times)
    return found.where(device.id == given("device"))


def failing(reader: Reader) -> tuple[int, str | None]:
    """How many devices did not take their last push, and why for one of them."""
    [(count, why)] = reader.query(_failing)
    return count, why


def _failing(sql: Sql) -> Statement:
    failure = sql.tables.devices.c.failure
    return sa.select(sa.func.count(), sa.func.max(failure)).where(failure.is_not(None))
