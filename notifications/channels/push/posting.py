"""Posts to a push service. Not with requests, whose errors and debug log have the endpoint."""

from __future__ import annotations

import http.client
import ssl
import time
import urllib.request
from dataclasses import dataclass
from functools import cached_property

from werkzeug.http import parse_date

TIMEOUT_SECONDS = 10.0


@dataclass(frozen=True)
class Answer:
    status: int  # 0 if there was none
    text: str  # for a log
    retry_after: float = 0


class Poster:
    def post(self, endpoint: str, headers: dict[str, str], body: bytes) -> Answer:
        request = urllib.request.Request(endpoint, body, headers)
        try:
            with self._opener.open(request, timeout=TIMEOUT_SECONDS) as reply:
                wait = _seconds(reply.headers.get("Retry-After", ""))
                return Answer(reply.status, f"answered {reply.status}", wait)
        except OSError as error:
            cause = getattr(error, "reason", None) or error
            return Answer(0, f"gave no answer ({type(cause).__name__}: {cause})")
        except http.client.HTTPException as error:  # its text is the other side's
            return Answer(0, f"gave no answer ({type(error).__name__})")

    @cached_property
    def _opener(self) -> urllib.request.OpenerDirector:
        """It heeds https_proxy. It has no handler for redirects, so it follows none."""
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler())
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler(context=ssl.create_default_context()))
        return opener


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    date = parse_date(retry_after)
    return max(0, date.timestamp() - time.time()) if date else 0
