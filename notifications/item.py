"""An item: the one JSON form of a stored notification, and the one list of its fields.

The table's columns, the SQL that writes and reads them, the checks and the JSON all follow from
the class ``Item``.
"""

from __future__ import annotations

import json
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from functools import lru_cache
from json.encoder import encode_basestring_ascii
from typing import Any, Generic, TypeVar, cast

from . import validate

T = TypeVar("T")


class Kind(Enum):
    """How a field is stored. A ``Row`` has JSON as its text, and a time as ISO 8601 text."""

    ID = auto()
    TEXT = auto()
    JSON = auto()
    TIME = auto()


@dataclass
class Field(Generic[T]):
    """One with a ``check(name, value, length)`` is the caller's to give. We fill in the rest."""

    kind: Kind
    length: int = 0
    check: Callable[[str, object, int], str] | None = None
    nullable: bool = False
    name: str = ""

    def checked(self, value: object) -> str | None:
        if self.check is None or (value is None and self.nullable):
            return None
        return self.check(self.name, value, self.length)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, item: Item | None, owner: type) -> T:
        if item is None:
            return cast(T, self)
        value = item.get(self.name)
        if value is not None and self.kind is Kind.TIME:
            value = parse_time(value)
        elif value is not None and self.kind is Kind.JSON:
            value = value.copy()
        return cast(T, value)


class Item(dict[str, Any]):
    """A notification as clients get it, ready for ``jsonify``.

    Its fields are also attributes, where the two times are aware datetimes in UTC.
    """

    id = Field[int](Kind.ID)
    type = Field[str](Kind.TEXT, validate.TYPE_LENGTH, validate.text)
    title = Field[str](Kind.TEXT, 500, validate.title)
    body = Field[str | None](Kind.TEXT, 10_000, validate.body, nullable=True)
    url = Field[str | None](Kind.TEXT, 2048, validate.url, nullable=True)
    data = Field[dict[str, Any]](Kind.JSON, 16 * 1024, validate.data)
    created_at = Field[datetime](Kind.TIME)
    read_at = Field[datetime | None](Kind.TIME, nullable=True)


FIELDS: list[Field[Any]] = [each for each in vars(Item).values() if isinstance(each, Field)]
GIVEN_FIELDS = [field for field in FIELDS if field.check]


class Row(namedtuple("Row", [field.name for field in FIELDS])):  # type: ignore[misc]
    """A stored notification, as the database returns it."""

    __slots__ = ()
    # For the type checker, which can't follow the list of names.
    id: int
    created_at: str


# What a caller gave, checked and ready to store, by field name.
Content = Mapping[str, str | None]


@dataclass(frozen=True)
class Page:
    """Part of an inbox, newest first. ``next_before`` is None on the last page."""

    items: list[Item]
    unread: int
    next_before: int | None


def check_content(given: Mapping[str, object]) -> Content:
    return {field.name: field.checked(given[field.name]) for field in GIVEN_FIELDS}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


@lru_cache(maxsize=16)  # a broadcast's recipients share their data
def _ascii_json(text: str) -> str:
    return compact(json.loads(text))


_ENCODERS: dict[Kind, Callable[[Any], str]] = {
    Kind.ID: str,
    Kind.TEXT: encode_basestring_ascii,
    Kind.JSON: _ascii_json,
    Kind.TIME: encode_basestring_ascii,
}
_ENCODER_OF_EACH = [_ENCODERS[field.kind] for field in FIELDS]
_TEMPLATE = "{" + ",".join(f'"{field.name}":%s' for field in FIELDS) + "}"


def item_json(row: Sequence[Any]) -> str:
    """One line of ASCII, whatever the text in the ``Row``."""
    values = [
        "null" if value is None else encode(value)
        for encode, value in zip(_ENCODER_OF_EACH, row)  # noqa: B905, which would slow a broadcast
    ]
    return _TEMPLATE % tuple(values)


def item_fields(row: Row) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(item_json(row))
    return fields
