"""Works out when a user's settings let a channel send."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

from ... import zones

QUIET = "quiet"


class Wait(NamedTuple):
    reason: str  # here "day", "week" or QUIET. The outbox has more.
    until: datetime


@dataclass(frozen=True, slots=True)
class Period:
    """A user's setting for one channel. With no ``every``, the rest is only kept for their page."""

    every: str | None = None
    at: time = time(8)
    weekday: int = 0
    zone: str | None = None
    counts_from: datetime | None = field(default=None, compare=False)

    def first_after(self, moment: datetime, zone: tzinfo) -> datetime:
        moment = max(moment, self.counts_from or moment)
        today = moment.astimezone(zone).date()
        # From yesterday, whose time a jump of the clocks may have pushed past midnight.
        days = (today + timedelta(days=count) for count in range(-1, 9))
        chosen = (day for day in days if self.every == "day" or day.weekday() == self.weekday)
        return next(t for day in chosen if (t := zones.moment(day, self.at, zone)) > moment)

    def latest_after(self, moment: datetime) -> datetime:
        """In any zone, ``first_after`` is within an hour of this, or sooner."""
        length = timedelta(days=1 if self.every == "day" else 7)
        return max(moment, self.counts_from or moment) + length


@dataclass(frozen=True, slots=True)
class QuietHours:
    start: time
    end: time
    zone: str | None = None

    def end_if_in(self, moment: datetime, zone: tzinfo) -> datetime | None:
        today, spans = moment.astimezone(zone).date(), timedelta(days=self.end < self.start)
        for day in (today - timedelta(days=1), today):
            end = zones.moment(day + spans, self.end, zone)
            if zones.moment(day, self.start, zone) <= moment < end:
                return end
        return None


@dataclass(frozen=True, slots=True)
class Times:
    """What one user has set that bears on one channel."""

    period: Period = Period()
    quiet: QuietHours | None = None

    def wait(self, now: datetime, unread_since: datetime, theirs: tzinfo | None) -> Wait | None:
        """Say what has to pass before a delivery. ``theirs`` is the recipient's zone.

        A daily or weekly time that has passed stays due, so nothing is lost by an outage.
        """
        wait, period = None, self.period
        if period.every:
            # One whose time is just past may still be to come, at the end of the quiet hours.
            due = unread_since - timedelta(days=1)
            while True:
                due = period.first_after(due, in_effect(period.zone, theirs))
                if (self._end_of_quiet(due, theirs) or due) > unread_since:
                    break
            if due > now:
                wait, now = Wait(period.every, due), due
        end = self._end_of_quiet(now, theirs)
        return Wait(QUIET, end) if end else wait

    def _end_of_quiet(self, moment: datetime, theirs: tzinfo | None) -> datetime | None:
        quiet = self.quiet
        return None if quiet is None else quiet.end_if_in(moment, in_effect(quiet.zone, theirs))


def in_effect(saved: str | None, theirs: tzinfo | None) -> tzinfo:
    return zones.find(saved) or theirs or timezone.utc
