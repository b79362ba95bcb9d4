"""The doorbell's messages, and the line on which a process hears them.

Two releases share a database during a deploy, so a reader skips the kinds it doesn't know.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..errors import NotificationsError, log
from ..item import Row

# A NOTIFY payload is under 8,000 bytes. The rest is room for the envelope.
PAYLOAD_BYTES = 7900
# One read of the hub holds at most this many notifications, and this many for one cursor.
READ_ROWS = 400
READ_ROWS_EACH = 50

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass
class Rings:
    new: list[str] = field(default_factory=list)  # users with new notifications
    inbox: list[str] = field(default_factory=list)  # users with reads or removals
    sync: list[tuple[str, str, Any]] = field(default_factory=list)  # user, type, data
    disconnect: list[str] = field(default_factory=list)

    def payloads(self) -> list[str]:
        """``[number, kind, entry, ...]``, numbered because NOTIFY folds equal payloads."""
        bodies = []
        for kind, entries in vars(self).items():
            body: list[str] = []
            size = 0
            for entry in entries if kind == "sync" else dict.fromkeys(entries):
                encoded = _encode(entry)
                length = len(encoded.encode()) + 1
                if size + length > PAYLOAD_BYTES:
                    bodies.append((kind, body))
                    body, size = [], 0
                body.append(encoded)
                size += length
            if body:
                bodies.append((kind, body))
        return [f'[{n},"{kind}",{",".join(body)}]' for n, (kind, body) in enumerate(bodies)]

    @classmethod
    def from_payloads(cls, payloads: Iterable[str]) -> Rings:
        rings = cls()
        for payload in payloads:
            try:
                _, kind, *entries = json.loads(payload)
                vars(rings).get(kind, []).extend(entries)
            except (ValueError, TypeError):
                log.warning("Ignored a doorbell message that this package didn't write.")
        return rings


class DeafLine(NotificationsError):
    """The connection works, but rings don't arrive on it."""


class Line(Protocol):
    """One process's connection to the doorbell. The hub also reads through it.

    One thread uses a line; any thread may call ``wake`` and ``abort``. A read for several cursors
    lets other greenlets run, so that a broadcast's first streams write while more is read.
    """

    # The monotonic time since which the line has been waiting for the database's answer.
    waiting_since: float | None

    def open(self) -> None:
        """Return once every later commit is certain to be heard."""

    def wait(self) -> Rings:
        """Block until a ring or a ``wake``, but for a few seconds at most."""

    def items_after(self, cursors: Sequence[tuple[str, int]]) -> list[tuple[int, Row]]:
        """Rows after each user's cursor, with that cursor's index, ordered by index and id."""

    def unread_up_to(self, cursors: Sequence[tuple[str, int]]) -> list[int]: ...

    def wake(self) -> None: ...

    def abort(self) -> None:
        """Make a blocked call on the line fail."""

    def close(self) -> None: ...
