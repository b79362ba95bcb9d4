"""Records what came of a runner's attempts: in the log, as a hold, or as a retry."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ...db.statements import Builder
from ...db.writer import Users, Writer
from ...item import parse_time
from ..timing import stored
from ..timing.times import Wait
from . import lease_sql, log, outcomes, settling
from .entries import BY_THE_CHANNEL, NEVER
from .leases import ChannelChange, Lease

FIRST_RETRY_SECONDS = 15.0
LONGEST_RETRY_SECONDS = 3600.0
RETRY_FOR = timedelta(days=1)
LEFT_OUT = "More than 100 were waiting, so the delivery did not list this one."


@dataclass(frozen=True, slots=True)
class Result:
    """It has one of ``outcome``, ``hold`` and ``failure``, or none if nothing was tried."""

    lease: Lease
    last_id: int  # the attempt was for the entries up to this
    items: Sequence[tuple[int, str | None]] = ()  # that it had, each by its id and its group's
    has_left_out: bool = False
    outcome: str | None = None
    detail: str | None = None
    hold: Wait | None = None
    failure: str | None = None  # it is to be tried again
    retry_after: float = 0  # seconds that the other side has asked for
    due_by: datetime | None = None  # if it may have failed before it was due


@dataclass
class Record(ChannelChange):
    """Only a lease's holder records a result: another runner may be delivering by now."""

    results: list[Result]
    # Once it is applied: the users for whom a day of retries has ended, and the lines by outcome.
    given_up: list[str] = field(default_factory=list)
    logged: Counter[str] = field(default_factory=Counter)

    @property
    def recipients(self) -> Users:
        return [result.lease.user_id for result in self.results]

    def apply(self, writer: Writer) -> None:
        held = self._still_held(writer, [result.lease for result in self.results])
        results = [result for result in self.results if result.lease in held]
        if not results:
            return
        now, self.given_up = writer.clock(self.at), []
        self._finish(writer, [result for result in results if result.outcome], now)
        self._hold(writer, [result for result in results if result.hold], now)
        for result in results:
            if result.failure is not None:
                self._retry_later(writer, result, now)
        # What came during the attempt was postponed for a lease that is now over.
        self._run(writer.send, lease_sql.end_postponement, _users(results), now=now)
        if free := _users([result for result in results if result.failure is None]):
            self._run(writer.send, lease_sql.delete_rested, free, now=now)
            self._release(writer, free, now)

    def _finish(self, writer: Writer, results: list[Result], now: datetime) -> None:
        if not results:
            return
        lines, channel = [], self.delays.channel
        for result in results:
            user_id, outcome = result.lease.user_id, str(result.outcome)
            lines += [log.Line(user_id, id, outcome, now, result.detail) for id, _ in result.items]
            ids, groups = [id for id, _ in result.items], [g for _, g in result.items if g]
            self._for_its_entries(
                writer, lease_sql.delete_delivered, result, ids=ids, groups=groups
            )
        self.logged = log.write(writer, channel, lines)
        # Some may have been read between the claim and the attempt, which then left them out.
        settling.settle_needless(writer, _users(results), channel)
        for result in results:
            if result.has_left_out or not result.items:
                why = LEFT_OUT if result.outcome == outcomes.SENT else result.detail
                rest = {"final": result.outcome, "why": why, "now": now, "never": NEVER}
                self._for_its_entries(writer, lease_sql.settle_the_rest, result, **rest)
        self._start_anew(writer, [result for result in results if not result.lease.is_urgent], now)

    def _start_anew(self, writer: Writer, results: list[Result], now: datetime) -> None:
        if not results:
            return
        # A replacement that came during the attempt has taken over the wait of what was just sent.
        claimed = max(result.lease.at for result in results)
        self._run(writer.send, lease_sql.restart_waits, _users(results), claimed=claimed)
        sent = [result for result in results if result.outcome == outcomes.SENT]
        if sent and self.delays.min_interval:
            until = now + self.delays.min_interval
            self._run(writer.send, lease_sql.rest, _users(sent), until=until)
        if periodic := [result for result in sent if result.lease.every]:
            self._run(writer.send, stored.note_sent, _users(periodic), now=claimed)

    def _hold(self, writer: Writer, results: list[Result], now: datetime) -> None:
        times = stored.of_users(writer, self.delays.channel, _users(results)) if results else {}
        for result in results:
            assert result.hold is not None
            lease, (reason, until) = result.lease, result.hold
            user, is_urgent = [lease.user_id], lease.is_urgent
            if reason != BY_THE_CHANNEL and times[lease.user_id] != lease.times:
                # The user has changed their mind since the claim.
                self._for_its_entries(writer, lease_sql.look_now, result, now=now)
                continue
            self._run(writer.send, lease_sql.hold, user, is_urgent, reason=reason, until=until)
            if lease.has_failures:
                self._pause_the_day_of_retries(writer, lease, max(until - now, timedelta()))

    def _pause_the_day_of_retries(self, writer: Writer, lease: Lease, pause: timedelta) -> None:
        user, is_urgent = [lease.user_id], lease.is_urgent
        rows = self._run(writer.query, lease_sql.first_failures, user, is_urgent)
        # The latest first, so that none is moved twice.
        for old in sorted((parse_time(time) for (time,) in rows), reverse=True):
            new = writer.clock(old + pause)
            self._run(writer.send, lease_sql.move_first_failure, user, is_urgent, old=old, new=new)

    def _retry_later(self, writer: Writer, result: Result, now: datetime) -> None:
        user, is_urgent = [result.lease.user_id], result.lease.is_urgent
        asked = min(result.retry_after, LONGEST_RETRY_SECONDS)
        doublings = min(result.lease.failures, 20)
        backoff = min(FIRST_RETRY_SECONDS * 2**doublings, LONGEST_RETRY_SECONDS)
        retry_at = now + timedelta(seconds=max(asked, backoff * random.uniform(1, 1.5)))
        # One that was read meanwhile has that outcome, and is not given up on.
        settling.settle_needless(writer, user, self.delays.channel)
        ending = {"final": outcomes.GAVE_UP, "why": result.failure, "now": now, "never": NEVER}
        tried = {"last": result.last_id, "too_old": now - RETRY_FOR}
        if self._run(writer.count, lease_sql.give_up, user, is_urgent, **tried, **ending):
            self.given_up += user
        times = {"first": max(now, result.due_by or now), "retry_at": retry_at}
        self._for_its_entries(writer, lease_sql.count_failure, result, **times)
        # New items don't sit out the backoff: only one of the user's devices may be failing.
        pause = timedelta(seconds=max(asked, FIRST_RETRY_SECONDS))
        self._release(writer, user, now + pause, result.failure)

    def _for_its_entries(
        self, writer: Writer, builder: Builder, result: Result, **values: object
    ) -> None:
        user, is_urgent = [result.lease.user_id], result.lease.is_urgent
        self._run(writer.send, builder, user, is_urgent, last=result.last_id, **values)

    def _release(
        self, writer: Writer, user_ids: list[str], until: datetime, failure: str | None = None
    ) -> None:
        self._run(writer.send, lease_sql.release, user_ids, until=until, why=failure)


def _users(results: list[Result]) -> list[str]:
    return [result.lease.user_id for result in results]
