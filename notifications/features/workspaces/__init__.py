"""Workspaces: pages that show only some of a user's subjects, each with a count of its own.

Nothing is stored for them. The core's ``subjects`` selects their items, and the stream stays one
for the whole inbox, which each page filters.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache

from flask import Blueprint, Flask, Response
from markupsafe import Markup

from ... import validate
from ...feature import Feature
from ...inbox import read
from ...inbox.selection import Selection
from ...state import current_state
from ...ui.labels import BADGE, translate, unread_in_words
from ...ui.tags import Look, current_visitor, given_labels, outline, personalised
from ...web.arguments import argument, json_list
from ...web.identity import require_user_id
from ...web.replies import json_reply
from ...words import Words


class Workspaces(Feature):
    def add_routes(self, app: Flask, blueprint: Blueprint) -> None:
        blueprint.add_url_rule("/items/counts", view_func=counts)
        blueprint.add_app_template_global(notification_badge)


def counts() -> Response:
    """With ``up_to``, a client can add one for each later notification that its stream brings."""
    state = current_state()
    user_id, up_to = require_user_id(state), argument("up_to") or None
    lists = [validate.subjects(each) for each in json_list("of")]
    chosen = [Selection.checked(user_id, None, subjects=each, up_to=up_to) for each in lists]
    with state.database.reading() as reader:
        found = [read.unread(reader, each) for each in chosen]
    return json_reply({"counts": found})


def notification_badge(
    *,
    subjects: Iterable[str | None] | None = None,
    nonce: str | None = None,
    headers: Mapping[str, object] | None = None,
    labels: Mapping[str, object] | None = None,
) -> Markup:
    """A live unread count, which takes no room while it is 0, or nothing if nobody is signed in.

    It takes the arguments of ``notification_bell``.
    """
    given = given_labels("notification_badge", labels)
    visitor = current_visitor(headers, subjects)
    if visitor is None:
        return Markup()
    return personalised(_outline(Look.of(visitor, nonce), tuple(given.items())), visitor, nonce)


@lru_cache(maxsize=256)
def _outline(look: Look, labels: tuple[tuple[str, str], ...]) -> str:
    words, given = Words(look.locale), dict(labels)
    name = unread_in_words("count_unread", words, given, look.unread)
    return outline("badge.html", look, translate(BADGE, words, given), given, name=name)
