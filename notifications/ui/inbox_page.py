"""The tag of the full inbox, whose first rows are rendered here."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from flask import request
from markupsafe import Markup
from sqlalchemy.exc import SQLAlchemyError

from .. import validate
from ..errors import InvalidNotification, OutOfReach
from ..inbox import read
from ..item import Item, Page
from ..state import current_state
from .labels import INBOX, translate
from .tags import Visitor, as_text, current_visitor, given_labels, render, report_outage

PAGE_SIZE = 50  # as in inbox.js
_HUES = 8  # as in avatars.js


def notification_inbox(
    *,
    subjects: Iterable[str | None] | None = None,
    nonce: str | None = None,
    headers: Mapping[str, object] | None = None,
    labels: Mapping[str, object] | None = None,
) -> Markup:
    """The inbox for a page of its own, or nothing if nobody is signed in.

    It reads ``unread``, ``archived``, ``type`` and ``before`` from the query string, and takes the
    arguments of ``notification_bell``.
    """
    given = given_labels("notification_inbox", labels)
    visitor = current_visitor(headers, subjects)
    if visitor is None:
        return Markup()
    types = current_state().callbacks.types.declared
    type_labels = {
        f"type:{name}": visitor.language.label(types[name].label, name) for name in types
    }
    view = View.requested(types)
    page = None if visitor.options["cursor"] is None else _load(visitor, view)
    return render(
        "inbox.html",
        visitor,
        {**translate(INBOX, visitor.words, given), **as_text(type_labels)},
        given,
        nonce,
        types=list(types),
        view=view,
        page=page,
        rows=[_row(item, visitor.options) for item in page.items] if page else [],
    )


@dataclass(frozen=True)
class View:
    """Which part of the inbox an address asks for."""

    unread_only: bool
    archived: bool
    type: str | None
    before: int | None = None

    @classmethod
    def requested(cls, types: Collection[str]) -> View:
        """What makes no sense is ignored, as a tag can't refuse its page."""
        type, archived = request.args.get("type"), request.args.get("archived") == "1"
        unread_only = request.args.get("unread") == "1" and not archived
        view = cls(unread_only, archived, type if type in types else None)
        with suppress(InvalidNotification):
            return replace(view, before=validate.whole("before", request.args.get("before"), 1))
        return view

    @property
    def empty_label(self) -> str:
        """As in listing.js."""
        if self.type or self.before:
            return "empty_filtered"
        return "empty_archive" if self.archived else "empty_unread" if self.unread_only else "empty"

    def parameters(self, **changes: Any) -> list[tuple[str, object]]:
        """List another view's query, with the host's own. It has no ``before`` unless given."""
        view = replace(replace(self, before=None), **changes)
        ours = {
            "unread": int(view.unread_only),
            "archived": int(view.archived),
            "type": view.type,
            "before": view.before,
        }
        hosts = [pair for pair in request.args.items(multi=True) if pair[0] not in ours]
        return [*hosts, *((name, value) for name, value in ours.items() if value)]

    def address(self, **changes: Any) -> str:
        return f"?{urlencode(self.parameters(**changes))}"


def _load(visitor: Visitor, view: View) -> Page | None:
    state = current_state()
    try:
        with (
            state.database.connected() as connection,
            state.database.backend.guard(connection),
            # Or a render's query flushes the host's objects into a savepoint that may be undone.
            state.database.host.session.no_autoflush,
        ):
            return read.page(
                state.database,
                visitor.language,
                visitor.user_id,
                limit=PAGE_SIZE,
                before=view.before,
                unread_only=view.unread_only,
                archived=view.archived,
                type=view.type,
                subjects=visitor.subjects,
            )
    except (OutOfReach, SQLAlchemyError) as error:
        report_outage("inbox", error)
        return None


def _row(item: Item, options: Mapping[str, Any]) -> dict[str, object]:
    title, body, *_ = [text for text in (item.title, item.body) if text and text.strip()] + ["", ""]
    actors, can_snooze = item["actors"], options.get("snooze") and "announcement" not in item
    return {
        "item": item,
        "title": title,
        "body": body,
        "url": _web_address(item.url),
        "icon": dict(options.get("icons", ())).get(item.type),
        "is_urgent": not item.read_at and item.type in options.get("urgent", ()),
        "has_menu": not item.archived_at and bool(item.subject or can_snooze),
        "type_part": "type-" + re.sub(r"[^\w-]", "-", item.type, flags=re.ASCII),
        "faces": [_face(actor, 1 if len(actors) > 1 else 2) for actor in actors],
    }


def _face(actor: Mapping[str, Any], most_letters: int) -> dict[str, object]:
    words = re.findall(r"[^\W_]\S*", actor["name"]) or actor["name"].split()
    ends = words[:1] + words[1:][-1:]
    return {
        "initials": "".join(word[0].upper() for word in ends[:most_letters]),
        "hue": sum(map(ord, actor["id"])) % _HUES,
        "url": _web_address(actor["avatar"]),
    }


def _web_address(url: str | None) -> str | None:
    """Checked again, for a row that was written past the API."""
    with suppress(InvalidNotification):
        return url and validate.url("url", url, len(url))
    return None
