"""Describes why a delivery has failed, for a log or for the tables."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from ...errors import NotificationsError, summary
from ...item import Item
from ...recipient import Recipient

LENGTH = 300
SHORTEST_SECRET = 3  # a shorter text would be found in any answer
_LOOKED_AT = 20_000
_ADDRESS = re.compile(r"[^\s<>()\[\]\"',;:@]{1,64}@[\w.-]{1,255}")
_NO_ADDRESSES = {"locale", "timezone", "base_url", "user_id"}


def reason(error: BaseException) -> str:
    """Give one line for whoever runs the site."""
    return _one_line(error, summary(error))


def to_store(error: BaseException, recipient: Recipient | None, items: Sequence[Item]) -> str:
    """Give one with no address and no text of the items, which servers like to quote."""
    if recipient is None and not isinstance(error, NotificationsError):
        # We don't know yet what of the user's its message may hold.
        return f"{type(error).__name__}, before the recipient was loaded. The site's log has more."
    text = summary(error)[:_LOOKED_AT]
    for secret in sorted(set(_secrets(recipient or Recipient(), items)), key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET and secret.lower() in text.lower():
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "…", text, flags=re.IGNORECASE)
    return _one_line(error, _ADDRESS.sub("…", text))


def _one_line(error: BaseException, text: str) -> str:
    """Any database can hold it."""
    if not isinstance(error, NotificationsError):
        text = f"{type(error).__name__}: {text}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:LENGTH])


def _secrets(recipient: Recipient, items: Sequence[Item]) -> Iterator[str]:
    # A subclass may hold a phone number, or the address of a webhook.
    for name, value in vars(recipient).items():
        if isinstance(value, str) and name not in _NO_ADDRESSES:
            yield from (value.strip(), value.strip().partition("@")[0])
    for item in items:
        for text in filter(None, (item.title, item.body, item.url)):
            for line in text.splitlines():
                # An exception may quote it as Python or JSON writes it.
                yield from (line.strip(), repr(line)[1:-1], json.dumps(line)[1:-1])
