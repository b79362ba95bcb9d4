"""What the template tags share: the browser's options, the labels, and the rendering."""

from __future__ import annotations

import json
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
from flask import has_request_context, request, url_for
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup, escape
from sqlalchemy.exc import SQLAlchemyError

from ..declared import Types
from ..errors import (
    ConfigurationError,
    InvalidNotification,
    OutOfReach,
    log,
    summary_with_fix,
)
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
from .labels import LABELS, PUSH

# gunicorn refuses a request line of over 4,094 bytes. batch.js keeps to the same.
SUBJECTS_IN_A_URL = 3000

_HEAD = "sse_notifications.head"  # in a request's WSGI environ
# In an outline, these stand for what differs on every page. No user's text can know them.
_OPTIONS, _NONCE = secrets.token_hex(16), secrets.token_hex(16)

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


class Look(NamedTuple):
    """All of a visitor that a tag's markup depends on. Many visitors have the same."""

    locale: str
    unread: int
    subjects: tuple[str | None, ...] | None
    has_push: bool
    has_nonce: bool
    script_url: str

    @classmethod
    def of(cls, visitor: Visitor, nonce: str | None) -> Look:
        flags = "push" in visitor.options, bool(nonce)
        counted = visitor.unread, visitor.subjects
        return cls(visitor.language.locale, *counted, *flags, _static("bell.js"))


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
            newest, whole = _head(state, user_id)
            count = whole
            if whole and scope is not None:
                with state.database.reading(guarded=True) as reader:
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


def _head(state: State, user_id: str) -> tuple[int, int]:
    """A page's tags share one query, until a commit may have applied changes of the request's."""
    session = state.database.host.session
    about = state, user_id, state.tenants.current()
    known = request.environ.get(_HEAD)
    if known is None or known[:2] != (about, session.get_transaction()) or known[1] is None:
        with state.database.reading(guarded=True) as reader:
            head = read.head(reader, user_id)
        known = request.environ[_HEAD] = about, session.get_transaction(), head
    newest, unread = known[2]
    return newest, unread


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
    log.warning("The %s could not use the database: %s", what, summary_with_fix(error))


def given_labels(tag: str, labels: Mapping[str, object] | None) -> dict[str, str]:
    """Any tag takes any label, so that one mapping can serve them all."""
    given = as_text(labels)
    if unknown := given.keys() - LABELS.keys():
        raise ConfigurationError(
            f"{tag}() has no label {min(unknown)!r}. It has {', '.join(LABELS)}."
        )
    return given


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
    look = Look.of(visitor, nonce)
    return personalised(outline(template, look, labels, given, **values), visitor, nonce)


def outline(
    template: str, look: Look, labels: Mapping[str, str], given: Mapping[str, str], **values: object
) -> str:
    """Draw a tag but for its options and its nonce, so that it can be kept for other pages."""
    markup = fill(
        template,
        unread=look.unread,
        subjects=None if look.subjects is None else compact(look.subjects),
        options=_OPTIONS,
        labels=labels,
        labels_json=htmlsafe_json_dumps(labels, ensure_ascii=False, separators=(",", ":")),
        markings=_markings(Words(look.locale), len(given.keys() & labels) > len(labels) / 2),
        nonce=look.has_nonce and _NONCE,
        has_push=look.has_push,
        **values,
    )
    return str(markup)


def personalised(outlined: str, visitor: Visitor, nonce: str | None) -> Markup:
    options = htmlsafe_json_dumps(visitor.options, compact)
    return Markup(outlined.replace(_NONCE, escape(nonce or "")).replace(_OPTIONS, options))


def _static(filename: str) -> str:
    return url_for(assets.ENDPOINT, filename=filename)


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
    environment.globals["static"] = _static
    return environment


def _source(name: str) -> str:
    """Read a template without its line breaks and indentation, which every page would carry."""
    source = (_TEMPLATES / name).read_text(encoding="utf-8")
    return re.sub(r"\n\s*", " ", re.sub(r"(?<=[>}])\n\s*", "", source))
