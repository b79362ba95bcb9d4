"""An item: the one JSON form of a stored notification."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from json.encoder import encode_basestring_ascii as quote
from typing import Any

# id, type, title, body, url, data as JSON text, created_at and read_at as ISO 8601 text
Row = tuple[int, str, str, str | None, str | None, str, str, str | None]


def item_json(row: Row) -> str:
    """One line of ASCII, whatever the text in the row."""
    id, type, title, body, url, data, created_at, read_at = row
    return (
        f'{{"id":{id},"type":{quote(type)},"title":{quote(title)},'
        f'"body":{"null" if body is None else quote(body)},'
        f'"url":{"null" if url is None else quote(url)},'
        f'"data":{_ascii_json(data)},"created_at":"{created_at}",'
        f'"read_at":{"null" if read_at is None else quote(read_at)}}}'
    )


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@lru_cache(maxsize=16)  # a broadcast's recipients share their data
def _ascii_json(text: str) -> str:
    return compact(json.loads(text))


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


class Item(dict[str, Any]):
    """A notification as clients get it, ready for ``jsonify``.

    Its fields are also attributes, where the two times are aware datetimes in UTC.
    """

    @property
    def id(self) -> int:
        return int(self["id"])

    @property
    def type(self) -> str:
        return str(self["type"])

    @property
    def title(self) -> str:
        return str(self["title"])

    @property
    def body(self) -> str | None:
        return self.get("body")

    @property
    def url(self) -> str | None:
        return self.get("url")

    @property
    def data(self) -> dict[str, Any]:
        return dict(self["data"])

    @property
    def created_at(self) -> datetime:
        return parse_time(self["created_at"])

    @property
    def read_at(self) -> datetime | None:
        return parse_time(self["read_at"]) if self["read_at"] else None


@dataclass(frozen=True)
class Page:
    """Part of an inbox, newest first. ``next_before`` is None on the last page."""

    items: list[Item]
    unread: int
    next_before: int | None
