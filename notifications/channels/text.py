"""Fits users' text to a subject line or a lock screen."""

from __future__ import annotations

import re

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def one_line(text: str) -> str:
    return _BREAKS.sub(" ", text).strip()


def shortened(text: str, most: int) -> str:
    """One line of at most this many characters."""
    line = one_line(text)
    return line if len(line) <= most else f"{line[: most - 1].rstrip()}…"
