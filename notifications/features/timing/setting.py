"""Sets a user's timing and quiet hours, for Python calls and routes alike."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import time

from ... import validate, zones
from ...db.changes import UsersChange
from ...db.sql import Sql
from ...db.statements import Statement, given
from ...db.writer import Writer
from ...declared import INBOX
from ...errors import InvalidNotification
from ...state import State
from ..outbox import entries
from . import stored
from .times import Period, QuietHours


def set_timing(
    state: State,
    user_id: str,
    channel: object,
    every: object,
    at: object,
    weekday: object,
    timezone: object,
) -> SetTiming:
    state.database.require_shared_tables("channels")
    name = validate.text("channel", channel, validate.TYPE_LENGTH)
    known = sorted({*state.callbacks.types.channels, *state.callbacks.channels} - {INBOX})
    if name not in known:
        listed = ", ".join(known) or "none"
        raise InvalidNotification(f"channel must be one that sends ({listed}), not {name!r}.")
    if every not in (None, "day", "week"):
        raise InvalidNotification(f"every must be 'day', 'week' or None, not {every!r:.50}.")
    period = Period(
        None if every is None else validate.text("every", every, 4),
        _clock("at", at),
        validate.whole("weekday", weekday, 0, 6),
        zones.checked_name(timezone),
    )
    return SetTiming(user_id, name, period)


def set_quiet_hours(
    state: State, user_id: str, start: object, end: object, timezone: object
) -> SetQuietHours:
    state.database.require_shared_tables("channels")
    zone = zones.checked_name(timezone)
    if start is None and end is None:
        return SetQuietHours(user_id, None)
    hours = QuietHours(_clock("start", start), _clock("end", end), zone)
    if hours.start == hours.end:
        raise InvalidNotification(
            "start and end are the same, which may mean no hours or all. For none, pass None."
        )
    return SetQuietHours(user_id, hours)


def _clock(name: str, value: object) -> time:
    if not isinstance(value, time):
        kind = "None" if value is None else type(value).__name__
        raise InvalidNotification(f"{name} must be a time, such as time(8, 30), not {kind}.")
    if value.tzinfo is not None:
        raise InvalidNotification(f"{name} must have no tzinfo. Pass the zone as timezone=.")
    return time(value.hour, value.minute, value.second)


@dataclass(frozen=True, slots=True)
class SetTiming(UsersChange):
    channel: str
    period: Period

    def apply(self, writer: Writer) -> None:
        period = self.period
        # Saving it again must not put off a delivery whose time has just come.
        if stored.of_user(writer, self.channel, self.user_id).period != period:
            values = {"every": period.every, "weekday": period.weekday, "timezone": period.zone}
            row = {"user_id": self.user_id, "channel": self.channel, **values}
            writer.send(_upsert, starts=period.at.isoformat(), ends=None, **row)
            _tell(writer, self.user_id)


@dataclass(frozen=True, slots=True)
class SetQuietHours(UsersChange):
    hours: QuietHours | None

    def apply(self, writer: Writer) -> None:
        row = {"user_id": self.user_id, "channel": stored.ALL_CHANNELS}
        if (hours := self.hours) is None:
            writer.send(_delete, **row)
        else:
            times = {"starts": hours.start.isoformat(), "ends": hours.end.isoformat()}
            writer.send(_upsert, every=None, weekday=None, timezone=hours.zone, **times, **row)
        _tell(writer, self.user_id)


def _tell(writer: Writer, user_id: str) -> None:
    entries.look_again(writer, user_id)
    writer.wakeups.inbox.append(user_id)  # so that their other tabs read again


def _upsert(sql: Sql) -> Statement:
    setting = ["every", "weekday", "starts", "ends", "timezone"]
    values = {name: given(name) for name in ["user_id", "channel", *setting]}
    insert = sql.insert(sql.tables.timings).values(counts_from=sql.now, **values)
    return sql.or_update(insert, *setting, "counts_from")


def _delete(sql: Sql) -> Statement:
    row = sql.tables.timings.c
    is_it = row.user_id == given("user_id"), row.channel == given("channel")
    return sql.tables.timings.delete().where(*is_it)
