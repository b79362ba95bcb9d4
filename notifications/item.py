"""An item: the one JSON form of a stored notification, and the one list of its fields.

The table's columns, the SQL that writes and reads them, the checks and the JSON all follow from
the class ``Item``.
"""

from __future__ import annotations

import json
from collections import namedtuple
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from enum import Enum, auto
from functools import lru_cache
from json.encoder import encode_basestring_ascii
from typing import Any, Generic, TypeVar, cast

from . import validate
from .words import Words

T = TypeVar("T")


class Kind(Enum):
    """How a field is stored. A ``Row`` has JSON as its text, and a time as ISO 8601 text."""

    ID = auto()
    NUMBER = auto()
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
    null: str = "null"  # the JSON of a NULL
    in_inbox: bool = True  # or else only the archive has a column for it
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


def _optional(kind: Kind, length: int = 0, null: str = "null") -> Field[Any]:
    """A field whose column is NULL in a plain notification."""
    return Field(kind, length, nullable=True, null=null)


class Item(dict[str, Any]):
    """A notification as clients get it, ready for ``jsonify``.

    Its fields are also attributes, where the times are aware datetimes in UTC.
    """

    id = Field[int](Kind.ID)
    type = Field[str](Kind.TEXT, validate.TYPE_LENGTH, validate.text)
    title = Field[str](Kind.TEXT, validate.TITLE_LENGTH, validate.title)
    body = Field[str | None](Kind.TEXT, 10_000, validate.body, nullable=True)
    url = Field[str | None](Kind.TEXT, validate.URL_LENGTH, validate.url, nullable=True)
    data = Field[dict[str, Any]](Kind.JSON, 16 * 1024, validate.data)
    created_at = Field[datetime](Kind.TIME)
    read_at = Field[datetime | None](Kind.TIME, nullable=True)
    subject = Field[str | None](Kind.TEXT, validate.SUBJECT_LENGTH, validate.path, nullable=True)
    group_id: Field[str | None] = _optional(Kind.TEXT, 32)
    count: Field[int] = _optional(Kind.NUMBER, null="1")
    actor_count: Field[int] = _optional(Kind.NUMBER, null="0")
    actors: Field[list[dict[str, Any]]] = _optional(Kind.JSON, null="[]")
    acted: Field[str | None] = _optional(Kind.TEXT, validate.TYPE_LENGTH)
    archived_at = Field[datetime | None](Kind.TIME, nullable=True, in_inbox=False)
    snoozed_until = Field[datetime | None](Kind.TIME, nullable=True, in_inbox=False)

    key: str | None = None  # which clients don't get
    _locale = "en"

    @property
    def actions(self) -> list[dict[str, str]]:
        """The buttons of its type, each with a ``name`` and a ``label``."""
        return list(self.get("actions", ()))

    @property
    def actor_names(self) -> str:
        """Such as "Ann, Bo and 3 others", in the reader's language."""
        names = [actor["name"] for actor in self.get("actors", ())]
        return _names(self._locale, tuple(names), self.actor_count)


@lru_cache(maxsize=64)  # most of a broadcast's groups have the same people
def _names(locale: str, names: tuple[str, ...], count: int) -> str:
    return Words(locale).names(names, count)


FIELDS: list[Field[Any]] = [each for each in vars(Item).values() if isinstance(each, Field)]
FIELD = {field.name: field for field in FIELDS}
GIVEN_FIELDS = [field for field in FIELDS if field.check]


class Row(namedtuple("Row", [*FIELD, "key", "unrendered", "is_quiet"])):  # type: ignore[misc]
    """A stored notification, as the database returns it."""

    __slots__ = ()
    # For the type checker, which can't follow the list of names.
    id: int
    type: str
    created_at: str
    subject: str | None
    group_id: str | None
    actor_count: int | None
    actors: str | None
    acted: str | None
    key: str | None
    # If a type's render made the stored text: the JSON of the call's own title and body.
    unrendered: str | None
    is_quiet: bool | None  # it is no news, but history or something that its user has put back

    _replace: Callable[..., Row]

    is_announcement = False


class SharedRow(Row):
    """An announcement, as one of its users sees it."""

    __slots__ = ()

    is_announcement = True


# What a call says, checked and ready to store, by the names in CONTENT_COLUMNS.
Content = Mapping[str, str | None]
CONTENT_COLUMNS = [*(field.name for field in GIVEN_FIELDS), "actors", "actor_id", "unrendered"]


@dataclass(frozen=True)
class Page:
    """Part of an inbox, newest first. ``next_before`` is None on the last page."""

    items: list[Item]
    unread: int
    next_before: int | None


def row_of(content: Content, key: str | None, group_id: str | None = None) -> Row:
    """One call, as it would be if it were stored by itself now. It has no id."""
    now = datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    ours = {"id": 0, "created_at": now, "actor_count": int(bool(content["actors"]))}
    return Row._make(map({**content, **ours, "key": key, "group_id": group_id}.get, Row._fields))


compact: Callable[[object], str] = json.JSONEncoder(separators=(",", ":")).encode


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


@lru_cache(maxsize=16)  # a broadcast's recipients share their data
def _ascii_json(text: str) -> str:
    return compact(json.loads(text))


_ENCODERS: dict[Kind, Callable[[Any], str]] = {
    Kind.ID: str,
    Kind.NUMBER: str,
    Kind.TEXT: encode_basestring_ascii,
    Kind.JSON: _ascii_json,
    Kind.TIME: encode_basestring_ascii,
}
_REST = FIELDS[1:]  # all but the id
_ENCODER_OF_EACH = [_ENCODERS[field.kind] for field in _REST]
_NULL_OF_EACH = [field.null for field in _REST]
_TEMPLATE = "".join(f'"{field.name}":%s,' for field in _REST)
# The fields whose value in an item may differ from the database's.
_CONVERTED = [field for field in FIELDS if field.kind is Kind.JSON or field.null != "null"]


def item_json(row: Row, actions_json: str = "[]") -> str:
    """A frame's data: one line of ASCII, whatever the text in the ``Row``."""
    quiet = ',"quiet":true' if row.is_quiet else ""
    shared = ',"announcement":true' if row.is_announcement else ""
    return f'{{"id":{row.id},{_rest_json(row[1:])}"actions":{actions_json}{quiet}{shared}}}'


@lru_cache(maxsize=1)  # most rows of a broadcast differ from the one before only in their id
def _rest_json(values: tuple[Any, ...]) -> str:
    encoded = [
        null if value is None else encode(value)
        for encode, null, value in zip(_ENCODER_OF_EACH, _NULL_OF_EACH, values)  # noqa: B905
    ]
    return _TEMPLATE % tuple(encoded)


def stored_item(row: Row) -> Item:
    item = Item(zip(FIELD, row), actions=[])  # noqa: B905
    for field in _CONVERTED:
        value = item[field.name]
        if value is None or field.kind is Kind.JSON:
            item[field.name] = json.loads(field.null if value is None else value)
    if row.is_announcement:
        item["announcement"] = True
    item.key = row.key
    return item
