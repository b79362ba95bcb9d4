"""Jobs for a process that sends."""

import time
from collections.abc import Callable
from datetime import datetime, timezone
from itertools import count
from statistics import median
from typing import Any

from notifications import Actor

from .apps.host import db, notifier
from .client import message, new_mark

_numbers = count()
_live: list[str] = []  # the keys of announcements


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


def add_watchers(users: int) -> None:
    """The rows are written in bulk, as a commit for each would take minutes."""
    now = datetime.now(timezone.utc)
    watches = [(user, "project:3") for user in range(users)] + [(n, "project:4") for n in range(10)]
    rows = [{"user_id": str(user), "subject": each, "created_at": now} for user, each in watches]
    db.session.execute(db.metadata.tables["sse_notifications_watches"].insert(), rows)
    send(users)


def time_audiences(rounds: int) -> dict[str, float]:
    jobs: dict[str, Callable[[], object]] = {
        "all": lambda: notifier.watchers("project:3/topic:7"),
        "ten": lambda: notifier.watchers("project:4/topic:7"),
        "notify": lambda: notifier.notify(1, "Your order shipped"),
        "announce": lambda: notifier.announce("Maintenance on Sunday", key="0"),
    }
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for number in range(rounds):
        for name, job in jobs.items():
            if name == "all" and number % 10:
                continue
            started = time.monotonic()
            job()
            db.session.commit()
            times[name].append(time.monotonic() - started)
        notifier.retract(key="0")
        db.session.commit()
    return {name: median(each) for name, each in times.items()}


def keep_announcing(seconds: float, per_second: int) -> None:
    for _ in range(round(seconds * per_second)):
        _live.append(key := f"news:{next(_numbers)}")
        notifier.announce("Maintenance on Sunday", key=key)
        db.session.commit()
        time.sleep(1 / per_second)


def end_announcements() -> None:
    while _live:
        notifier.retract(key=_live.pop())
    db.session.commit()
