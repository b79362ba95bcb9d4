"""A runner's changes: it claims users, delivers with no transaction open, and records the results.

Any number may try at once. Each reads what is due with no lock, takes the users' locks, and looks
again. A lease that is not renewed runs out, and another runner then repeats its delivery.
"""

from __future__ import annotations

import random
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from ...db.changes import Change
from ...db.writer import Users, Writer
from ...item import parse_time
from . import entries
from .backlog import Timing, clock

LEASE_SECONDS = 60.0
FIRST_RETRY_SECONDS = 15.0
LONGEST_RETRY_SECONDS = 3600.0
RETRY_FOR = timedelta(days=1)

_ONE_USER = "user_id = :user AND channel = :channel"


@dataclass(frozen=True, slots=True)
class Lease:
    """The right to deliver one user's entries."""

    user_id: str
    holder: str
    first_id: int
    last_id: int
    failures: int  # of the entry that has had the fewest
    at: datetime  # when it was claimed, by the database's clock
    overdue: timedelta  # at that time
    claimed: float = field(default_factory=time.monotonic)


@dataclass(frozen=True, slots=True)
class Result:
    lease: Lease
    last_id: int  # the attempt was for the entries up to this
    is_sent: bool = False
    failure: str | None = None  # it is to be tried again
    retry_after: float = 0  # seconds that the other side has asked for


@dataclass
class _ChannelChange(Change):
    timing: Timing
    at: datetime | None  # a test's time, in place of the database's

    def _params(self, writer: Writer, user_ids: Sequence[str], **others: object) -> dict[str, Any]:
        """For ``_these``, and with times as the database takes them."""
        sql = writer.sql
        packed = {k: sql.pack_time(v) if isinstance(v, datetime) else v for k, v in others.items()}
        users = {"users": sql.pack(user_ids), "user": user_ids[0]}
        return {"channel": self.timing.channel, **users, **packed}

    def _these(self, writer: Writer) -> str:
        return f"{writer.sql.is_among('user_id', ':users', 'text')} AND channel = :channel"

    def _postpone(self, writer: Writer, user_ids: Sequence[str], until: datetime) -> None:
        """So that no runner's look at what is due has to pass over them."""
        writer.send(
            f"UPDATE {writer.sql.outbox} SET waits_from = :start "
            f"WHERE {self._these(writer)} AND waits_from < :start",
            self._params(writer, user_ids, start=until - self.timing.delay),
        )

    def _still_held(self, writer: Writer, leases: Sequence[Lease]) -> list[Lease]:
        rows = writer.query(
            f"SELECT user_id, holder FROM {writer.sql.leases} WHERE {self._these(writer)}",
            self._params(writer, [lease.user_id for lease in leases]),
        )
        holders = dict(rows)
        return [lease for lease in leases if holders.get(lease.user_id) == lease.holder]


@dataclass
class Claim(_ChannelChange):
    user_ids: list[str]
    won: list[Lease] = field(default_factory=list)  # once it is applied

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        sql, these, holder = writer.sql, self._these(writer), secrets.token_hex(16)
        now, self.won = clock(writer.reader, self.at), []
        entries.drop_settled(writer, self.user_ids, self.timing.channel)
        entries.drop_missed(writer, self.user_ids, self.timing.channel)
        busy = dict(
            writer.query(
                f"SELECT user_id, {sql.iso('busy_until')} FROM {sql.leases} "
                f"WHERE {these} AND busy_until > :now",
                self._params(writer, self.user_ids, now=now),
            )
        )
        for user_id, first_id, last_id, failures, waits_from in writer.query(
            f"SELECT user_id, min(item_id), max(item_id), min(failures), "
            f"{sql.iso('min(waits_from)')} FROM {sql.outbox} WHERE {these} "
            "GROUP BY user_id ORDER BY min(item_id)",
            self._params(writer, self.user_ids),
        ):
            overdue = now - self.timing.delay - parse_time(waits_from)
            if user_id in busy:
                self._postpone(writer, [user_id], parse_time(busy[user_id]))
            elif overdue >= timedelta(0):
                self.won.append(Lease(user_id, holder, first_id, last_id, failures, now, overdue))
        if user_ids := [lease.user_id for lease in self.won]:
            until = now + timedelta(seconds=LEASE_SECONDS)
            writer.send(
                f"INSERT INTO {sql.leases} (user_id, channel, holder, busy_until) "
                f"SELECT value, :channel, :holder, :until FROM {sql.each(':users', 'text')} "
                f"WHERE true {sql.or_update('user_id, channel', 'holder', 'busy_until')}",
                self._params(writer, user_ids, holder=holder, until=until),
            )
            self._postpone(writer, user_ids, until)


