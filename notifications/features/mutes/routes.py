"""The routes for a user's own mutes."""

from __future__ import annotations

from flask import Blueprint, Response

from ...state import current_state
from ...web.arguments import argument, flag
from ...web.identity import require_user_id
from ...web.locales import page_language
from ...web.replies import json_reply
from ...web.writing import json_body, save, writer_id
from . import listing, muting


def add_routes(blueprint: Blueprint) -> None:
    blueprint.add_url_rule("/me/mutes", view_func=mutes)
    blueprint.add_url_rule("/me/mutes/covering", view_func=covering_mutes)
    for view in (mute, unmute):
        blueprint.add_url_rule(f"/me/{view.__name__}", view_func=view, methods=["POST"])


def mutes() -> Response:
    state = current_state()
    user_id, before = require_user_id(state), argument("before") or None
    language = page_language(state) if flag("named") else None
    return json_reply(listing.page(state, user_id, "mutes", before, language))


def covering_mutes() -> Response:
    state = current_state()
    user_id, ids = require_user_id(state), (argument("ids") or "").split(",")
    return json_reply(listing.over_items(state.database, user_id, ids))


def mute() -> Response:
    user_id, body = writer_id(), json_body()
    database = current_state().database
    return save(user_id, muting.mute(database, user_id, body.get("subject"), body.get("label")))


def unmute() -> Response:
    user_id = writer_id()
    return save(user_id, muting.unmute(user_id, json_body().get("subject")))
