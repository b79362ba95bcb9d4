"""The routes for a user's own preferences and mutes."""

from __future__ import annotations

from flask import Blueprint, Response

from ...errors import InvalidNotification
from ...state import current_state
from ...web.arguments import argument
from ...web.identity import require_user_id
from ...web.replies import json_reply
from ...web.writing import json_body, save, writer_id
from . import switches as preferences


def add_routes(blueprint: Blueprint) -> None:
    # A level down, as hosts have pages of their own such as /notifications/preferences.
    blueprint.add_url_rule("/me/preferences", "preferences", describe)
    blueprint.add_url_rule("/me/preferences", view_func=set_preference, methods=["POST"])
    blueprint.add_url_rule("/me/mutes", view_func=mutes)
    blueprint.add_url_rule("/me/mutes/covering", view_func=covering_mutes)
    for view in (mute, unmute):
        blueprint.add_url_rule(f"/me/{view.__name__}", view_func=view, methods=["POST"])


def describe() -> Response:
    state = current_state()
    user_id = require_user_id(state)
    return json_reply(preferences.describe(state.storage, state.language(), user_id))


def mutes() -> Response:
    state = current_state()
    user_id, before = require_user_id(state), argument("before") or None
    return json_reply(preferences.page_of_mutes(state.storage, user_id, before))


def covering_mutes() -> Response:
    state = current_state()
    user_id, ids = require_user_id(state), (argument("ids") or "").split(",")
    return json_reply({"subjects": preferences.mutes_over(state.storage, user_id, ids)})


def set_preference() -> Response:
    user_id, body = writer_id(), json_body()
    if "type" not in body:  # a forgotten or misspelt one must not turn off every type
        raise InvalidNotification("type is missing. For a channel's main switch, send null.")
    chosen = body["type"], body.get("channel"), body.get("enabled")
    types = current_state().callbacks.types
    return save(user_id, preferences.set_preference(types, user_id, *chosen))


def mute() -> Response:
    user_id, body = writer_id(), json_body()
    storage = current_state().storage
    return save(user_id, preferences.mute(storage, user_id, body.get("subject"), body.get("label")))


def unmute() -> Response:
    user_id = writer_id()
    return save(user_id, preferences.unmute(user_id, json_body().get("subject")))
