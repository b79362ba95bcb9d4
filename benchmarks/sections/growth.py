"""Work that holds every lock, at a usual size and at ten times that."""

import argparse
import os
import time
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from statistics import median

from flask import current_app

from notifications import Actor

from .. import sender
from ..apps.host import db, notifier
from ..databases import DATABASES, add_databases_option, database, enter_host
from ..processes import team
from ..report import figure, progress, say, table

FOLLOWERS = 1000


def add_options(parser: argparse.ArgumentParser) -> None:
    add_databases_option(parser)
    parser.add_argument("--scale", type=float, default=1, help="times the sizes")


def run(options: argparse.Namespace) -> dict[str, object]:
    jobs: dict[str, tuple[Callable[[int], float], int]] = {
        "`retract` of a post, in a topic of {:,} replies": (_take_back, 20),
        "The same in a topic of 20, among {:,} replies in all": (_take_back_among, 20),
        "`retract` of {:,} rows, a tenth of the table": (_retract, 5000),
        "`forget` of an actor with {:,} rows, a tenth": (_forget, 5000),
        "{:,} separate reminders, all due": (_remind, 5000),
    }
    rows = []
    for title, (job, usual) in jobs.items():
        for times in (1, 10):
            size = max(round(usual * times * options.scale), 6)
            progress(title.format(size))
            rows.append([title.format(size), *(_ms(k, job, size) for k in options.databases)])
    say(f"Milliseconds, with the commit. The topic has {FOLLOWERS:,} followers.")
    table(["", *(DATABASES[kind] for kind in options.databases)], rows)
    return {"rows": rows}


def _ms(kind: str, job: Callable[[int], float], size: int) -> str:
    with database(kind) as store, team(1) as process:
        process.start(_enter, store.url)()
        [seconds] = process.start(job, size)()
    return figure(1000 * seconds)


def _enter(url: str) -> None:
    os.environ["BENCH_NOTIFICATIONS_BACKGROUND"] = "false"
    enter_host(url)


def _committed(call: Callable[..., object], *args: object, **options: object) -> float:
    started = time.monotonic()
    call(*args, **options)
    db.session.commit()
    return time.monotonic() - started


def _take_back(replies: int, in_the_topic: int | None = None) -> float:
    """The median for the five latest, as the latest is the dearest to take back."""
    notifier.add_type("reply", group=True)
    for n in range(replies):
        subject = "t" if replies - n <= (in_the_topic or replies) else "another"
        actor = Actor(f"a{n}", "Ann")
        sender.send(FOLLOWERS, type="reply", subject=subject, key=str(n), actor=actor)
    return median(_committed(notifier.retract, key=str(replies - n)) for n in range(1, 6))


def _take_back_among(replies: int) -> float:
    """It tells the cost of a larger table from that of a larger group."""
    return _take_back(replies, in_the_topic=20)


def _fill(users: int) -> None:
    for n in range(10):
        sender.send(users, key=str(n), actor=Actor(f"actor {n}", "Ann"))


def _retract(users: int) -> float:
    _fill(users)
    return _committed(notifier.retract, key="5")


def _forget(users: int) -> float:
    _fill(users)
    return _committed(notifier.forget, "actor 5")


def _remind(users: int) -> float:
    when = datetime.now(timezone.utc) + timedelta(days=1)
    for user in range(users):
        notifier.notify(
            user, f"Task {user} is due", deliver_at=when, key=f"due:{user}", subject=f"task:{user}"
        )
        if user % 1000 == 0:
            db.session.commit()
    db.session.commit()
    schedule = db.metadata.tables["sse_notifications_schedule"]
    db.session.execute(schedule.update().values(deliver_at=when - timedelta(days=1)))
    db.session.commit()
    started = time.monotonic()
    current_app.test_cli_runner().invoke(args=["notifications", "work", "--once"])
    seconds = time.monotonic() - started
    assert notifier.unread_count(users - 1) == 1
    return seconds
