"""Subjects: the paths that say what a notification is about, and their names for people."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Subject:
    """What the subject loader returns for something that the user may see.

    :param title: its name, in the user's language. It may be a lazy translation.
    :param url: its page. It is relative, ``http:`` or ``https:``.
    """

    title: object
    url: str | None = None


def covering(subject: str) -> list[str]:
    """The subjects that cover this one: itself, and each that it is below. The nearest is last."""
    parts = subject.split("/")
    return ["/".join(parts[: count + 1]) for count in range(len(parts))]


def covers(above: str, subject: str) -> bool:
    return subject == above or subject.startswith(f"{above}/")
