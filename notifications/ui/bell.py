"""The tag of the bell, and the options for a page that draws its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from flask import Blueprint
from markupsafe import Markup, escape

from ..words import Words
from .inbox_page import notification_inbox
from .labels import BELL, PUSH, translate, unread_in_words
from .preferences_page import notification_preferences
from .tags import Look, current_visitor, fill, given_labels, outline, personalised

Pairs = tuple[tuple[str, str], ...]


def add_tags(blueprint: Blueprint) -> None:
    # Globals, as an imported macro doesn't see what a context processor adds.
    blueprint.add_app_template_global(notification_bell)
    blueprint.add_app_template_global(notification_inbox)
    blueprint.add_app_template_global(notification_preferences)
    blueprint.add_app_template_global(notification_options)


def notification_bell(
    *,
    subjects: Iterable[str | None] | None = None,
    nonce: str | None = None,
    headers: Mapping[str, object] | None = None,
    labels: Mapping[str, object] | None = None,
    inbox_url: str | None = None,
    preferences_url: str | None = None,
    read_on_open: bool = False,
) -> Markup:
    """The bell with its script and styles, or nothing if nobody is signed in.

    :param subjects: Show and count only what these cover. None among them is what has no subject.
    :param nonce: That of the page's Content-Security-Policy.
    :param headers: Sent with each request.
    :param labels: Words to use instead of ours, by name.
    :param inbox_url: The page that has ``notification_inbox()``, for a link in the panel.
    :param preferences_url: The same for ``notification_preferences()``.
    :param read_on_open: Whether opening the panel marks everything read.
    """
    given = given_labels("notification_bell", labels)
    visitor = current_visitor(headers, subjects)
    if visitor is None:
        return Markup()
    urls = {"inbox": inbox_url, "preferences": preferences_url}
    links = tuple((page, str(escape(url))) for page, url in urls.items() if url)
    outlined = _outline(Look.of(visitor, nonce), tuple(given.items()), links, bool(read_on_open))
    return personalised(outlined, visitor, nonce)


@lru_cache(maxsize=256)
def _outline(look: Look, labels: Pairs, escaped_links: Pairs, read_on_open: bool) -> str:
    words, given = Words(look.locale), dict(labels)
    texts = translate({**BELL, **(PUSH if look.has_push else {})}, words, given)
    name = texts["title"]
    if look.unread:
        name = unread_in_words("title_unread", words, given, look.unread)
    panel = _panel(tuple(texts.items()), escaped_links, look.has_push)
    return outline(
        "bell.html", look, texts, given, name=name, panel=panel, read_on_open=read_on_open
    )


@lru_cache(maxsize=64)
def _panel(labels: Pairs, escaped_links: Pairs, has_push: bool) -> Markup:
    """Most of the tag's markup, and none of it about a user."""
    links = {page: Markup(url) for page, url in escaped_links}
    return fill("bell_panel.html", labels=dict(labels), links=links, has_push=has_push)


def notification_options(*, headers: Mapping[str, object] | None = None) -> dict[str, Any] | None:
    """What the browser's ``connect()`` takes, or None if nobody is signed in."""
    visitor = current_visitor(headers)
    return None if visitor is None else visitor.options
