"""The token in the link that turns a user's email off. It does nothing else, and never expires."""

from __future__ import annotations

from typing import Any, NamedTuple

from flask import Flask
from itsdangerous import BadData, URLSafeSerializer

PATH = "/email/unsubscribe"
_PURPOSE = "sse-notifications unsubscribe"


class Link(NamedTuple):
    channel: str
    user_id: str
    locale: str  # that of the email, for the page


def sign(app: Flask, link: Link) -> str:
    return _serializer(app).dumps(link)


def verify(app: Flask, token: str) -> Link | None:
    try:
        return Link(*_serializer(app).loads(token)) if app.secret_key else None
    except BadData:
        return None


def _serializer(app: Flask) -> URLSafeSerializer:
    # The last one signs.
    keys: list[Any] = [*(app.config.get("SECRET_KEY_FALLBACKS") or ()), app.secret_key]
    return URLSafeSerializer(keys, salt=_PURPOSE)
