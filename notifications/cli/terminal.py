"""Prints text that others wrote."""

from __future__ import annotations

import sys
import unicodedata

import click

_JOINERS = "\u200c\u200d"  # part of ordinary Persian, and of emoji


def printable(text: str) -> str:
    """One line that can't move the cursor, reorder its neighbours or fail to encode."""
    line = "".join(char if _is_harmless(char) else ascii(char)[1:-1] for char in text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str, *, aside: bool = False) -> None:
    """An aside goes to stderr, so that a pipe gets only the results."""
    click.echo(printable(text), err=aside)


def _is_harmless(char: str) -> bool:
    # Unassigned characters pass, as they include emoji that are newer than this Python.
    return char in _JOINERS or unicodedata.category(char) not in ("Cc", "Cf", "Cs", "Zl", "Zp")
