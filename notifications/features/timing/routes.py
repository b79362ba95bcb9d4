"""The routes for a user's own timing and quiet hours."""

from __future__ import annotations

from datetime import time
from typing import Any

from flask import Blueprint, Response

from ... import validate, zones
from ...errors import InvalidNotification
from ...state import State, current_state
from ...tenants import has_own_tables
from ...web.identity import require_user_id
from ...web.locales import page_language
from ...web.replies import Refusal, json_reply
from ...web.writing import json_body, save, writer_id
from ..outbox import forecast
from ..preferences import switches
from . import setting, stored


def add_routes(blueprint: Blueprint) -> None:
    blueprint.add_url_rule("/me/timing", view_func=timing)
    blueprint.add_url_rule("/me/timing", view_func=set_timing, methods=["POST"])
    blueprint.add_url_rule("/me/quiet-hours", view_func=set_quiet_hours, methods=["POST"])


def timing() -> Response:
    state = current_state()
    user_id, language = require_user_id(state), page_language(state)
    _require_channels(state)
    theirs = forecast.zone_of(state, user_id)
    on = switches.in_effect(state.database, state.callbacks.types, user_id).values()
    channels: list[dict[str, Any]] = []
    with state.database.reading() as reader:
        quiet = stored.of_user(reader, stored.ALL_CHANNELS, user_id).quiet
        for name in [
            name for name, each in state.callbacks.channels.items() if each._offers_timing
        ]:
            period = stored.of_user(reader, name, user_id).period
            soonest = forecast.soonest(state, reader, name, user_id, theirs)
            channels.append(
                {
                    "name": name,
                    "every": period.every,
                    "at": _text(period.at),
                    "weekday": period.weekday,
                    "timezone": period.zone,
                    "next": soonest.isoformat() if any(type.get(name) for type in on) else None,
                }
            )
    for channel in channels:
        channel["label"] = switches.channel_label(channel["name"], language)
    hours = quiet and {"start": _text(quiet.start), "end": _text(quiet.end), "timezone": quiet.zone}
    default = theirs and zones.name_of(theirs)
    return json_reply({"channels": channels, "quiet_hours": hours, "timezone": default})


def set_timing() -> Response:
    state, user_id, body = current_state(), writer_id(), json_body()
    _require_channels(state)
    if "every" not in body:  # a forgotten or misspelt one must not end a daily mail
        raise InvalidNotification("every is missing. For the channel's own delay, send null.")
    when = body["every"], _clock("at", body.get("at", "08:00")), body.get("weekday", 0)
    change = setting.set_timing(state, user_id, body.get("channel"), *when, body.get("timezone"))
    return save(user_id, change)


def set_quiet_hours() -> Response:
    state, user_id, body = current_state(), writer_id(), json_body()
    _require_channels(state)
    if not {"start", "end"} <= body.keys():
        raise InvalidNotification("start and end are both needed. For none, send null twice.")
    start, end = (_clock(name, body[name]) for name in ("start", "end"))
    return save(user_id, setting.set_quiet_hours(state, user_id, start, end, body.get("timezone")))


def _require_channels(state: State) -> None:
    if not state.callbacks.channels or has_own_tables(state.tenants.current()):
        raise Refusal(404, "not-found", "This application sends on no channel.")


def _clock(name: str, text: object) -> time | None:
    try:
        return None if text is None else time.fromisoformat(validate.text(name, text, 8))
    except ValueError:
        raise InvalidNotification(f'{name} must be a time such as "08:30".') from None


def _text(clock: time) -> str:
    return clock.isoformat("seconds" if clock.second else "minutes")
