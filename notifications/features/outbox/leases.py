"""A runner's changes: it claims users, delivers with no transaction open, and records the results.

Any number may try at once. Each reads what is due with no lock, takes the users' locks, and looks
again. A lease that is not renewed runs out, and another runner then repeats its delivery.
"""

from __future__ import annotations

import random
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from ...db.changes import Change
from ...db.statements import Builder
from ...db.writer import Users, Writer
from ...item import parse_time
from . import entries, lease_sql
from .backlog import Timing

T = TypeVar("T")

LEASE_SECONDS = 60.0
FIRST_RETRY_SECONDS = 15.0
LONGEST_RETRY_SECONDS = 3600.0
RETRY_FOR = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Lease:
    """The right to deliver one user's entries: the urgent ones, or else the others."""

    user_id: str
    holder: str
    first_id: int
    last_id: int
    failures: int  # of the entry that has had the fewest
    at: datetime  # when it was claimed, by the database's clock
    overdue: timedelta  # at that time
    is_urgent: bool = False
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

    def _run(
        self,
        run: Callable[..., T],
        builder: Builder,
        user_ids: Sequence[str],
        *options: bool,
        **values: object,
    ) -> T:
        """Run a statement about these users on this channel, by a method of the writer."""
        return run(builder, *options, user_ids=user_ids, channel=self.timing.channel, **values)

    def _postpone(
        self, writer: Writer, user_ids: Sequence[str], until: datetime, urgent_too: bool = True
    ) -> None:
        """Move their entries on, so that no runner's look at what is due has to pass them."""
        start = until - self.timing.delay
        self._run(writer.send, lease_sql.postpone, user_ids, urgent_too, start=start)

    def _still_held(self, writer: Writer, leases: Sequence[Lease]) -> list[Lease]:
        user_ids = [lease.user_id for lease in leases]
        holders = dict(self._run(writer.query, lease_sql.holders, user_ids))
        return [lease for lease in leases if holders.get(lease.user_id) == lease.holder]


@dataclass
class Claim(_ChannelChange):
    user_ids: list[str]
    won: list[Lease] = field(default_factory=list)  # once it is applied

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        holder, now = secrets.token_hex(16), writer.clock(self.at)
        entries.drop_settled(writer, self.user_ids, self.timing.channel)
        entries.drop_missed(writer, self.user_ids, self.timing.channel)
        found = self._run(writer.query, lease_sql.waits, self.user_ids)
        busy = {user_id: parse_time(until) for user_id, until, _ in found}
        resting = {user_id: parse_time(until) for user_id, _, until in found if until}
        won: dict[str, Lease] = {}
        for user_id, is_urgent, first_id, last_id, failures, waits_from, queued_at in self._run(
            writer.query, lease_sql.waiting, self.user_ids
        ):
            due_at = parse_time(waits_from) + self.timing.delay
            if busy.get(user_id, now) > now:
                self._postpone(writer, [user_id], busy[user_id])
            elif resting.get(user_id, now) > now and not is_urgent:
                self._postpone(writer, [user_id], resting[user_id], urgent_too=False)
            elif due_at <= now and (is_urgent or user_id not in won):
                overdue = now - (max(due_at, parse_time(queued_at)) if is_urgent else due_at)
                won[user_id] = Lease(
                    user_id, holder, first_id, last_id, failures, now, overdue, bool(is_urgent)
                )
        self.won = list(won.values())
        if user_ids := [lease.user_id for lease in self.won]:
            until = now + timedelta(seconds=LEASE_SECONDS)
            self._run(writer.send, lease_sql.take, user_ids, held_by=holder, until=until)
            self._postpone(writer, user_ids, until)


@dataclass
class Renew(_ChannelChange):
    leases: list[Lease]

    @property
    def recipients(self) -> Users:
        return [lease.user_id for lease in self.leases]

    def apply(self, writer: Writer) -> None:
        if held := [lease.user_id for lease in self._still_held(writer, self.leases)]:
            until = writer.clock(self.at) + timedelta(seconds=LEASE_SECONDS)
            self._run(writer.send, lease_sql.renew, held, until=until)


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
        now, self.given_up = writer.clock(self.at), []
        resting: list[str] = []
        free: list[str] = []
        for result in (result for result in self.results if result.lease in held):
            lease, user = result.lease, [result.lease.user_id]
            if result.failure is not None:
                self._retry_later(writer, result, now)
                continue
            self._run(
                writer.send, lease_sql.delete_sent, user, lease.is_urgent, last=result.last_id
            )
            free += user
            if result.is_sent and self.timing.min_interval and not lease.is_urgent:
                resting += user
        # A replacement that came during the attempt has taken over the wait of what was just sent.
        settled = [r.lease for r in self.results if r.lease in held and r.last_id and not r.failure]
        settled = [lease for lease in settled if not lease.is_urgent]
        if settled:
            claimed, user_ids = max(each.at for each in settled), [each.user_id for each in settled]
            self._run(writer.send, lease_sql.restart_waits, user_ids, claimed=claimed)
        # What came during the attempt was postponed for a lease that is now over.
        user_ids = [lease.user_id for lease in held]
        self._run(writer.send, lease_sql.end_postponement, user_ids, long_ago=entries.LONG_AGO)
        if resting:
            self._run(writer.send, lease_sql.rest, resting, until=now + self.timing.min_interval)
        if free:
            self._run(writer.send, lease_sql.delete_rested, free, now=now)
            self._release(writer, free, now)

    def _retry_later(self, writer: Writer, result: Result, now: datetime) -> None:
        user, is_urgent = [result.lease.user_id], result.lease.is_urgent
        asked = min(result.retry_after, LONGEST_RETRY_SECONDS)
        doublings = min(result.lease.failures, 20)
        backoff = min(FIRST_RETRY_SECONDS * 2**doublings, LONGEST_RETRY_SECONDS)
        retry_at = now + timedelta(seconds=max(asked, backoff * random.uniform(1, 1.5)))
        tried = {"last": result.last_id, "now": now, "start": retry_at - self.timing.delay}
        too_old = now - RETRY_FOR
        if self._run(writer.count, lease_sql.give_up, user, is_urgent, too_old=too_old, **tried):
            self.given_up += user
        self._run(writer.send, lease_sql.count_failure, user, is_urgent, **tried)
        # New items don't sit out the backoff: only one of the user's devices may be failing.
        pause = timedelta(seconds=max(asked, FIRST_RETRY_SECONDS))
        self._release(writer, user, now + pause, result.failure)

    def _release(
        self, writer: Writer, user_ids: list[str], until: datetime, failure: str | None = None
    ) -> None:
        self._run(writer.send, lease_sql.release, user_ids, until=until, why=failure)
