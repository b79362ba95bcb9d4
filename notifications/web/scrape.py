"""The route that Prometheus reads. It exists only when a token guards it."""

from __future__ import annotations

import hmac
from collections.abc import Callable

from flask import Blueprint, Response, request

from ..errors import NotificationsError
from .replies import Refusal

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def add_route(blueprint: Blueprint, token: str, expose: Callable[[bool], bytes]) -> None:
    def metrics() -> Response:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())
        if scheme.lower() != "bearer" or not matches:
            raise Refusal(401, "unauthorized", "Send the metrics token as a Bearer token.")
        try:
            body = expose(bool(request.environ.get("wsgi.multiprocess")))
        except NotificationsError as error:
            raise Refusal(503, "unavailable", str(error)) from None
        return Response(body, headers={"Cache-Control": "no-store"}, content_type=CONTENT_TYPE)

    blueprint.add_url_rule("/metrics", view_func=metrics)
