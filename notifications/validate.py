"""Checks on callers' input. What passes here can't fail a commit or break a frame."""

from __future__ import annotations

import datetime
import html
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from typing import Any, cast
from uuid import UUID

from markupsafe import Markup

from .errors import ConfigurationError, InvalidNotification

MAX_ID = 2**63 - 1
MAX_IDS = 100_000
MAX_RECIPIENTS = 100_000
MAX_PAGE = 100
MAX_DEPTH = 32
MAX_SUBJECT_PARTS = 8
MAX_SUBJECTS = 10
USER_ID_LENGTH = KEY_LENGTH = SUBJECT_LENGTH = NAME_LENGTH = 255
TYPE_LENGTH = 64
TITLE_LENGTH = 500
URL_LENGTH = 2048
SYNC_DATA_BYTES = 4 * 1024
CLOCKS_DIFFER_BY = datetime.timedelta(minutes=5)
FIRST_YEAR = 1900

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f\x7f]")
# A relative URL has no colon in its first segment, so whatever comes before one is a scheme.
_OTHER_SCHEME = re.compile(r"(?!https?:)[^/?#]*:", re.IGNORECASE | re.ASCII)


def text(name: str, value: object, most: int, *, least: int = 1) -> str:
    if not is_text(value):
        raise InvalidNotification(f"{name} must be a str, not {_kind(value)}.")
    # str.__str__ sheds subclasses such as Markup and enums. str() resolves a lazy translation, or
    # a proxy, which isinstance would take for its target.
    plain = str.__str__(cast(str, value) if issubclass(type(value), str) else str(value))
    if not least <= len(plain) <= most:
        raise InvalidNotification(
            f"{name} must have {least} to {most:,} characters, not {len(plain):,}."
        )
    if found := _UNSTORABLE.search(plain):
        what = "a NUL" if found[0] == "\0" else "an unpaired surrogate"
        raise InvalidNotification(
            f"{name} has {what} (U+{ord(found[0]):04X}) at index {found.start()}, "
            "which a database can't store."
        )
    return plain


def any_text(name: str, value: object, most: int) -> str:
    """It may be empty."""
    return text(name, value, most, least=0)


def title(name: str, value: object, most: int) -> str:
    return text(name, _unescaped(value), most)


def body(name: str, value: object, most: int) -> str:
    return any_text(name, _unescaped(value), most)


def _unescaped(value: object) -> object:
    """``Markup.format`` escapes its arguments for HTML, and we store what a person would read."""
    if not isinstance(value, Markup):
        return value
    # Only with its semicolon: html.unescape also takes "&copy=2" in a URL for an entity.
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), str.__str__(str(value)))


def user_id(value: object, name: str = "user_id") -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        if value.bit_length() > 900:
            raise InvalidNotification(f"{name} must have 1 to {USER_ID_LENGTH} characters.")
        value = str(int(value))
    elif isinstance(value, UUID):
        value = str(value)
    elif not isinstance(value, str):
        hint = ""
        if value is None:
            hint = " A new row has no id until db.session.flush()."
        elif hasattr(value, "id"):
            hint = " Pass user.id."
        raise InvalidNotification(f"{name} must be an int, str or UUID, not {_kind(value)}.{hint}")
    return text(name, value, USER_ID_LENGTH)


def user_ids(values: object) -> list[str]:
    unique: dict[str, None] = {}
    for value in _each("user_ids", values):
        is_plain = type(value) is int and 0 <= value <= MAX_ID  # the usual id, ten times as fast
        unique[str(value) if is_plain else user_id(value, "each of user_ids")] = None
        if len(unique) > MAX_RECIPIENTS:
            raise too_many_recipients()
    return list(unique)


def too_many_recipients() -> InvalidNotification:
    return InvalidNotification(
        f"user_ids: one transaction takes at most {MAX_RECIPIENTS:,} recipients. "
        "Commit, then send to the rest."
    )


