"""Serves our routes on each of the host's domains, so that the bell stays on its page's origin.

Only an application with ``subdomain_matching`` or ``host_matching`` runs any of this.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any

from flask import Blueprint, Flask, has_request_context, request
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Rule

from ..state import NAME

# An argument of each copy of a rule, by which url_for picks the copy: its pattern of domains.
_DOMAIN = "_sse_notifications_domain"


def install(app: Flask, blueprint: Blueprint, known_path: str) -> None:
    """``known_path`` is that of one of our GET routes."""
    if not (app.subdomain_matching or app.url_map.host_matching):
        return
    routes, wsgi_app = _Routes(app, known_path), app.wsgi_app

    def copy_routes_first(environ: Any, start_response: Any) -> Iterable[bytes]:
        routes.copy()  # by now the host has added all of its own
        return wsgi_app(environ, start_response)

    app.wsgi_app = copy_routes_first  # type: ignore[method-assign]
    blueprint.url_defaults(routes.stay_on_this_domain)


def is_ours(rule: Rule) -> bool:
    return str(rule.endpoint).startswith(f"{NAME}.")


def is_original(rule: Rule) -> bool:
    return is_ours(rule) and _DOMAIN not in rule.arguments


class _Routes:
    def __init__(self, app: Flask, known_path: str) -> None:
        self._app = app
        self._known_path = known_path
        self._part = "host" if app.url_map.host_matching else "subdomain"
        self._lock = threading.Lock()  # nothing yields under it, so it may predate gevent's patches
        self._copied = False

    def copy(self) -> None:
        """Copies come last, so a route of the host's with the same path keeps its requests."""
        with self._lock:
            if self._copied:
                return
            url_map = self._app.url_map
            rules = list(url_map.iter_rules())
            ours = [rule for rule in rules if is_ours(rule)]
            for domain in dict.fromkeys(map(self._domain, rules)):
                for rule in ours:
                    url_map.add(self._on(domain, rule))
            views = self._app.view_functions
            for rule in ours:
                views[rule.endpoint] = _without_the_domain(views[rule.endpoint], rule.arguments)
            self._copied = True

    def stay_on_this_domain(self, endpoint: str, values: dict[str, Any]) -> None:
        found: dict[str, Any] = {}
        if has_request_context():
            self.copy()  # a test may have made the request's context by itself
            urls = self._app.create_url_adapter(request)
            with suppress(HTTPException):  # an error page, on a domain that the host doesn't serve
                found = dict(urls.match(self._known_path, "GET")[1]) if urls else {}
        if self._copied:
            values.setdefault(
                _DOMAIN, found.get(_DOMAIN, self._app.url_map.default_subdomain or "")
            )
        for name, value in found.items():
            values.setdefault(name, value)

    def _domain(self, rule: Rule) -> str:
        return getattr(rule, self._part) or ""

    def _on(self, domain: str, rule: Rule) -> Rule:
        options = {**rule.get_empty_kwargs(), self._part: domain, "defaults": {_DOMAIN: domain}}
        copy = type(rule)(rule.rule, **options)
        copy.provide_automatic_options = True  # type: ignore[attr-defined]
        return copy


def _without_the_domain(view: Callable[..., Any], own: set[str]) -> Callable[..., Any]:
    """A pattern's arguments, such as ``<team>``, are for the host's own hooks."""

    @wraps(view)
    def with_its_own(**arguments: object) -> Any:
        return view(**{name: arguments[name] for name in own})

    return with_its_own
