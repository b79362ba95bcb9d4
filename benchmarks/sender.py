"""Jobs for a process that sends. It imports the package late, so that it can be a release's."""

import sys
import time
from itertools import count
from typing import Any

from .client import message, new_mark

_numbers = count()


def enter(url: str, package_folder: str | None = None) -> None:
    """Make the tables anew, as that package defines them."""
    if package_folder:
        sys.path.insert(0, package_folder)
    from .apps.host import create_app, db

    create_app(url).app_context().push()
    db.drop_all()
    db.create_all()


def send(recipients: int, **options: Any) -> float:
    """The seconds of one call and its commit."""
    from .apps.host import db, notifier

    content: dict[str, Any] = message(new_mark())
    started = time.monotonic()
    notifier.notify_many(range(recipients), **content, **options)
    db.session.commit()
    return time.monotonic() - started


def declare_replies(users: int) -> None:
    """Each user has a switch set and a mute. For one in a hundred, those leave the call out."""
    from .apps.host import db, notifier

    notifier.add_type("reply", group=True, render=lambda item, locale: item.actor_names)
    for user in range(users):
        notifier.set_preference(user, "reply", "inbox", user % 200 != 1)
        notifier.mute(user, "topic:7" if user % 200 == 2 else "topic:8")
    db.session.commit()


def reply(recipients: int) -> float:
    from notifications import Actor

    number = next(_numbers)
    actor = Actor(f"actor {number}", f"Name {number}", f"/avatars/{number}.png")
    return send(recipients, type="reply", subject="topic:7", key=f"post:{number}", actor=actor)


def replies(calls: int) -> list[float]:
    return [reply(1) for _ in range(calls)]