def whole(name: str, value: object, least: int = 0, most: int = MAX_ID) -> int:
    """A number, or a string of digits as URLs and ``dataset`` give them."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,19}", value):
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InvalidNotification(f"{name} must be a whole number from {least} to {most}.")
    return int(value)


def ids(values: object, most: int = MAX_IDS) -> list[int]:
    checked = [whole("each of ids", value) for value in islice(_each("ids", values), most + 1)]
    if len(checked) > most:
        raise InvalidNotification(f"ids takes at most {most:,} ids.")
    return checked


def type_name(value: object) -> str:
    return text("type", value, TYPE_LENGTH)


def optional_type(value: object) -> str | None:
    return None if value is None else type_name(value)


def key(value: object) -> str | None:
    return None if value is None else text("key", value, KEY_LENGTH)


def subject(value: object) -> str:
    return path("subject", value, SUBJECT_LENGTH)


def subjects(values: object) -> tuple[str | None, ...]:
    """None stands for the items that have no subject."""
    if isinstance(values, dict):  # from JSON, where its keys would pass for a list
        raise InvalidNotification("subjects must be a list, not dict.")
    given = list(islice(_each("subjects", values), MAX_SUBJECTS + 1))
    if len(given) > MAX_SUBJECTS:
        raise InvalidNotification(f"subjects takes at most {MAX_SUBJECTS}.")
    checked = (v if v is None else path("each of subjects", v, SUBJECT_LENGTH) for v in given)
    return tuple(dict.fromkeys(checked))


def path(name: str, value: object, most: int) -> str:
    plain = text(name, value, most)
    parts = plain.split("/")
    if len(parts) > MAX_SUBJECT_PARTS:
        raise InvalidNotification(
            f"{name} must have at most {MAX_SUBJECT_PARTS} parts, not {len(parts)}."
        )
    if not all(parts):
        raise InvalidNotification(
            f"{name} has an empty part. Put a slash only between parts, as in 'topic:7/post:12'."
        )
    return plain


@contextmanager
def declaration() -> Iterator[None]:
    """A bad value in this block is a fault of the set-up, and not of a call."""
    try:
        yield
    except InvalidNotification as error:
        raise ConfigurationError(str(error)) from None


def switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):  # "false", from a form, would be true
        raise InvalidNotification(f"{name} must be true or false, not {_kind(value)}.")
    return value


def moment(name: str, value: object) -> datetime.datetime:
    """In UTC."""
    if not isinstance(value, datetime.datetime):
        raise InvalidNotification(f"{name} must be a datetime, not {_kind(value)}.")
    if value.utcoffset() is None:
        raise InvalidNotification(
            f"{name} has no time zone. Use an aware datetime, such as datetime.now(timezone.utc)."
        )
    try:
        return value.astimezone(datetime.timezone.utc)
    except OverflowError:
        raise InvalidNotification(f"{name} is a time with no UTC form.") from None


def past_moment(name: str, value: object) -> datetime.datetime:
    time, now = moment(name, value), datetime.datetime.now(datetime.timezone.utc)
    if time > now + CLOCKS_DIFFER_BY:
        raise InvalidNotification(f"{name} is in the future. To send later, pass deliver_at.")
    if time.year < FIRST_YEAR:
        raise InvalidNotification(f"{name} must be in the year {FIRST_YEAR} or later.")
    return time


def url(name: str, value: object, most: int) -> str:
    plain = body(name, value, most).strip()
    # Browsers skip tabs and line breaks, even inside a scheme.
    if _CONTROL.search(plain):
        raise InvalidNotification(f"{name} has a control character. Percent-encode it.")
    # Entities are decoded too, for a template that writes the URL without escaping it.
    if _OTHER_SCHEME.match(plain) or _OTHER_SCHEME.match(html.unescape(plain)):
        raise InvalidNotification(f"{name} must be relative, or start with http: or https:.")
    return plain


def exactly_one(**selectors: object) -> None:
    if sum(value is not None for value in selectors.values()) != 1:
        raise InvalidNotification(f"Pass exactly one of {', '.join(selectors)}.")


def data(name: str, value: object, most_bytes: int) -> str:
    """The JSON text of ``value``, which later changes to the caller's object can't reach."""
    if value is None:
        return "{}"
    if not isinstance(value, Mapping):
        raise InvalidNotification(f"{name} must be a dict, not {_kind(value)}.")
    too_large = InvalidNotification(f"{name} must be at most {most_bytes:,} bytes as UTF-8 JSON.")
    room = most_bytes

    def plain(node: object, path: str, depth: int) -> Any:
        # Each node takes a byte or more, so a huge value is refused without being walked.
        nonlocal room
        room -= 1 + (len(node) if isinstance(node, str) else 0)
        if room < 0:
            raise too_large
        if not isinstance(node, (Mapping, list, tuple)):
            return _scalar(node, path, most_bytes)
        if depth > MAX_DEPTH:
            raise InvalidNotification(f"{name} must be at most {MAX_DEPTH} levels deep.")
        if not isinstance(node, Mapping):
            return [plain(child, f"{path}[{i}]", depth + 1) for i, child in enumerate(node)]
        members = {}
        for key, child in node.items():
            key = plain(key, f"a key of {path}", depth + 1)
            if isinstance(key, bool) or not isinstance(key, (str, int)):
                raise InvalidNotification(f"a key of {path} must be a str, not {_kind(key)}.")
            if str(key) in members:
                raise InvalidNotification(f"{path} has the key {key!r} as a str and as an int.")
            members[str(key)] = plain(child, f"{path}[{key!r:.40}]", depth + 1)
        return members

    encoded = json.dumps(plain(value, name, 1), ensure_ascii=False, separators=(",", ":"))
    if len(encoded.encode()) > most_bytes:
        raise too_large
    return encoded


def _scalar(value: object, path: str, most: int) -> object:
    if isinstance(value, (float, Decimal)):
        if not (value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)):
            raise InvalidNotification(f"{path} is {value}, which JSON can't hold.")
        return float(value) if isinstance(value, float) else str(value)
    if isinstance(value, int) and value.bit_length() > 1023:
        raise InvalidNotification(f"{path} is a number too large for JSON readers.")
    if value is None:
        return None
    if isinstance(value, int):
        return bool(value) if isinstance(value, bool) else int(value)
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        return moment(path, value).isoformat()
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if is_text(value):
        return any_text(path, value, most)
    raise InvalidNotification(f"{path} is of type {_kind(value)}, which JSON can't hold.")


def _each(name: str, values: object) -> Iterator[object]:
    if isinstance(values, (str, bytes, bytearray)) or not isinstance(values, Iterable):
        raise InvalidNotification(f"{name} must be a list of ids, not {_kind(values)}.")
    return iter(values)


def is_text(value: object) -> bool:
    # Lazy translations share no base class, but each forwards the methods of str.
    return isinstance(value, str) or (not isinstance(value, type) and hasattr(value, "casefold"))


def _kind(value: object) -> str:
    return "None" if value is None else value.__class__.__name__
