"""The NOTIFICATIONS_* settings, read once from the application's config."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy.engine import URL, make_url
from sqlalchemy.exc import ArgumentError
from werkzeug.urls import iri_to_uri

from .domain_names import to_ascii
from .errors import ConfigurationError

PREFIX = "NOTIFICATIONS_"


@dataclasses.dataclass(frozen=True)
class Settings:
    stream_seconds: float = 1800
    heartbeat_seconds: float = 15
    replay_limit: int = 100
    max_streams: int | None = None
    max_streams_per_user: int = 20
    max_openings: int | None = None
    listen_uri: URL | None = None
    url_prefix: str = "/notifications"
    metrics: bool = False
    metrics_token: str | None = None
    background: bool | None = None
    base_url: str | None = None
    vapid_key: str | None = dataclasses.field(default=None, repr=False)
    vapid_contact: str | None = None

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Settings:
        values: dict[str, Any] = {}
        for field, (parse, expected) in _FIELDS.items():
            name = PREFIX + field.upper()
            value = config.get(name)
            # An unset variable reaches the config as None or as an empty string.
            if value is None or (isinstance(value, str) and not value.strip()):
                continue
            try:
                values[field] = parse(value.strip() if isinstance(value, str) else value)
            except (TypeError, ValueError, OverflowError, ArgumentError):
                shown = "" if field in _SECRET else f", not {value!r}"
                raise ConfigurationError(f"{name} must be {expected}{shown}.") from None
        # A token alone turns metrics on, but not against an explicit false.
        values.setdefault("metrics", "metrics_token" in values)
        return cls(**values)


def misspelt(config: Mapping[str, Any]) -> dict[str, str]:
    """Names in the config that are nearly ours. The host may have others under the prefix."""
    ours = [field.upper() for field in _FIELDS]
    theirs = [name.removeprefix(PREFIX) for name in config if str(name).startswith(PREFIX)]
    return {
        PREFIX + name: PREFIX + match
        for name in theirs
        if name not in ours
        for match in difflib.get_close_matches(name, ours, n=1, cutoff=0.8)
    }


def _seconds(value: Any) -> float:
    seconds = value.total_seconds() if hasattr(value, "total_seconds") else float(value)
    if isinstance(value, bool) or not 0 < seconds <= 86_400:
        raise ValueError
    return float(seconds)


def _whole(least: int, most: int) -> tuple[Callable[[Any], int], str]:
    def parse(value: Any) -> int:
        number = float(value)
        if isinstance(value, bool) or not number.is_integer() or not least <= number <= most:
            raise ValueError
        return int(number)

    return parse, f"a whole number from {least} to {most:,}"


def switch(value: Any) -> bool:
    words = ("false", "true", "0", "1", "no", "yes", "off", "on")
    return bool(words.index(str(value).lower()) % 2)


def _listen_uri(value: Any) -> URL:
    url = value if isinstance(value, URL) else make_url(str(value))
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise ValueError
    return url


def _url_prefix(value: Any) -> str:
    if not re.fullmatch(r"[\w.~/-]+", value) or "//" in value:
        raise ValueError
    return f"/{value.strip('/')}".rstrip("/")


def _token(value: Any) -> str:
    if not re.fullmatch(r"[!-~]{16,}", str(value)):
        raise ValueError
    return str(value)


def parse_base_url(value: Any) -> str:
    [word] = str(value).split()
    parts = urlsplit(word)
    name, colon, port = parts.netloc.partition(":")
    url = iri_to_uri(parts._replace(netloc=to_ascii(name) + colon + port).geturl())
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?(/[\w.~%/-]*)?", url):
        raise ValueError
    return url.rstrip("/")


def _vapid_key(value: Any) -> str:
    """32 bytes, in base64 for URLs."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{43}=?", value):
        raise ValueError
    return str(value).rstrip("=")


def _vapid_contact(value: Any) -> str:
    if re.fullmatch(r"https://[\w.-]+(:\d+)?(/\S*)?", value):
        return str(value)
    if not (found := re.fullmatch(r"(?:mailto:)?([^\s@:<]+@[\w.-]+)", value)):
        raise ValueError
    return f"mailto:{found[1]}"


_SECONDS = (_seconds, "a number of seconds above 0 and up to 86,400")
_FIELDS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "stream_seconds": _SECONDS,
    "heartbeat_seconds": _SECONDS,
    "replay_limit": _whole(0, 10_000),
    "max_streams": _whole(0, 1_000_000),
    "max_streams_per_user": _whole(1, 1_000_000),
    "max_openings": _whole(1, 10_000),
    "listen_uri": (_listen_uri, "a PostgreSQL URL such as postgresql://user@host:5432/database"),
    "url_prefix": (_url_prefix, "a path such as /notifications"),
    "metrics": (switch, "true or false"),
    "metrics_token": (_token, "at least 16 ASCII characters with no spaces"),
    "background": (switch, "true or false"),
    "base_url": (parse_base_url, "the site's address, such as https://example.com"),
    "vapid_key": (_vapid_key, "the 43 characters that 'flask notifications vapid' prints"),
    "vapid_contact": (_vapid_contact, "an address such as mailto:admin@example.com"),
}
_SECRET = {"listen_uri", "metrics_token", "vapid_key"}
