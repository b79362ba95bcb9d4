"""A runner's changes: it claims users, and keeps their leases while it delivers.

Any number may try at once. Each reads what is due with no lock, takes the users' locks, and looks
again. A lease that is not renewed runs out, and another runner then repeats its delivery.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from ...db.changes import Change
from ...db.statements import Builder
from ...db.writer import Users, Writer
from ..timing.times import Times
from . import lease_sql, settling, waiting
from .backlog import Delays

T = TypeVar("T")

LEASE_SECONDS = 60.0
WHOLE_CHANNEL = ""  # in place of a user, in the lease of a channel that has a concurrency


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
    is_urgent: bool
    queued_at: datetime  # of the oldest entry
    has_failures: bool  # any of its entries
    times: Times  # the user's, which an urgent lease doesn't heed
    claimed: float = field(default_factory=time.monotonic)

    @property
    def now(self) -> datetime:
        return self.at + timedelta(seconds=time.monotonic() - self.claimed)

    @property
    def every(self) -> str | None:
        return None if self.is_urgent else self.times.period.every


@dataclass
class ChannelChange(Change):
    delays: Delays
    at: datetime | None  # a test's time, in place of the database's

    def _run(
        self,
        run: Callable[..., T],
        builder: Builder,
        user_ids: Sequence[str],
        *options: bool | None,
        **values: object,
    ) -> T:
        """Run a statement about these users on this channel, by a method of the writer."""
        return run(builder, *options, user_ids=user_ids, channel=self.delays.channel, **values)

    def _postpone(
        self,
        writer: Writer,
        user_ids: Sequence[str],
        until: datetime,
        is_urgent: bool | None = None,
    ) -> None:
        """Move their entries on, so that no runner's look at what is due has to pass them."""
        times = {"until": until, "less_delay": until - self.delays.delay}
        self._run(writer.send, lease_sql.postpone, user_ids, is_urgent, **times)

    def _still_held(self, writer: Writer, leases: Sequence[Lease]) -> list[Lease]:
        user_ids = [lease.user_id for lease in leases]
        holders = dict(self._run(writer.query, lease_sql.holders, user_ids))
        return [lease for lease in leases if holders.get(lease.user_id) == lease.holder]


@dataclass
class Claim(ChannelChange):
    user_ids: list[str]
    won: list[Lease] = field(default_factory=list)  # once it is applied

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        holder, now = secrets.token_hex(16), writer.clock(self.at)
        settling.settle_needless(writer, self.user_ids, self.delays.channel)
        settling.settle_missed(writer, self.user_ids, self.delays.channel)
        won: dict[str, Lease] = {}
        for each in waiting.read(writer, self.delays, self.user_ids):
            user_id, until = each.user_id, max(each.wait.until, each.standing.busy_until or now)
            if until > now:
                if each.look_at <= now:
                    self._postpone(writer, [user_id], until, each.is_urgent)
            elif each.is_urgent or user_id not in won:
                won[user_id] = Lease(
                    user_id,
                    holder,
                    each.first_id,
                    each.last_id,
                    each.failures,
                    at=now,
                    overdue=now - each.wait.until,
                    is_urgent=each.is_urgent,
                    queued_at=each.queued_at,
                    has_failures=each.has_failures,
                    times=each.times,
                )
        self.won = list(won.values())
        if user_ids := [lease.user_id for lease in self.won]:
            until = now + timedelta(seconds=LEASE_SECONDS)
            self._run(writer.send, lease_sql.take, user_ids, held_by=holder, until=until)
            self._postpone(writer, user_ids, until)


@dataclass
class Renew(ChannelChange):
    leases: list[Lease]

    @property
    def recipients(self) -> Users:
        return [lease.user_id for lease in self.leases]

    def apply(self, writer: Writer) -> None:
        if held := [lease.user_id for lease in self._still_held(writer, self.leases)]:
            until = writer.clock(self.at) + timedelta(seconds=LEASE_SECONDS)
            self._run(writer.send, lease_sql.renew, held, until=until)


@dataclass
class KeepChannel(ChannelChange):
    """Takes, renews or gives up the right to be the only runner that sends on a channel.

    A limit on connections holds only so, as each runner keeps its own open between deliveries.
    """

    holder: str
    seconds: float
    is_ours: bool = False  # once it is applied

    @property
    def recipients(self) -> Users:
        return [WHOLE_CHANNEL]

    def apply(self, writer: Writer) -> None:
        now, whole = writer.clock(self.at), [WHOLE_CHANNEL]
        holders = dict(self._run(writer.query, lease_sql.holders, whole))
        found = waiting.read_standings(writer, self.delays.channel, whole).values()
        is_free = all((each.busy_until or now) <= now for each in found)
        self.is_ours = is_free or holders[WHOLE_CHANNEL] == self.holder
        if self.is_ours:
            until = now + timedelta(seconds=self.seconds)
            self._run(writer.send, lease_sql.take, whole, held_by=self.holder, until=until)
