"""The chore that delivers scheduled notifications, and brings back snoozed ones."""

from __future__ import annotations

import time

from ...db.database import Database
from ...db.store import rest_after
from ...meter import Meter
from .due import find_due, seconds_until_due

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
        store = self._database.home.store()
        with store.borrow() as reader:
            seconds = seconds_until_due(reader)
            changes = find_due(reader) if seconds is not None and seconds <= 0 else []
        if not changes:
            until = IDLE_SECONDS if seconds is None else seconds
            return min(max(until, SHORTEST_WAIT_SECONDS), IDLE_SECONDS)
        for change in changes:
            started = time.monotonic()
            store.commit_chore(change)
            for was_due_at, recipients in change.moved:
                self.delivered += recipients
                self._meter.left_schedule(recipients, time.time() - was_due_at.timestamp())
            if store.backend.has_one_writer:
                rest_after(started)
        return 0

    def finish(self) -> None:
        """Each step is one commit, so nothing is ever under way."""
