"""Adds the blueprint to an application, with every route and tag."""

from __future__ import annotations

from collections.abc import Callable

from flask import Blueprint, Flask, current_app, request, request_finished
from werkzeug.wrappers import Response

from .errors import ConfigurationError
from .host import threads
from .inbox import routes as inbox
from .state import NAME, State
from .stream import probe
from .stream import routes as subscribe
from .ui import assets, bell
from .web import (
    afterwards,
    csrf,
    domains,
    held_slot,
    replies,
    scrape,
    signing_out,
    teardown,
    writing,
)


def install(app: Flask, state: State, expose_metrics: Callable[[bool], bytes] | None) -> None:
    blueprint = Blueprint(NAME, __name__, url_prefix=state.settings.url_prefix)
    replies.add_error_handlers(blueprint)
    checked = False

    # It runs before any before_request function, whichever was registered first.
    @blueprint.url_value_preprocessor
    def begin_request(endpoint: str | None, values: object) -> None:
        nonlocal checked
        if not checked:
            check_routes(current_app)  # again, for routes that the host added after ours
            csrf.exempt(blueprint)
            teardown.install(current_app, state)  # by now db.init_app has added its own
            state.database.declarations.is_the_site = True
            checked = True
        teardown.mark_request()
        threads.keep_request_from_children()
        if endpoint == replies.STREAM_ENDPOINT:
            subscribe.before_login_check(state)
        elif request.method == "POST":
            csrf.pass_manual_check()
            writing.admit()

    blueprint.teardown_request(held_slot.give_back)
    subscribe.add_route(blueprint)
    inbox.add_routes(blueprint)
    for feature in state.database.features:
        feature.add_routes(app, blueprint)
    assets.add_route(blueprint)
    probe.add_route(blueprint, state)
    if expose_metrics and state.settings.metrics_token:
        scrape.add_route(blueprint, state.settings.metrics_token, expose_metrics)
    bell.add_tags(blueprint)
    domains.install(app, blueprint, state.settings.url_prefix + probe.PATH)
    app.register_blueprint(blueprint)
    check_routes(app)
    app.before_request(replies.refuse_wrong_method)
    request_finished.connect(_drop_cookies, app)
    afterwards.install(app)
    signing_out.follow_flask_login(app)


def check_routes(app: Flask) -> None:
    rules = list(app.url_map.iter_rules())
    ours: dict[object, set[str]] = {}  # the methods of each of our paths
    for rule in filter(domains.is_original, rules):
        ours.setdefault((rule.rule, rule.subdomain, rule.host), set()).update(rule.methods or ())
    for rule in rules:
        methods = ours.get((rule.rule, rule.subdomain, rule.host))
        if methods is None or domains.is_ours(rule):
            continue
        if rule.methods is None or (rule.methods & methods) - {"OPTIONS"}:
            raise ConfigurationError(
                f"The application's endpoint {rule.endpoint!r} also answers {rule.rule}.",
                fix="Move this package's routes with NOTIFICATIONS_URL_PREFIX, such as '/live'.",
            )


def _drop_cookies(app: Flask, response: Response, **extra: object) -> None:
    # A page's background reads are no sign of its user, so they must not renew a login.
    if request.blueprint != NAME:
        return
    if request.method != "POST":
        del response.headers["Set-Cookie"]
    # Flask adds this once anything reads the session, and each new cookie would empty the cache.
    if request.endpoint == assets.ENDPOINT:
        response.vary.discard("cookie")
