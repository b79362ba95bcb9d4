"""One channel's attempts in one process, and the threads that make them."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...channels.base import Channel
from ...host import threads
from .courier import Courier
from .leases import Lease
from .results import Result

THREADS = 10
# Threads that the host's loader or render holds up are replaced, but no more than this many.
MOST_REPLACED = 40
# Attempts for one user that may be running, so that their retries can't take every thread.
MOST_FOR_A_USER = 2
# A channel that answers quickly gets more leases than it has threads, so that a backlog takes few
# commits. These are also the most deliveries that a kill can repeat.
MOST_LEASES = 50
QUICK_SECONDS = 1.0
LONGEST_ATTEMPT_SECONDS = 300.0


@dataclass(eq=False)
class Job:
    lease: Lease
    renewed: float = field(default_factory=time.monotonic)
    is_quick: bool = False
    result: Result | None = None


class Lane:
    """The runner's thread calls it. ``changed`` guards what its own threads change."""

    def __init__(self, channel: Channel, courier: Courier, changed: threading.Condition) -> None:
        self.channel = channel
        self.jobs: list[Job] = []  # whose results are yet to be recorded
        self._width = channel.concurrency or THREADS
        self._courier = courier
        self._changed = changed
        self._queue: deque[Job] = deque()
        self._running: set[Job] = set()  # also those that were given up on
        self._threads = 0
        self._sending = threading.Semaphore(self._width)
        self._is_quick = False

    @property
    def is_stocked(self) -> bool:
        """Each thread has its next job, so results can wait to be recorded together."""
        return len(self._queue) >= self._width

    @property
    def needs_a_turn(self) -> bool:
        return not self.is_stocked and any(job.result for job in self.jobs)

    @property
    def room(self) -> int:
        """How many more leases to claim."""
        with self._changed:
            most = max(MOST_LEASES, 2 * self._width) if self._is_quick else self._width
            taken = len({*self.jobs, *self._running}) - self._replaced
            return 0 if self.is_stocked else most - taken

    @property
    def urgent_room(self) -> int:
        """How many urgent ones to claim, however many of the others it has."""
        with self._changed:
            urgent = sum(job.lease.is_urgent for job in {*self.jobs, *self._running})
            return max(self.room, self._width - urgent)

    @property
    def _replaced(self) -> int:
        return min(self._courier.turns.count_slow(self.channel.name), MOST_REPLACED)

    def start(self, leases: Sequence[Lease]) -> None:
        with self._changed:
            running = Counter(job.lease.user_id for job in self._running)
            for job in map(Job, leases):
                self.jobs.append(job)
                if running[job.lease.user_id] < MOST_FOR_A_USER:
                    ahead = sum(other.lease.is_urgent for other in self._queue)
                    self._queue.insert(ahead if job.lease.is_urgent else len(self._queue), job)
                else:
                    self._fail(job, "Earlier attempts for them have never returned.")
            self.add_threads()

    def add_threads(self) -> None:
        with self._changed:
            try:
                for _ in range(min(len(self._queue), self._width + self._replaced - self._threads)):
                    threads.start(self.channel.name, self._work)
                    self._threads += 1
            except RuntimeError as error:  # out of threads
                for job in () if self._threads else list(self._queue):
                    self._fail(job, str(error))

    def cancel_queue(self) -> None:
        """The jobs that have not begun give back their leases, with nothing tried."""
        with self._changed:
            while self._queue:
                job = self._queue.popleft()
                job.result = Result(job.lease, last_id=0)

    def finished(self) -> dict[Job, Result]:
        """They stay until ``forget``, so that a commit that fails loses no result."""
        with self._changed:
            for job in self.jobs:
                age = time.monotonic() - job.lease.claimed
                if not job.result and age > LONGEST_ATTEMPT_SECONDS:
                    self._fail(job, f"No answer in {LONGEST_ATTEMPT_SECONDS:g} seconds.")
            return {job: job.result for job in self.jobs if job.result}

    def forget(self, recorded: Sequence[Job]) -> None:
        with self._changed:
            self.jobs = [job for job in self.jobs if job not in recorded]
            self._is_quick = all(job.is_quick for job in recorded)

    def rest(self) -> None:
        """Nothing is due, or under way."""
        self._is_quick = False
        self.channel._rest()

    def _fail(self, job: Job, why: str) -> None:
        if job in self._queue:
            self._queue.remove(job)
        job.result = self._courier.failed(self.channel, Result(job.lease, job.lease.last_id), why)

    def _work(self) -> None:
        while job := self._next():
            started = time.monotonic()
            result = self._courier.attempt(self.channel, job.lease, self._sending)
            with self._changed:
                self._running.remove(job)
                job.result, job.is_quick = result, time.monotonic() - started < QUICK_SECONDS
                if self.needs_a_turn:
                    self._changed.notify()

    def _next(self) -> Job | None:
        with self._changed:
            if not self._queue or self._threads > self._width + self._replaced:
                self._threads -= 1
                return None
            self._running.add(job := self._queue.popleft())
            return job
