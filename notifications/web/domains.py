"""Serves our routes on each of the host's domains, so that the bell stays on its page's origin.

Only an application with ``subdomain_matching`` or ``host_matching`` runs any of this.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import wraps
from typing import Any

from flask import Blueprint, Flask, has_request_context, request
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Rule

from ..errors import log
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
    blueprint.url_value_preprocessor(routes.preprocess_values)
    blueprint.before_request(routes.before_request)
    blueprint.teardown_request(routes.teardown_request)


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
        # For each domain, the blueprints that all of its pages are in, outermost first.
        self._blueprints: dict[str, list[str]] = {}

    def copy(self) -> None:
        """Copies come last, so a route of the host's with the same path keeps its requests."""
        with self._lock:
            if self._copied:
                return
            url_map = self._app.url_map
            rules = list(url_map.iter_rules())
            ours = [rule for rule in rules if is_ours(rule)]
            for domain in dict.fromkeys(map(self._domain, rules)):
                pages = [r for r in rules if self._domain(r) == domain and not is_ours(r)]
                self._blueprints[domain] = self._shared_blueprints(domain, pages)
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

    def preprocess_values(self, endpoint: str | None, values: dict[str, Any] | None) -> None:
        for hook in self._hooks(self._app.url_value_preprocessors):
            hook(endpoint, values)

    def before_request(self) -> Any:
        replies = (hook() for hook in self._hooks(self._app.before_request_funcs))
        return next((reply for reply in replies if reply is not None), None)

    def teardown_request(self, error: BaseException | None) -> None:
        for hook in reversed(self._hooks(self._app.teardown_request_funcs)):
            hook(error)

    def _hooks(self, by_blueprint: Mapping[str | None, list[Any]]) -> list[Callable[..., Any]]:
        """A blueprint that makes up a whole domain is where a host chooses its tenant."""
        defaults = (request.url_rule and request.url_rule.defaults) or {}
        names = self._blueprints[defaults[_DOMAIN]] if _DOMAIN in defaults else []
        return [
            self._app.ensure_sync(hook) for name in names for hook in by_blueprint.get(name, ())
        ]

    def _shared_blueprints(self, domain: str, pages: list[Rule]) -> list[str]:
        app = self._app
        chains = [_blueprints_of(rule) for rule in pages]
        names = list(dict.fromkeys(name for chain in chains for name in chain))
        shared = [name for name in names if all(name in chain for chain in chains)]
        for name in names:
            has_hooks = app.url_value_preprocessors.get(name) or app.before_request_funcs.get(name)
            if has_hooks and "<" in domain and name not in shared:
                log.warning(
                    "The hooks of the blueprint %r don't run for notifications on %r, which has "
                    "other pages too. If they choose the tenant, do that in the application's.",
                    name,
                    domain,
                )
        return shared

    def _domain(self, rule: Rule) -> str:
        return getattr(rule, self._part) or ""

    def _on(self, domain: str, rule: Rule) -> Rule:
        options = {**rule.get_empty_kwargs(), self._part: domain, "defaults": {_DOMAIN: domain}}
        copy = type(rule)(rule.rule, **options)
        copy.provide_automatic_options = True  # type: ignore[attr-defined]
        return copy


def _blueprints_of(rule: Rule) -> list[str]:
    """``a.b.page`` is in ``a`` and in ``a.b``."""
    *parts, _ = str(rule.endpoint).split(".")
    return [".".join(parts[: depth + 1]) for depth in range(len(parts))]


def _without_the_domain(view: Callable[..., Any], own: set[str]) -> Callable[..., Any]:
    """A pattern's arguments, such as ``<team>``, are for the host's own hooks."""

    @wraps(view)
    def with_its_own(**arguments: object) -> Any:
        return view(**{name: arguments[name] for name in own})

    return with_its_own
