"""Posts to a push service. Not with requests, whose errors and debug log have the endpoint."""

from __future__ import annotations

import http.client
import re
import ssl
import time
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from werkzeug.http import parse_date

from ..text import shortened

TIMEOUT_SECONDS = 10.0
REASON_LENGTH = 200
# Words for a fault of the site's own token, as from its contact or its clock.
_BAD_TOKEN = re.compile(r"BadJwtToken|BadAuthorizationHeader|\bexpir|\b(exp|sub|aud)\b", re.I)


@dataclass(frozen=True)
class Answer:
    status: int  # 0 if there was none
    text: str  # for a log
    retry_after: float = 0

    @property
    def is_taken(self) -> bool:
        return 200 <= self.status < 300

    @property
    def has_expired(self) -> bool:
        return self.status in (404, 410)

    @property
    def is_too_large(self) -> bool:
        return self.status == 413

    @property
    def refuses_our_key(self) -> bool:
        """As for a subscription that was made with another."""
        says_so = self.status in (401, 403) or "VapidPkHashMismatch" in self.text
        return says_so and not _BAD_TOKEN.search(self.text)

    @property
    def refuses_this_push(self) -> bool:
        """The same one would be refused again."""
        is_about_us = self.refuses_our_key or _BAD_TOKEN.search(self.text)
        return self.status in (400, 413) and not is_about_us


class Poster:
    def post(self, endpoint: str, headers: dict[str, str], body: bytes) -> Answer:
        request = urllib.request.Request(endpoint, body, headers)
        try:
            with self._opener.open(request, timeout=TIMEOUT_SECONDS) as reply:
                wait = _seconds(reply.headers.get("Retry-After", ""))
                reason = _reason(reply, endpoint) if reply.status >= 400 else ""
                return Answer(reply.status, f"answered {reply.status} {reason}".strip(), wait)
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


def _reason(reply: http.client.HTTPResponse, endpoint: str) -> str:
    """The service's own words, less any part of the device's address that they repeat."""
    text = ""
    with suppress(OSError, http.client.HTTPException):  # the status is answer enough
        text = reply.read(8192).decode(errors="replace")
    for secret in re.findall(r"[\w-]{16,}", unquote(endpoint).split("/", 3)[3]):
        text = text.replace(secret, "…")
    text = shortened(text, REASON_LENGTH)
    return "".join(char for char in text if char.isprintable())


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    date = parse_date(retry_after)
    return max(0, date.timestamp() - time.time()) if date else 0
