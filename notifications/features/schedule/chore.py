"""The chore that delivers scheduled notifications."""

from __future__ import annotations

import time

from ...db.database import Database
from ...db.store import rest_after
from ...meter import Meter
from .due import DeliverDue, seconds_until_due

IDLE_SECONDS = 5.0
# The database's clock is read to the millisecond, so something may be due by that and not yet.
SHORTEST_WAIT_SECONDS = 0.01


class ScheduleChore:
    name = "schedule"

    def __init__(self, database: Database, meter: Meter) -> None:
        self.delivered = 0  # recipients who left the schedule, by this chore
        self._database = database
        self._meter = meter

    def run_once(self) -> float:
        store, due = self._database.home.store(), None
        with store.borrow() as reader:
            seconds = seconds_until_due(reader)
            if seconds is not None and seconds <= 0:
                due = DeliverDue.find(reader)
        if due is None:
            until = IDLE_SECONDS if seconds is None else seconds
            return min(max(until, SHORTEST_WAIT_SECONDS), IDLE_SECONDS)
        started = time.monotonic()
        store.commit_chore(due)
        for was_due_at, recipients in due.moved:
            self.delivered += recipients
            self._meter.left_schedule(recipients, time.time() - was_due_at.timestamp())
        if store.backend.has_one_writer:
            rest_after(started)
        return 0

    def finish(self) -> None:
        """Each step is one commit, so nothing is ever under way."""
