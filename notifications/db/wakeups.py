"""Wake-ups: what a commit tells every process, so that each can serve its own streams.

Old and new workers overlap during a deploy, so a reader skips the kinds it doesn't know.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..errors import log

# A NOTIFY payload is under 8,000 bytes. The rest is room for the envelope.
PAYLOAD_BYTES = 7900
ENTRIES_TRIED = 800

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass
class Wakeups:
    """The names of the fields are the kinds on the wire."""

    new: list[str] = field(default_factory=list)  # users with new notifications
    inbox: list[str] = field(default_factory=list)  # users with reads or removals
    sync: list[tuple[str, str, Any]] = field(default_factory=list)  # user, type, data
    disconnect: list[str] = field(default_factory=list)
    # These two are for all the users whose ids have a prefix.
    announced: list[tuple[str, int]] = field(default_factory=list)  # prefix, id
    all_inbox: list[str] = field(default_factory=list)

    def payloads(self) -> list[str]:
        """``[number, kind, entry, ...]``, numbered because NOTIFY folds equal payloads."""
        bodies = []
        for kind, entries in vars(self).items():
            if entries:
                unique = entries if kind == "sync" else list(dict.fromkeys(entries))
                bodies += [(kind, body) for body in _in_parts(unique)]
        return [f'[{n},"{kind}",{body}]' for n, (kind, body) in enumerate(bodies)]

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


def _in_parts(entries: list[Any]) -> Iterator[str]:
    """The JSON of runs of them, each without its brackets and small enough for a payload."""
    start, count = 0, ENTRIES_TRIED
    while start < len(entries):
        body = _encode(entries[start : start + count])[1:-1]
        size = len(body.encode())
        if size <= PAYLOAD_BYTES or count == 1:
            yield body
            start += count
        # Aim a little below the limit, as the next entries may be longer.
        count = max(1, min(count, len(entries)) * PAYLOAD_BYTES * 9 // (size * 10))
