"""A request's query string."""

from __future__ import annotations

import json

from flask import request

from ..errors import InvalidNotification

MOST_IN_A_LIST = 50  # as in batch.js


def argument(name: str) -> str | None:
    arguments = request.args
    # Its get() builds an HTTP error for a missing name, and then catches it.
    return arguments[name] if name in arguments else None  # noqa: SIM401


def flag(name: str) -> bool:
    value = (argument(name) or "").lower()
    if value not in ("true", "1", "false", "0", ""):
        raise InvalidNotification(f"{name} must be true, false, 1 or 0.")
    return value in ("true", "1")


def from_json(name: str, text: str | None) -> object:
    """Parse a parameter that is a list. An empty parameter is an absent one."""
    try:
        return json.loads(text) if text else None
    except (ValueError, RecursionError):
        raise InvalidNotification(f'{name} must be JSON, such as ["team:3", null].') from None


def json_list(name: str) -> list[object]:
    """Read a parameter by which a page asks about all of its tags at once."""
    values = from_json(name, argument(name))
    if not isinstance(values, list) or len(values) > MOST_IN_A_LIST:
        raise InvalidNotification(f"{name} must be a JSON list of at most {MOST_IN_A_LIST}.")
    return values
