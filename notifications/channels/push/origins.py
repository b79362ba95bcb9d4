"""Where pushes may be posted. An endpoint comes from a user, and could name any host of ours."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...errors import ConfigurationError

BROWSERS_OWN = (
    "https://fcm.googleapis.com",  # Chrome, and most that are built on it
    "https://jmt17.google.com",  # its other release channels
    "https://updates.push.services.mozilla.com",
    "https://*.push.apple.com",
    "https://*.notify.windows.com",
)

# Parsers disagree about odd URLs, so only the plainest spelling passes: no user, no backslash, no
# escape in the host, and nothing but ASCII.
_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)*"
_FLAGS = re.IGNORECASE | re.ASCII
_ENDPOINT = re.compile(rf"(https?)://({_HOST})(?::(\d{{1,5}}))?/[\w.~%!$&'()*+,;=:@/?-]*", _FLAGS)
_ALLOWED = re.compile(rf"(https?)://((?:\*\.)?{_HOST})(?::(\d{{1,5}}))?/?", _FLAGS)
_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        port = "" if self.port == _PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{self.host}{port}"

    def covers(self, other: Origin) -> bool:
        is_below = self.host.startswith("*.") and other.host.endswith(self.host[1:])
        return self == other or (is_below and self == other._replace(host=self.host))


class Origins:
    def __init__(self, given: Iterable[str]) -> None:
        if isinstance(given, (str, bytes)) or not isinstance(given, Iterable):
            raise ConfigurationError("origins must be a list, such as ['https://push.example'].")
        self._allowed = []
        for text in given:
            if not (origin := _parse(_ALLOWED, str(text).strip())):
                raise ConfigurationError(
                    f"Each of origins must be such as https://push.example, not {text!r}."
                )
            self._allowed.append(origin)

    def of(self, endpoint: str) -> Origin | None:
        """The endpoint's origin, if it is allowed."""
        origin = _parse(_ENDPOINT, endpoint)
        return origin if origin and any(each.covers(origin) for each in self._allowed) else None


def _parse(pattern: re.Pattern[str], text: str) -> Origin | None:
    if not (found := pattern.fullmatch(text)):
        return None
    scheme = found[1].lower()
    return Origin(scheme, found[2].lower(), int(found[3] or _PORTS[scheme]))
