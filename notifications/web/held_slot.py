"""The one slot that a request may hold. It is given back when the request ends, or sooner."""

from __future__ import annotations

from flask import request

from ..slots import Slots

_KEY = "sse_notifications.slot"


def keep(slots: Slots | None) -> None:
    """Note that this request has taken one of these."""
    request.environ[_KEY] = slots


def is_held() -> bool:
    return request.environ.get(_KEY) is not None


def give_back(error: BaseException | None = None) -> None:
    if slots := request.environ.pop(_KEY, None):
        slots.give_back()
