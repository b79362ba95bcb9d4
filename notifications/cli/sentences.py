"""Says in plain sentences what a user has set, and what that means for a channel."""

from __future__ import annotations

from datetime import time, timedelta, tzinfo

from .. import zones
from ..declared import INBOX
from ..features.outbox import forecast
from ..features.preferences import switches
from ..features.timing import stored
from ..features.timing.times import in_effect
from ..state import State

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def inbox_switches(state: State, user_id: str) -> list[str]:
    types = state.callbacks.types
    on = switches.in_effect(state.database, types, user_id)
    off = [name for name in types.declared if not on[name][INBOX]]
    if not off:
        return []
    is_main = not switches.is_main_switch_on(state.database, user_id, INBOX)
    what = "all notifications" if is_main else "some types"
    return [
        f"They have turned off {what} in the inbox, so nothing of these is stored or sent, and "
        f"none of it is in the log: {_names(state, off)}."
    ]


def channel_switches(state: State, user_id: str, channel: str) -> list[str]:
    types = state.callbacks.types
    listing = [name for name, type in types.declared.items() if channel in type.channels]
    if not listing:
        return [f"No type lists {channel}, so nothing is ever sent on it."]
    chosen = switches.chosen(state.database, user_id)
    if not chosen.get((None, channel), True):
        return [
            f"They have turned {channel} off altogether, in their settings or by unsubscribing, "
            "so they get none."
        ]
    off = [name for name in listing if chosen.get((name, channel)) is False]
    never_on = [name for name in listing if (name, channel) not in chosen]
    never_on = [name for name in never_on if not types.declared[name].channels[channel]]
    found = [f"They have turned {channel} off for: {_names(state, off)}."] if off else []
    if never_on:
        found.append(f"They have not opted in to {channel} for: {_names(state, never_on)}.")
    return found


def obstacles(state: State, user_id: str, channel: str) -> list[str]:
    """Say which switches would keep some or all real deliveries from the user."""
    return [*channel_switches(state, user_id, channel), *inbox_switches(state, user_id)]


def timing(state: State, user_id: str, channel: str, *, only_if_set: bool = False) -> list[str]:
    theirs = forecast.zone_of(state, user_id)
    with state.database.reading() as reader:
        times = stored.of_user(reader, channel, user_id)
        soonest = forecast.soonest(state, reader, channel, user_id, theirs)
    period, quiet, found = times.period, times.quiet, []
    if period.every:
        day = "day" if period.every == "day" else _WEEKDAYS[period.weekday]
        at = f"{_clock(period.at)} {_zone(period.zone, theirs)}"
        found.append(f"Any {channel} for them goes once a {period.every}: each {day} at {at}.")
    elif not only_if_set:
        delays = forecast.delays_of(state, channel)
        after = (
            f"once an item has been unread for {_length(delays.delay)}"
            if delays.delay
            else "at once"
        )
        rest = (
            f", and at most once in {_length(delays.min_interval)}" if delays.min_interval else ""
        )
        found.append(f"Any {channel} for them goes {after}{rest}.")
    if quiet:
        hours = f"from {_clock(quiet.start)} to {_clock(quiet.end)} {_zone(quiet.zone, theirs)}"
        found.append(f"Their quiet hours are {hours}, in which only what is urgent is sent.")
    if period.every or quiet:
        found.append(f"So the next delivery is at {soonest:%Y-%m-%d %H:%M} UTC or later.")
    return found


def _names(state: State, types: list[str]) -> str:
    language, declared = state.language(), state.callbacks.types.declared
    return ", ".join(language.label(declared[name].label, name) for name in types)


def _clock(clock: time) -> str:
    return clock.isoformat("minutes")


def _zone(saved: str | None, theirs: tzinfo | None) -> str:
    return f"({zones.name_of(in_effect(saved, theirs))})"


def _length(span: timedelta) -> str:
    units = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
    seconds = round(span.total_seconds())
    unit = next(name for name, size in units.items() if seconds % size == 0)
    count = seconds // units[unit]
    return f"{count} {unit}{'' if count == 1 else 's'}"
