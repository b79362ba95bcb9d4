"""The chore that sends what is due on each channel.

Its own thread only claims, renews and records. Each attempt has a thread, and each channel has its
own share of those, so a channel that hangs holds up nothing else.
"""

from __future__ import annotations

import random
import threading
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..channels.base import Channel
from ..errors import log
from ..meter import Meter
from ..store.access import Access
from ..store.outbox import backlog, leases
from ..store.outbox.backlog import Timing
from ..store.outbox.leases import Claim, Lease, Record, Renew, Result
from .courier import Courier

IDLE_SECONDS = 5.0
ATTEMPTS_AT_ONCE = 10  # for each channel
LONGEST_ATTEMPT_SECONDS = 300.0


def timing_of(channel: Channel) -> Timing:
    return Timing(channel.name, channel.delay, channel.min_interval)


@dataclass(eq=False)
class _Attempt:
    lease: Lease
    started: float = field(default_factory=time.monotonic)
    renewed: float = field(default_factory=time.monotonic)
    result: Result | None = None


@dataclass
class _Lane:
    """One channel's attempts in this process."""

    channel: Channel
    attempts: list[_Attempt] = field(default_factory=list)  # whose results are yet to be recorded
    threads: set[_Attempt] = field(default_factory=set)  # still running, even if given up on

    @property
    def room(self) -> int:
        return ATTEMPTS_AT_ONCE - len({*self.attempts, *self.threads.copy()})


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
        self._lanes: dict[str, _Lane] = {}
        self._has_result = threading.Event()

    def run_once(self) -> float:
        """It returns 0 for as long as an attempt is under way."""
        self._has_result.clear()
        for name in self._channels.keys() - self._lanes.keys():
            self._lanes[name] = _Lane(self._channels[name])
            self._meter.channel_added(name)
        for lane in self._lanes.values():
            self._record(lane)
            self._renew(lane)
        seconds = self._start_what_is_due()
        if not seconds:
            return 0
        for lane in self._lanes.values():
            if not lane.attempts:
                lane.channel._rest()
        if not any(lane.attempts for lane in self._lanes.values()):
            return seconds
        self._has_result.wait(min(seconds, leases.LEASE_SECONDS / 6))
        return 0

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
            for lease in claim.won:
                self._start(lane, lease)
        return 0 if any(due.values()) else max(min([IDLE_SECONDS, *waits.values()]), 0.01)

    def _start(self, lane: _Lane, lease: Lease) -> None:
        attempt = _Attempt(lease)

        def run() -> None:
            result = self._courier.attempt(lane.channel, lease)
            lane.threads.discard(attempt)
            attempt.result = result
            self._has_result.set()

        lane.attempts.append(attempt)
        lane.threads.add(attempt)
        name = f"notifications-{lane.channel.name}"
        try:
            threading.Thread(target=run, name=name, daemon=True).start()
        except RuntimeError as error:  # out of threads
            lane.threads.discard(attempt)
            self._fail(lane, attempt, str(error))

    def _fail(self, lane: _Lane, attempt: _Attempt, why: str) -> None:
        lease = attempt.lease
        attempt.result = self._courier.failed(lane.channel, Result(lease, lease.last_id), why)

    def _record(self, lane: _Lane) -> None:
        """If the commit fails, the results are kept for the next turn."""
        for attempt in lane.attempts:
            if not attempt.result and time.monotonic() - attempt.started > LONGEST_ATTEMPT_SECONDS:
                self._fail(lane, attempt, f"No answer in {LONGEST_ATTEMPT_SECONDS:g} seconds.")
        results = {attempt: attempt.result for attempt in lane.attempts if attempt.result}
        if not results:
            return
        record = Record(timing_of(lane.channel), None, list(results.values()))
        self._access.commit(record)
        lane.attempts = [attempt for attempt in lane.attempts if attempt not in results]
        name = lane.channel.name
        self.sent[name] += sum(result.is_sent for result in record.results)
        self.failed[name] += sum(result.failure is not None for result in record.results)
        for user_id in record.given_up:
            self._meter.channel_gave_up(name)
            log.warning(
                "The channel %r has failed for a day, and gives up on user %r.", name, user_id
            )

    def _renew(self, lane: _Lane) -> None:
        now = time.monotonic()
        if any(now - attempt.renewed > leases.LEASE_SECONDS / 3 for attempt in lane.attempts):
            held = [attempt.lease for attempt in lane.attempts]
            self._access.commit(Renew(timing_of(lane.channel), None, held))
            for attempt in lane.attempts:
                attempt.renewed = now
