"""The routes that put a user's own items away, and back."""

from __future__ import annotations

from datetime import datetime

from flask import Blueprint, Response

from ... import validate
from ...errors import InvalidNotification
from ...item import parse_time
from ...state import current_state
from ...web.replies import Refusal
from ...web.writing import ids_in, json_body, save, writer_id
from . import moves, snoozing


def add_routes(blueprint: Blueprint) -> None:
    # A level down, as a host may have a page of its own such as /notifications/archive.
    for view in (archive, unarchive, snooze):
        blueprint.add_url_rule(f"/items/{view.__name__}", view_func=view, methods=["POST"])


def archive() -> Response:
    user_id = writer_id()
    return save(user_id, moves.archive(user_id, ids_in(json_body())))


def unarchive() -> Response:
    user_id, body = writer_id(), json_body()
    is_undo = validate.switch("undo", body.get("undo", False))
    return save(user_id, moves.unarchive(user_id, ids_in(body), as_it_was=is_undo))


def snooze() -> Response:
    state, user_id, body = current_state(), writer_id(), json_body()
    if not snoozing.can_snooze(state):
        raise Refusal(404, "not-found", "This application has nothing that would bring it back.")
    return save(user_id, snoozing.snooze(state, user_id, ids_in(body), _time(body.get("until"))))


def _time(text: object) -> datetime:
    try:
        return parse_time(validate.text("until", text, 64))
    except ValueError:
        raise InvalidNotification(
            "until must be an ISO 8601 time with a zone, such as 2030-01-31T08:00:00Z."
        ) from None
