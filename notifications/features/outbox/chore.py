"""The chore that sends what is due on each channel.

Its own thread only claims, renews and records. Each channel has a lane, with threads of its own, so
a channel that hangs holds up nothing else.
"""

from __future__ import annotations

import random
import threading
import time
from collections import Counter
from collections.abc import Mapping

from ...channels.base import Channel
from ...db.access import Access
from ...db.changes import Lock
from ...errors import log
from ...meter import Meter
from . import backlog, leases
from .backlog import Timing
from .courier import Courier
from .lane import Lane
from .leases import Claim, Record, Renew
from .sweep import Sweep

IDLE_SECONDS = 5.0
# The longest that a result is held back, to be recorded with others.
GATHER_SECONDS = 1.0
SWEEP_SECONDS = 3600.0
# How long a process that is stopping waits for the attempts that are under way.
FINISH_SECONDS = 15.0


def timing_of(channel: Channel) -> Timing:
    return Timing(channel.name, channel.delay, channel.min_interval)


class OutboxChore:
    name = "outbox"

    def __init__(
        self, channels: Mapping[str, Channel], access: Access, courier: Courier, meter: Meter
    ) -> None:
        self.sent: Counter[str] = Counter()  # by channel
        self.failed: Counter[str] = Counter()
        self._channels = channels
        self._access = access
        self._courier = courier
        self._meter = meter
        self._lanes: dict[str, Lane] = {}
        self._changed = threading.Condition()
        self._sweep_at = 0.0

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
                lane.rest()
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
            lane.rest()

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
        timings = {timing_of(lane.channel): lane for lane in self._lanes.values() if lane.room > 0}
        if not timings:
            return IDLE_SECONDS
        with self._access.reading() as reader:
            now, waits = backlog.seconds_until_due(reader, list(timings))
            due = {t: backlog.due_users(reader, t, now) for t, wait in waits.items() if wait <= 0}
        for timing, user_ids in due.items():
            lane = timings[timing]
            # By chance, or every runner would ask for the same few.
            claim = Claim(timing, None, random.sample(user_ids, min(lane.room, len(user_ids))))
            if claim.user_ids:
                self._access.commit(claim)
                lane.start(claim.won)
        return 0 if any(due.values()) else max(min([IDLE_SECONDS, *waits.values()]), 0.01)

    def _record(self, lane: Lane) -> None:
        if not (results := lane.finished()):
            return
        oldest = min(job.lease.claimed for job in results)
        if lane.is_stocked and time.monotonic() - oldest < GATHER_SECONDS:
            return
        record = Record(timing_of(lane.channel), None, list(results.values()))
        self._access.commit(record)
        lane.forget(list(results))
        name = lane.channel.name
        self.sent[name] += sum(result.is_sent for result in record.results)
        self.failed[name] += sum(result.failure is not None for result in record.results)
        for user_id in record.given_up:
            self._meter.channel_gave_up(name)
            log.warning(
                "The channel %r has failed for a day, and gives up on user %r.", name, user_id
            )

    def _renew(self, lane: Lane) -> None:
        now = time.monotonic()
        if any(now - job.renewed > leases.LEASE_SECONDS / 3 for job in lane.jobs):
            held = [job.lease for job in lane.jobs]
            self._access.commit(Renew(timing_of(lane.channel), None, held))
            for job in lane.jobs:
                job.renewed = now
