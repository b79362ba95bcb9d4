"""Renders the host's template of a name if it has one, and otherwise ours."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import jinja2
from flask import current_app

from ...words import Words
from ..text import one_line

HOSTS_FOLDER = "sse_notifications"


def render(name: str, words: Words, values: Mapping[str, object]) -> str:
    """Not with ``render_template``, whose context processors expect a request."""
    try:
        template = current_app.jinja_env.get_template(f"{HOSTS_FOLDER}/{name}")
    except jinja2.TemplateNotFound:
        return _ours().get_template(name).render(values, words=words, **words.of_our_text._asdict())
    return template.render(values, **words.of_the_reader._asdict())


@cache
def _ours() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("defaults")),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["one_line"] = one_line
    return environment
