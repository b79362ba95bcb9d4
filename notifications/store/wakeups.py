"""Wake-ups: what a commit tells every process, so that each can serve its own streams.

Two releases share a database during a deploy, so a reader skips the kinds it doesn't know.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..errors import log

# A NOTIFY payload is under 8,000 bytes. The rest is room for the envelope.
PAYLOAD_BYTES = 7900

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass
class Wakeups:
    """The names of the fields are the kinds on the wire."""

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
    def from_payloads(cls, payloads: Iterable[str]) -> Wakeups:
        wakeups = cls()
        for payload in payloads:
            try:
                _, kind, *entries = json.loads(payload)
                vars(wakeups).get(kind, []).extend(entries)
            except (ValueError, TypeError):
                log.warning(
                    "The database listener ignored a message that this package didn't write."
                )
        return wakeups
