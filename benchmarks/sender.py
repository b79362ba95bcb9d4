"""Jobs for a process that sends."""

import time
from itertools import count
from typing import Any

from notifications import Actor

from .apps.host import db, notifier
from .client import message, new_mark

_numbers = count()


def send(recipients: int, **options: Any) -> float:
    """The seconds of one call and its commit."""
    content: dict[str, Any] = message(new_mark())
    started = time.monotonic()
    notifier.notify_many(range(recipients), **content, **options)
    db.session.commit()
    return time.monotonic() - started


def declare_replies(users: int) -> None:
    """Each user has a switch set and a mute. For one in a hundred, those leave the call out."""
    notifier.add_type("reply", group=True, render=lambda item, locale: item.actor_names)
    for user in range(users):
        notifier.set_preference(user, "reply", "inbox", user % 200 != 1)
        notifier.mute(user, "topic:7" if user % 200 == 2 else "topic:8")
    db.session.commit()


def reply(recipients: int) -> float:
    number = next(_numbers)
    actor = Actor(f"actor {number}", f"Name {number}", f"/avatars/{number}.png")
    return send(recipients, type="reply", subject="topic:7", key=f"post:{number}", actor=actor)


def replies(calls: int) -> list[float]:
    return [reply(1) for _ in range(calls)]
