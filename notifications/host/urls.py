"""Lets the host's code call ``url_for`` where there is no request."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import flask.globals
from flask import current_app


@contextmanager
def building_on(base_url: str | None, *, over_server_name: bool = False) -> Iterator[None]:
    """In the current application context, unless SERVER_NAME has already said where the site is."""
    context = _application_context()
    before = context.url_adapter
    if base_url is None or (before is not None and not over_server_name):
        yield
        return
    site = urlsplit(base_url)
    context.url_adapter = current_app.url_map.bind(site.netloc, site.path, url_scheme=site.scheme)
    try:
        yield
    finally:
        context.url_adapter = before


def _application_context() -> Any:
    names = vars(flask.globals)
    return names["app_ctx"] if "app_ctx" in names else names["_app_ctx_stack"].top  # Flask 2.1
