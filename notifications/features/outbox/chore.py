"""The chore that sends what is due on each channel.

Its own thread only claims, renews and records. Each channel has a lane, with threads of its own, so
a channel that hangs holds up nothing else.
"""

from __future__ import annotations

import random
import secrets
import threading
import time
from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from ...channels.base import Channel
from ...db.access import Access
from ...db.changes import Lock
from ...errors import log
from ...meter import Meter
from . import backlog, leases, outcomes
from .backlog import Delays
from .courier import Courier
from .lane import Lane
from .leases import Claim, KeepChannel, Renew
from .log import FileSettled
from .results import Record
from .sweep import Sweep

IDLE_SECONDS = 5.0
SHORTEST_WAIT_SECONDS = 0.01
# The longest that a result is held back, to be recorded with others.
GATHER_SECONDS = 1.0
SWEEP_SECONDS = 3600.0
# How long a process that is stopping waits for the attempts that are under way.
FINISH_SECONDS = 15.0


class OutboxChore:
    name = "outbox"

    def __init__(
        self, channels: Mapping[str, Channel], access: Access, courier: Courier, meter: Meter
    ) -> None:
        self.sent: Counter[str] = Counter()  # by channel
        self.failed: Counter[str] = Counter()
        self.undeliverable: Counter[str] = Counter()
        self._channels = channels
        self._access = access
        self._courier = courier
        self._meter = meter
        self._lanes: dict[str, Lane] = {}
        self._changed = threading.Condition()
        self._sweep_at = 0.0
        self._holder = secrets.token_hex(16)
        self._kept: dict[Lane, float] = {}  # the channels that only we send on, and since when

    def run_once(self) -> float:
        """It returns 0 for as long as an attempt is under way."""
        if not self._lanes:
            self._access.commit(Lock())  # any commit shares the types, which jobs need
        for name in self._channels.keys() - self._lanes.keys():
            self._lanes[name] = Lane(self._channels[name], self._courier, self._changed)
            self._meter.channel_added(name)
        lanes = self._lanes.values()
        for lane in lanes:
            self._record(lane)
            self._renew(lane)
            lane.add_threads()
        seconds = self._start_what_is_due()
        if self._sweep() or not seconds:
            return 0
        for lane in lanes:
            if not lane.jobs:
                self._rest(lane)
        if not any(lane.jobs for lane in lanes):
            return seconds
        longest = GATHER_SECONDS if any(lane.is_stocked for lane in lanes) else seconds
        with self._changed:
            self._changed.wait_for(
                lambda: any(lane.needs_a_turn for lane in lanes),
                min(seconds, longest, leases.LEASE_SECONDS / 6),
            )
        return 0

    def finish(self) -> None:
        deadline, lanes = time.monotonic() + FINISH_SECONDS, self._lanes.values()
        for lane in lanes:
            lane.cancel_queue()
        while any(lane.jobs for lane in lanes) and (left := deadline - time.monotonic()) > 0:
            with self._changed:
                self._changed.wait_for(lambda: any(lane.needs_a_turn for lane in lanes), left)
            for lane in lanes:
                self._record(lane)
        for lane in lanes:
            self._rest(lane)

    def _rest(self, lane: Lane) -> None:
        lane.rest()  # first, which closes its connections
        if self._kept.pop(lane, None) is not None and not lane.jobs:
            self._access.commit(KeepChannel(Delays.of(lane.channel), None, self._holder, 0))

    def _may_send(self, lane: Lane) -> bool:
        """On a channel that has a concurrency, one runner sends at a time."""
        now, seconds = time.monotonic(), leases.LEASE_SECONDS
        if lane.channel.concurrency is None or now < self._kept.get(lane, -seconds) + seconds / 3:
            return True
        self._access.commit(
            keep := KeepChannel(Delays.of(lane.channel), None, self._holder, seconds)
        )
        if keep.is_ours:
            self._kept[lane] = now
        else:
            self._kept.pop(lane, None)
        return keep.is_ours

    def _sweep(self) -> bool:
        """Whether there may be more to delete."""
        if time.monotonic() < self._sweep_at:
            return False
        with self._access.reading() as reader:
            sweep = Sweep.find(reader)
        if sweep is None:
            self._sweep_at = time.monotonic() + SWEEP_SECONDS
            return False
        self._access.commit(sweep)
        return True

    def _start_what_is_due(self) -> float:
        """Returns the seconds until there may be more to start."""
        lanes = {Delays.of(lane.channel): lane for lane in self._lanes.values()}
        with self._access.reading() as reader:
            outlook = backlog.outlook(reader, list(lanes))
            settled = FileSettled.find(reader) if outlook.has_settled else None
        seconds = [IDLE_SECONDS]
        for is_urgent, waits in [(True, outlook.urgent_waits), (False, outlook.waits)]:
            for delays, wait in waits.items():
                if wait > 0:
                    seconds.append(max(wait, SHORTEST_WAIT_SECONDS))
                elif self._claim(lanes[delays], outlook.now, is_urgent):
                    seconds.append(0)
        if settled:
            self._access.commit(settled)
            self._meter.channel_settled(settled.channel, settled.filed)
        return 0 if settled else min(seconds)

    def _claim(self, lane: Lane, now: datetime, is_urgent: bool) -> bool:
        """Return whether it had room, and so has looked."""
        delays, room = Delays.of(lane.channel), lane.urgent_room if is_urgent else lane.room
        if room <= 0 or not self._may_send(lane):
            return False
        with self._access.reading() as reader:
            user_ids = backlog.due_users(reader, delays, now, urgent=is_urgent)
        if user_ids:
            # By chance, or every runner would ask for the same few.
            claim = Claim(delays, None, random.sample(user_ids, min(room, len(user_ids))))
            self._access.commit(claim)
            lane.start(claim.won)
        return True

    def _record(self, lane: Lane) -> None:
        if not (results := lane.finished()):
            return
        oldest = min(job.lease.claimed for job in results)
        if lane.is_stocked and time.monotonic() - oldest < GATHER_SECONDS:
            return
        record = Record(Delays.of(lane.channel), None, list(results.values()))
        self._access.commit(record)
        lane.forget(list(results))
        name = lane.channel.name
        self.sent[name] += sum(result.outcome == outcomes.SENT for result in record.results)
        self.failed[name] += sum(result.failure is not None for result in record.results)
        lost = outcomes.REFUSED, outcomes.UNREACHABLE
        self.undeliverable[name] += sum(result.outcome in lost for result in record.results)
        self._meter.channel_settled(name, record.logged)
        for user_id in record.given_up:
            self._meter.channel_gave_up(name)
            log.warning(
                "The channel %r has failed for a day, and gives up on user %r.", name, user_id
            )

    def _renew(self, lane: Lane) -> None:
        now = time.monotonic()
        if lane in self._kept:
            self._may_send(lane)
        if any(now - job.renewed > leases.LEASE_SECONDS / 3 for job in lane.jobs):
            held = [job.lease for job in lane.jobs]
            self._access.commit(Renew(Delays.of(lane.channel), None, held))
            for job in lane.jobs:
                job.renewed = now
