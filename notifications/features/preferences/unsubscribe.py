"""The page that an email's link leads to. Its token stands in for a login."""

from __future__ import annotations

from urllib.parse import urlsplit

from flask import Blueprint, Response, current_app, request, url_for

from ... import tenants
from ...rendering import Language
from ...state import NAME, current_state
from ...ui import assets
from ...web.replies import Refusal
from .switches import SetPreference, is_main_switch_on

ENDPOINT = f"{NAME}.unsubscribe"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Robots-Tag": "noindex",
}


def add_route(blueprint: Blueprint) -> None:
    blueprint.add_url_rule(
        "/email/unsubscribe/<token>", view_func=unsubscribe, methods=["GET", "POST"]
    )


def unsubscribe(token: str) -> Response:
    state = current_state()
    if not state.callbacks.channels:
        raise Refusal(404, "not-found", "This application sends no email.")
    from ...channels.email import message, templates
    from ...channels.email.unsubscribe import verify

    link = verify(current_app, token)
    # The link says whose it is, on whichever tenant's domain it is opened.
    tenant = state.tenants.split(link.user_id)[0] if link else None
    if tenant is None and state.tenants.are_declared:
        link = None
    # Only a POST changes anything: mail scanners follow every link.
    step = "invalid" if link is None else "done" if request.method == "POST" else "ask"
    if link and step == "ask":
        with tenants.fixed(tenant):
            if not is_main_switch_on(state.database, link.user_id, link.channel):
                step = "done"
    elif link:
        change = SetPreference(link.user_id, None, link.channel, False)
        with tenants.fixed(tenant):
            state.process.user_commits.save(link.user_id, change)
    language = Language(state.renderer, locale=link.locale) if link else state.language()
    base_url = state.settings.base_url or request.script_root
    values = {
        "step": step,
        "base_url": base_url,
        "home": f"{urlsplit(base_url).path}/",  # on this origin, where the user may be signed in
        "site": message.site_name(current_app.config, urlsplit(base_url).hostname or request.host),
        "stylesheet": url_for(assets.ENDPOINT, filename="preferences/unsubscribe.css"),
    }
    with tenants.fixed(tenant), state.renderer.speaking(language):
        page = templates.render("unsubscribe.html", language.words, values)
    return Response(page, 200 if link else 404, _HEADERS, mimetype="text/html")
