"""What a push says. push-worker.js shows it."""

from __future__ import annotations

import json
from typing import Any

from ...item import Item
from ...words import Words
from ..text import shortened

# Firefox for Android is refused from about 2,850 bytes, of which encryption needs 103.
MAX_BYTES = 2600
TITLE_LENGTH = 150
BODY_LENGTH = 300
TITLES_IN_A_SUMMARY = 4


def payload(
    items: list[Item],
    words: Words,
    home: str,
    count: int,
    most: int = MAX_BYTES,
    icon: str | None = None,
) -> bytes:
    """``home`` is where a click leads if the item doesn't say. ``count`` may be above the items'.

    What is not needed to show it is left out, if it would pass ``most`` bytes.
    """
    newest = items[-1]
    message: dict[str, Any] = {
        "tag": tag(items),
        # One item has the host's text, and a summary has ours.
        "lang": (words.of_the_reader if len(items) == 1 else words.of_our_text).lang,
        "dir": "auto" if len(items) == 1 else words.of_our_text.dir,
        "time": round(newest.created_at.timestamp() * 1000),
    }
    if len(items) == 1:
        message |= {
            "title": shortened(newest.title, TITLE_LENGTH) or words.gettext("Notification"),
            "body": shortened(newest.body or "", BODY_LENGTH),
            "item": {"id": newest.id, "type": newest.type, "group_id": newest.group_id},
        }
        avatar = next((actor["avatar"] for actor in newest.actors), icon)
        # Without its url, the worker asks for the item at a click.
        extras: dict[str, Any] = {"url": newest.url or home, "icon": avatar}
    else:
        title = words.ngettext("{count} new notification", "{count} new notifications", count)
        latest = items[: -TITLES_IN_A_SUMMARY - 1 : -1]
        lines = [shortened(item.title, BODY_LENGTH // TITLES_IN_A_SUMMARY) for item in latest]
        message |= {"title": title.format(count=count), "body": "\n".join(lines)}
        extras = {"url": home, "replaces": [item.group_id for item in items if item.group_id][-30:]}
    for name, value in extras.items():
        if value and len(_encode({**message, name: value})) <= most:
            message[name] = value
    return _encode(message)


def tag(items: list[Item]) -> str:
    """A push replaces the last that had its tag: that of its group, or an attempt of its own."""
    newest = items[-1]
    return (len(items) == 1 and newest.group_id) or f"item-{newest.id}"


def _encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode()
