"""The wire format."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..item import Row, compact, item_json
from ..rendering import Language

HEARTBEAT = b"event: heartbeat\ndata: {}\n\n"
READY = b"event: ready\ndata: {}\n\n"

_ID = re.compile(r"[0-9]{1,18}")


def parse_cursor(text: str | None) -> int | None:
    """The id to resume after: 0 for ``start``, None for a first connection."""
    if text == "start":
        return 0
    return (int(text) or None) if text and _ID.fullmatch(text) else None


def parse(chunk: bytes) -> Iterator[dict[str, str]]:
    """The fields of each frame. It reads whole frames as written here, not any server's."""
    for frame in chunk.decode().split("\n\n")[:-1]:
        yield dict(line.split(": ", 1) for line in frame.splitlines())


def format_position(id: int) -> str:
    return str(id or "start")


def notification(row: Row, actions_json: str = "[]") -> bytes:
    return f"id: {row.id}\nevent: notification\ndata: {item_json(row, actions_json)}\n\n".encode()


def notification_in(language: Language, row: Row) -> bytes:
    """Make the frame for one reader. It may run the host's code."""
    if row.type not in language.types.rendered:
        return notification(row)
    return notification(language.rendered(row), compact(language.actions(row)))


def connect(unread: int, retry_ms: int, *, live: bool) -> bytes:
    polling = b"" if live else b',"live":false'
    return b'retry: %d\nevent: connect\ndata: {"unread":%d%s}\n\n' % (retry_ms, unread, polling)


def resync(reason: str, unread: int) -> bytes:
    return _event("resync", {"reason": reason, "unread": unread})


def position(id: int) -> bytes:
    # It has data because some clients ignore a frame that is only an id.
    return f"id: {format_position(id)}\nevent: position\ndata: {{}}\n\n".encode()


def inbox_changed(unread: int) -> bytes:
    return _event("silent-sync", {"type": "inbox", "unread": unread})


def silent_sync(type: str, data: object) -> bytes:
    return _event("silent-sync", {"type": type, "data": data})


def retry(milliseconds: int) -> bytes:
    return b"retry: %d\n\n" % milliseconds


def _event(name: str, data: object) -> bytes:
    return f"event: {name}\ndata: {compact(data)}\n\n".encode()
