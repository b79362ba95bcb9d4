"""Time zones, and the moment at which a zone's clocks show a time."""

from __future__ import annotations

import zoneinfo
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import cache

from . import validate
from .errors import InvalidNotification

_DAY = timedelta(days=1)


def checked_name(given: object) -> str | None:
    """Return the name under which a caller's zone is stored."""
    if given is None:
        return None
    name = name_of(given) if isinstance(given, tzinfo) else validate.text("timezone", given, 64)
    if (known := _known(name)) is None:
        raise InvalidNotification(f"timezone must be a name such as 'Europe/Berlin', not {name!r}.")
    return known


def _known(name: str) -> str | None:
    return _names().get(name.strip().lower().replace(" ", "_"))


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones() - {"localtime"}}


def find(given: str | tzinfo | None) -> tzinfo | None:
    """Users choose it, so a name that isn't known is no reason to send nothing."""
    if isinstance(given, tzinfo):
        return given
    known = _known(str(given)) if given else None
    return None if known is None else zoneinfo.ZoneInfo(known)


def name_of(zone: tzinfo) -> str:
    return str(zone)  # which is the name, for the zones of zoneinfo and of pytz


def moment(day: date, clock: time, zone: tzinfo) -> datetime:
    """Find when the zone's clocks show this, in UTC.

    A time that they repeat is its first. One that they skip comes as much later as they jump.
    """
    # Only by converting from UTC, as a pytz zone gives a wrong offset to any other question.
    wall = datetime.combine(day, clock, timezone.utc)
    before, after = (
        wall - ((wall + step).astimezone(zone).utcoffset() or timedelta()) for step in (-_DAY, _DAY)
    )
    fitting = (
        t for t in (before, after) if t.astimezone(zone).replace(tzinfo=timezone.utc) == wall
    )
    return min(fitting, default=before)
