"""The cookie by which a sign-out knows which browser's push to end.

Not the session, which a logout view may clear first, and which may end while push goes on.
"""

from __future__ import annotations

import re
import zlib
from datetime import timedelta
from typing import Any

from flask import Response, after_this_request, current_app, has_request_context, request

PREFIX = "notifications_device_"
LIFETIME = timedelta(days=400)  # the most that browsers allow. Each renewal starts it again.


def remember(device_id: str, account: str) -> None:
    @after_this_request
    def set_cookie(response: Response) -> Response:
        response.set_cookie(_name(), f"{device_id}.{account}", LIFETIME, **_scope())
        return response


def here() -> tuple[str, str] | tuple[None, None]:
    """This origin's device, and the account that has it."""
    return _parse(request.cookies.get(_name(), ""))


def forget_here() -> None:
    _delete(_name())


def forget_all() -> list[str]:
    """Returns the ids. A login that spans subdomains may have a device on each."""
    cookies = request.cookies if has_request_context() else {}
    ours = {name: _parse(cookies[name])[0] for name in cookies if name.startswith(PREFIX)}
    for name in ours:
        _delete(name)
    return [device_id for device_id in ours.values() if device_id]


def _parse(value: str) -> tuple[str, str] | tuple[None, None]:
    found = re.fullmatch(r"([0-9a-f]{64})\.([0-9a-f]+)", value)
    return (found[1], found[2]) if found else (None, None)


def _delete(name: str) -> None:
    @after_this_request
    def delete_cookie(response: Response) -> Response:
        response.delete_cookie(name, **_scope())
        return response


def _name() -> str:
    return f"{PREFIX}{zlib.crc32(request.host.encode()):08x}"


def _scope() -> dict[str, Any]:
    """It goes wherever the session's cookie goes."""
    app, sessions = current_app, current_app.session_interface
    return {
        "domain": sessions.get_cookie_domain(app),
        "path": sessions.get_cookie_path(app),
        "secure": sessions.get_cookie_secure(app),
        "samesite": sessions.get_cookie_samesite(app) or "Lax",
        "httponly": True,
    }
