"""The routes for a user's own switches."""

from __future__ import annotations

from flask import Blueprint, Response

from ...errors import InvalidNotification
from ...state import current_state
from ...web.arguments import flag
from ...web.identity import require_user_id
from ...web.locales import page_language
from ...web.replies import json_reply
from ...web.writing import json_body, save, writer_id
from ..mutes import listing
from . import switches


def add_routes(blueprint: Blueprint) -> None:
    # A level down, as hosts have pages of their own such as /notifications/preferences.
    blueprint.add_url_rule("/me/preferences", "preferences", describe)
    blueprint.add_url_rule("/me/preferences", view_func=set_preference, methods=["POST"])


def describe() -> Response:
    state = current_state()
    user_id = require_user_id(state)
    language = page_language(state)
    described = switches.describe(state.database, language, user_id)
    mutes = listing.page(state, user_id, "mutes", None, language if flag("named") else None)
    return json_reply(described | mutes)


def set_preference() -> Response:
    user_id, body = writer_id(), json_body()
    if "type" not in body:  # a forgotten or misspelt one must not turn off every type
        raise InvalidNotification("type is missing. For a channel's main switch, send null.")
    chosen = body["type"], body.get("channel"), body.get("enabled")
    types = current_state().callbacks.types
    return save(user_id, switches.set_preference(types, user_id, *chosen))
