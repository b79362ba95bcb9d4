"""The template tags: the bell, and the options for a page that draws its own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from flask import Blueprint, has_request_context, url_for
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from sqlalchemy.exc import SQLAlchemyError

from ..delivery.frames import format_position
from ..errors import ConfigurationError, log, summary
from ..item import compact
from ..state import current_state
from . import assets
from .identity import account_tag, current_user_id
from .replies import STREAM_ENDPOINT

LABELS = {
    "title": "Notifications",
    "title_unread": "Notifications, {count} unread",
    "overflow": "99+",
    "filter": "Unread",
    "mark_all_read": "Mark all read",
    "unread": "Unread",
    "mark_read": "Mark as read",
    "mark_unread": "Mark as unread",
    "dismiss": "Dismiss",
    "close": "Close",
    "more": "Show older",
    "burst": "{count} new notifications",
    "loading": "Loading…",
    "empty": "No notifications yet",
    "empty_unread": "You're all caught up",
    "error": "Something went wrong.",
    "retry": "Try again",
    "offline": "Offline. Reconnecting…",
    "signed_out": "Signed out. Reload the page to continue.",
    "stopped": "Offline. Updates are paused.",
    "outdated": "Reload the page to see your notifications.",
    "untitled": "Notification",
    "unfold": "Show more",
    "fold": "Show less",
    "show_new": "Show new notifications",
    "dismissed": "Dismissed",
    "undo": "Undo",
    "unsaved": "Not saved",
    "gone": "No longer in this list",
}


def add_tags(blueprint: Blueprint) -> None:
    # Globals, as an imported macro doesn't see what a context processor adds.
    blueprint.add_app_template_global(notification_bell)
    blueprint.add_app_template_global(notification_options)


def notification_bell(
    *,
    nonce: str | None = None,
    headers: Mapping[str, object] | None = None,
    labels: Mapping[str, object] | None = None,
) -> Markup:
    """The bell with its script and styles, or nothing if nobody is signed in."""
    words = {**LABELS, **_as_text(labels)}
    if unknown := words.keys() - LABELS.keys():
        raise ConfigurationError(
            f"notification_bell() has no label {min(unknown)!r}. It has {', '.join(LABELS)}."
        )
    options = notification_options(headers=headers)
    if options is None:
        return Markup()
    html = _template().render(
        unread=options["unread"],
        options=htmlsafe_json_dumps(options, compact),
        labels=words,
        labels_json=htmlsafe_json_dumps(words, compact),
        nonce=nonce,
        script=url_for(assets.ENDPOINT, filename="bell.js"),
        styles=url_for(assets.ENDPOINT, filename="bell.css"),
    )
    return Markup(html)


def notification_options(*, headers: Mapping[str, object] | None = None) -> dict[str, Any] | None:
    """What the browser's ``connect()`` takes, or None if nobody is signed in."""
    if not has_request_context():
        return None
    state = current_state()
    user_id, cursor, unread = None, None, 0
    try:
        user_id = current_user_id(state)
        if user_id is not None:
            with state.storage.connected() as connection, state.store.contain_errors(connection):
                newest, unread = state.store.reader(connection).head(user_id)
            cursor = format_position(newest)
    except SQLAlchemyError as error:
        # Hidden, the loader's error would make the host's next commit a silent rollback.
        if user_id is None and state.store.aborted_by(error):
            raise
        # This may be the host's error page, about the very same failure.
        log.warning(
            "The bell could not use the database: %s. "
            "If this lasts, run 'flask notifications doctor'.",
            summary(error).rstrip("."),
        )
    if user_id is None:
        return None
    return {
        "url": url_for(STREAM_ENDPOINT),
        "account": account_tag(user_id),
        "cursor": cursor,
        "unread": unread,
        "heartbeat": state.settings.heartbeat_seconds,
        "headers": _as_text(headers),
    }


def _as_text(values: Mapping[str, object] | None) -> dict[str, str]:
    # The join makes a plain str of Markup, which translations often are, so that it is escaped.
    return {name: "".join(str(value)) for name, value in (values or {}).items()}


@cache
def _template() -> jinja2.Template:
    # Not the host's environment, whose delimiters, escaping and template names are its own.
    source = Path(__file__).with_name("bell.html").read_text(encoding="utf-8")
    source = re.sub(r"(?<=[>}])\n\s*", "", source)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(re.sub(r"\n\s*", " ", source))
