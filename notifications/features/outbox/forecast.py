"""Works out when a user's next delivery will be, as a runner would, and what it waits for."""

from __future__ import annotations

from datetime import datetime, tzinfo

from sqlalchemy.exc import SQLAlchemyError

from ... import zones
from ...db.reader import Reader
from ...state import State
from ..timing import stored
from ..timing.times import Wait
from . import recipients, waiting
from .backlog import Delays
from .waiting import Waiting


def zone_of(state: State, user_id: str) -> tzinfo | None:
    """Ask the recipient loader, if it is of any use."""
    try:
        recipient = recipients.load(state, user_id)
    except SQLAlchemyError:
        raise
    except Exception as error:
        state.renderer.warn(
            "The recipient loader failed, so a time is shown without its zone", error
        )
        return None
    return None if recipient is None else zones.find(recipient.timezone)


def delays_of(state: State, name: str) -> Delays:
    """A process that has not added the channel takes it to have none."""
    channel = state.callbacks.channels.get(name)
    return Delays(name) if channel is None else Delays.of(channel)


def last_wait(entries: Waiting, now: datetime, theirs: tzinfo | None) -> Wait:
    """Find the last thing that these entries wait for. It may have passed."""
    wait = entries.wait
    if entries.is_urgent:
        return wait
    return entries.times.wait(max(now, wait.until), entries.queued_at, theirs) or wait


def soonest(
    state: State, reader: Reader, channel: str, user_id: str, theirs: tzinfo | None
) -> datetime:
    """Find when the next delivery that is not urgent could be, if an item came now."""
    delays, now = delays_of(state, channel), reader.clock()
    for entries in waiting.read(reader, delays, [user_id]):
        if not entries.is_urgent:
            return max(now, last_wait(entries, now, theirs).until)
    times, due = stored.of_user(reader, channel, user_id), now
    if not times.period.every:
        standings = waiting.read_standings(reader, channel, [user_id]).values()
        due = max([now + delays.delay, *(each.rests_until or now for each in standings)])
    wait = times.wait(due, now, theirs)
    return due if wait is None else wait.until
