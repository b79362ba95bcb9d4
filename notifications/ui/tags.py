"""What the template tags share: the browser's options, the labels, and the rendering."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from flask import has_request_context, url_for
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from sqlalchemy.exc import SQLAlchemyError

from ..declared import Types
from ..errors import InvalidNotification, OutOfReach, log, summary
from ..inbox import read
from ..inbox.selection import Selection
from ..item import compact
from ..rendering import Language
from ..state import State, current_state
from ..stream.frames import format_position
from ..web.identity import account_tag, current_user_id
from ..web.locales import signed
from ..web.replies import STREAM_ENDPOINT
from ..words import Words
from . import assets
from .labels import PUSH

# gunicorn refuses a request line of over 4,094 bytes. batch.js keeps to the same.
SUBJECTS_IN_A_URL = 3000

_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Visitor:
    """Who a tag is drawn for."""

    user_id: str
    language: Language
    options: dict[str, Any]
    unread: int  # among the subjects. The count in the options is that of the whole inbox.
    subjects: tuple[str | None, ...] | None

    @property
    def words(self) -> Words:
        return self.language.words

    @property
    def push_labels(self) -> Mapping[str, str]:
        return PUSH if "push" in self.options else {}


def current_visitor(
    headers: Mapping[str, object] | None, subjects: object = None
) -> Visitor | None:
    """Return None if nobody is signed in. If the database fails, the options have no cursor."""
    scope = None if subjects is None else _checked_subjects(subjects)
    if not has_request_context():
        return None
    state = current_state()
    user_id, language, cursor, has_asked_the_host = None, None, None, False
    unread = in_scope = 0
    try:
        user_id = current_user_id(state)
        if user_id is not None:
            language = _language(state)
        has_asked_the_host = True
        if user_id is not None:
            with state.database.reading(guarded=True) as reader:
                newest, whole = read.head(reader, user_id)
                count = whole
                if whole and scope is not None:
                    count = read.unread(reader, Selection(user_id, subjects=scope, up_to=newest))
            cursor, unread, in_scope = format_position(newest), whole, count
    except OutOfReach as error:
        report_outage("bell", error)
    except SQLAlchemyError as error:
        # Hidden, the error of a host's loader would make its next commit a silent rollback.
        if not has_asked_the_host and state.database.backend.aborted_by(error):
            raise
        report_outage("bell", error)
    more: dict[str, Any] = {}
    for feature in state.database.features if has_asked_the_host or user_id else ():
        more |= feature.tag_options(state, user_id)
    if user_id is None:
        return None
    language = language or Language.default(state.renderer)
    options = {
        "url": url_for(STREAM_ENDPOINT),
        "account": account_tag(user_id),
        "cursor": cursor,
        "unread": unread,
        "heartbeat": state.settings.heartbeat_seconds,
        "locale": language.locale,
        "language": signed(language.locale),
        "headers": as_text(headers),
    }
    options |= _looks_of_types(state.callbacks.types) | more
    return Visitor(user_id, language, options, in_scope, scope)


def _checked_subjects(subjects: object) -> tuple[str | None, ...] | None:
    checked = Selection.checked(None, None, subjects=subjects).subjects
    if len(quote(json.dumps(checked, ensure_ascii=False), safe="")) > SUBJECTS_IN_A_URL:
        raise InvalidNotification(
            f"A tag's subjects must fit {SUBJECTS_IN_A_URL:,} characters of a URL. Use ids in them."
        )
    return checked


def _looks_of_types(types: Types) -> dict[str, Any]:
    icons = [(name, type.icon) for name, type in types.declared.items() if type.icon]
    return {name: value for name, value in [("urgent", types.urgent), ("icons", icons)] if value}


def _language(state: State) -> Language:
    language = Language(state.renderer, locale=state.language().locale)
    return language.for_the_host(state.database.backend.aborted_by)


def report_outage(what: str, error: Exception) -> None:
    """Log it and raise nothing: this may be the host's error page, about the same failure."""
    log.warning(
        "The %s could not use the database: %s. If this lasts, run 'flask notifications doctor'.",
        what,
        summary(error).rstrip("."),
    )


def as_text(values: Mapping[str, object] | None) -> dict[str, str]:
    # The join makes a plain str of Markup, which translations often are, so that it is escaped.
    return {name: "".join(str(value)) for name, value in (values or {}).items()}


def render(
    template: str,
    visitor: Visitor,
    labels: Mapping[str, str],
    given: Mapping[str, str],
    nonce: str | None,
    **values: object,
) -> Markup:
    """``given`` are those of the ``labels`` that the host has worded."""
    return fill(
        template,
        unread=visitor.unread,
        subjects=None if visitor.subjects is None else compact(visitor.subjects),
        options=htmlsafe_json_dumps(visitor.options, compact),
        labels=labels,
        labels_json=htmlsafe_json_dumps(labels, ensure_ascii=False, separators=(",", ":")),
        markings=_markings(visitor.words, len(given.keys() & labels) > len(labels) / 2),
        nonce=nonce,
        has_push="push" in visitor.options,
        **values,
    )


def _markings(words: Words, is_hosts_text: bool) -> dict[str, str]:
    if words.locale == "en":
        # The host may have named no locale. Its page then gives the direction, and the language
        # of times and of items.
        return {} if is_hosts_text else {"data-lang": "en"}
    return (words.of_the_reader if is_hosts_text else words.of_our_text)._asdict()


def fill(template: str, **values: object) -> Markup:
    return Markup(_environment().get_template(template).render(**values))


@cache
def _environment() -> jinja2.Environment:
    # Not the host's environment, whose delimiters, escaping and template names are its own.
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.globals["static"] = lambda filename: url_for(assets.ENDPOINT, filename=filename)
    return environment


def _source(name: str) -> str:
    """Read a template without its line breaks and indentation, which every page would carry."""
    source = (_TEMPLATES / name).read_text(encoding="utf-8")
    return re.sub(r"\n\s*", " ", re.sub(r"(?<=[>}])\n\s*", "", source))