@dataclass
class Renew(_ChannelChange):
    leases: list[Lease]

    @property
    def recipients(self) -> Users:
        return [lease.user_id for lease in self.leases]

    def apply(self, writer: Writer) -> None:
        if held := [lease.user_id for lease in self._still_held(writer, self.leases)]:
            until = clock(writer.reader, self.at) + timedelta(seconds=LEASE_SECONDS)
            writer.send(
                f"UPDATE {writer.sql.leases} SET busy_until = :until WHERE {self._these(writer)}",
                self._params(writer, held, until=until),
            )


@dataclass
class Record(_ChannelChange):
    """Only a lease's holder records a result: another runner may be delivering by now."""

    results: list[Result]
    # Once it is applied: the users for whom a day of retries has ended.
    given_up: list[str] = field(default_factory=list)

    @property
    def recipients(self) -> Users:
        return [result.lease.user_id for result in self.results]

    def apply(self, writer: Writer) -> None:
        held = self._still_held(writer, [result.lease for result in self.results])
        if not held:
            return
        sql, now, self.given_up = writer.sql, clock(writer.reader, self.at), []
        resting: list[str] = []
        free: list[str] = []
        for result in (result for result in self.results if result.lease in held):
            user_id = result.lease.user_id
            if result.failure is not None:
                self._retry_later(writer, result, now)
                continue
            writer.send(
                f"DELETE FROM {sql.outbox} WHERE {_ONE_USER} AND item_id <= :last",
                self._params(writer, [user_id], last=result.last_id),
            )
            (resting if result.is_sent and self.timing.min_interval else free).append(user_id)
        # A replacement that came during the attempt has taken over the wait of what was just sent.
        settled = [r.lease for r in self.results if r.lease in held and r.last_id and not r.failure]
        if settled:
            claimed = max(lease.at for lease in settled)
            writer.send(
                f"UPDATE {sql.outbox} SET queued_at = :claimed "
                f"WHERE {self._these(writer)} AND queued_at < :claimed",
                self._params(writer, [lease.user_id for lease in settled], claimed=claimed),
            )
        # What came during the attempt was postponed for a lease that is now over.
        writer.send(
            f"UPDATE {sql.outbox} SET waits_from = queued_at "
            f"WHERE {self._these(writer)} AND failures = 0",
            self._params(writer, [lease.user_id for lease in held]),
        )
        if resting:
            self._release(writer, resting, now + self.timing.min_interval)
        if free:
            writer.send(
                f"DELETE FROM {sql.leases} WHERE {self._these(writer)}", self._params(writer, free)
            )

    def _retry_later(self, writer: Writer, result: Result, now: datetime) -> None:
        sql, user = writer.sql, [result.lease.user_id]
        asked = min(result.retry_after, LONGEST_RETRY_SECONDS)
        doublings = min(result.lease.failures, 20)
        backoff = min(FIRST_RETRY_SECONDS * 2**doublings, LONGEST_RETRY_SECONDS)
        retry_at = now + timedelta(seconds=max(asked, backoff * random.uniform(1, 1.5)))
        params = self._params(
            writer,
            user,
            last=result.last_id,
            now=now,
            start=retry_at - self.timing.delay,
            too_old=now - RETRY_FOR,
        )
        tried = f"{_ONE_USER} AND item_id <= :last"
        delete = f"DELETE FROM {sql.outbox} WHERE {tried} AND first_failed_at <= :too_old"
        if writer.count(delete, params):
            self.given_up += user
        writer.send(
            f"UPDATE {sql.outbox} SET waits_from = :start, failures = failures + 1, "
            f"first_failed_at = coalesce(first_failed_at, :now) WHERE {tried}",
            params,
        )
        # New items don't sit out the backoff: only one of the user's devices may be failing.
        pause = timedelta(seconds=max(asked, FIRST_RETRY_SECONDS))
        self._release(writer, user, now + pause, result.failure)

    def _release(
        self, writer: Writer, user_ids: list[str], until: datetime, failure: str | None = None
    ) -> None:
        writer.send(
            f"UPDATE {writer.sql.leases} SET holder = NULL, busy_until = :until, "
            f"failure = :failure WHERE {self._these(writer)}",
            self._params(writer, user_ids, until=until, failure=failure),
        )
