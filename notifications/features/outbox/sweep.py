"""Deletes the leases and the devices that are of no more use."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

from ...db.changes import Change
from ...db.sql import Sql
from ...db.writer import Users, Writer
from ...inbox.read import Reader
from .backlog import clock
from .leases import RETRY_FOR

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
        """Some of what is to be deleted now, or ``at`` another time."""
        now = clock(reader, at)
        for table, condition in _conditions(reader.sql).items():
            if rows := reader.query(
                f"SELECT user_id FROM {table} WHERE {condition} LIMIT {USERS_PER_COMMIT}",
                _times(reader.sql, now),
            ):
                return cls([user_id for (user_id,) in rows], now)
        return None

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        sql = writer.sql
        for table, condition in _conditions(sql).items():
            writer.send(
                f"DELETE FROM {table} "
                f"WHERE {sql.is_among('user_id', ':users', 'text')} AND ({condition})",
                {"users": sql.pack(self.user_ids), **_times(sql, self.now)},
            )


def _conditions(sql: Sql) -> dict[str, str]:
    return {
        # A slow runner may yet record its result, and doctor shows a failure while it is retried.
        sql.leases: "busy_until < :retried_since "
        "OR (busy_until < :now AND holder IS NULL AND failure IS NULL)",
        sql.devices: "used_at < :unseen_since OR (used_at < :expired_since AND endpoint IS NULL)",
    }


def _times(sql: Sql, now: datetime) -> dict[str, object]:
    times = {
        "now": now,
        "retried_since": now - RETRY_FOR,
        "expired_since": now - EXPIRED_DEVICE_KEPT,
        "unseen_since": now - UNSEEN_DEVICE_KEPT,
    }
    return {name: sql.pack_time(time) for name, time in times.items()}
