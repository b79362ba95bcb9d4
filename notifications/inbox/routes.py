"""The routes that list and change an inbox."""

from __future__ import annotations

from flask import Blueprint, Response, request

from .. import validate
from ..state import current_state
from ..web.arguments import argument, flag, from_json
from ..web.identity import require_user_id
from ..web.locales import page_language
from ..web.replies import json_reply
from ..web.writing import ids_in, json_body, save, writer_id
from . import edit
from .read import page, unread_count


def add_routes(blueprint: Blueprint) -> None:
    for view in (items, badge):
        blueprint.add_url_rule(f"/{view.__name__}", view_func=view)
    for view in (read, unread, remove):
        blueprint.add_url_rule(f"/{view.__name__}", view_func=view, methods=["POST"])


def items() -> Response:
    state = current_state()
    user_id = require_user_id(state)
    # An empty parameter, as a form or a template writes it, is an absent one.
    args = {name: value for name, value in request.args.items() if value}
    found = page(
        state.database,
        page_language(state),
        user_id,
        limit=min(validate.whole("limit", args.get("limit", 20), 1), validate.MAX_PAGE),
        before=args.get("before"),
        unread_only=flag("unread_only"),
        archived=flag("archived"),
        types=state.callbacks.types.urgent if flag("urgent") else None,
        type=args.get("type"),
        subject=args.get("subject"),
        subjects=from_json("subjects", args.get("subjects")),
    )
    return json_reply(vars(found))


def badge() -> Response:
    state = current_state()
    user_id, subjects = require_user_id(state), from_json("subjects", argument("subjects"))
    return json_reply({"unread": unread_count(state.database, user_id, subjects=subjects)})


def read() -> Response:
    user_id, body = writer_id(), json_body()
    validate.exactly_one(ids=body.get("ids"), up_to=body.get("up_to"))
    if body.get("ids") is not None:
        return save(user_id, edit.mark_read(user_id, ids=ids_in(body)))
    selectors = {name: body.get(name) for name in ("up_to", "type", "subjects")}
    return save(user_id, edit.mark_all_read(user_id, **selectors))


def unread() -> Response:
    user_id = writer_id()
    return save(user_id, edit.mark_unread(user_id, ids_in(json_body())))


def remove() -> Response:
    user_id = writer_id()
    return save(user_id, edit.remove(user_id, ids=ids_in(json_body())))
