"""The routes for a user's own watches."""

from __future__ import annotations

from flask import Blueprint, Response

from ... import validate
from ...state import current_state
from ...web.arguments import argument, json_list
from ...web.identity import require_user_id
from ...web.locales import page_language
from ...web.replies import Refusal, json_reply
from ...web.writing import json_body, save, writer_id
from ..mutes import listing, rules
from ..mutes.names import name_of
from . import watching
from .button import standing


def add_routes(blueprint: Blueprint) -> None:
    for view in (watches, subjects):
        blueprint.add_url_rule(f"/me/{view.__name__}", view_func=view)
    for view in (watch, unwatch):
        blueprint.add_url_rule(f"/me/{view.__name__}", view_func=view, methods=["POST"])


def watches() -> Response:
    state = current_state()
    user_id, before = require_user_id(state), argument("before") or None
    return json_reply(listing.page(state, user_id, "watches", before, page_language(state)))


def subjects() -> Response:
    state = current_state()
    user_id, language = require_user_id(state), page_language(state)
    wanted = [validate.subject(each) for each in json_list("subjects")]
    with state.database.reading() as reader:
        found = rules.over(reader, user_id, wanted)
    return json_reply({"subjects": [standing(state, language, user_id, s, found) for s in wanted]})


def watch() -> Response:
    state, user_id, body = current_state(), writer_id(), json_body()
    subject = validate.subject(body.get("subject"))
    unmute = validate.switch("unmute", body.get("unmute", False))
    if name_of(state, page_language(state), user_id, subject) is None:
        # The same whether it is private or doesn't exist.
        raise Refusal(404, "not-found", "There is no such subject to watch.")
    return save(user_id, watching.watch(state.database, user_id, subject, unmute=unmute))


def unwatch() -> Response:
    user_id = writer_id()
    return save(user_id, watching.unwatch(user_id, json_body().get("subject")))
