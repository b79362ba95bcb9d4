"""A request's query string."""

from __future__ import annotations

from flask import request

from ..errors import InvalidNotification


def argument(name: str) -> str | None:
    arguments = request.args
    # Its get() builds an HTTP error for a missing name, and then catches it.
    return arguments[name] if name in arguments else None  # noqa: SIM401


def flag(name: str) -> bool:
    value = (argument(name) or "").lower()
    if value not in ("true", "1", "false", "0", ""):
        raise InvalidNotification(f"{name} must be true, false, 1 or 0.")
    return value in ("true", "1")
