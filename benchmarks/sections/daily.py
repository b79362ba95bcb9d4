"""How a runner gets through the hour that many users have chosen, and what waits for later."""

import argparse
import os
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime, timedelta, timezone

import psutil
from flask import current_app

from notifications import Item, Recipient
from notifications.channels import Channel

from ..apps.host import db, notifier
from ..databases import DATABASES, add_databases_option, database, enter_host
from ..processes import Failure, team
from ..report import figure, progress, say, table

_arrivals: dict[str, float] = {}
_sent = 0


class Counting(Channel):
    name = "chat"

    def deliver(self, recipient: Recipient, items: list[Item]) -> None:
        global _sent
        _sent += 1
        if recipient.user_id == "urgent":
            _arrivals["urgent"] = time.monotonic()


def add_options(parser: argparse.ArgumentParser) -> None:
    add_databases_option(parser)
    parser.add_argument("--users", type=int, nargs="+", default=[5000, 50_000], help="how many")


def run(options: argparse.Namespace) -> dict[str, object]:
    raw: dict[str, object] = {}
    rows = []
    for kind in options.databases:
        for users in options.users:
            progress(f"{DATABASES[kind]}, {users:,} users")
            with database(kind) as store, team(1) as sender, team(1) as runner:
                for process in (sender, runner):
                    process.start(_enter, store.url)()
                sender.start(_send, users)()
                [(hold, _)] = runner.start(_work)()
                [(idle, _)] = runner.start(_work)()
                sender.start(_make_it_time)()
                [(drain, memory, urgent)] = runner.start(_drain, users)()
            raw[f"{kind}, {users}"] = found = [
                hold,
                1e3 * idle,
                drain,
                memory / 2**20,
                1e3 * urgent,
            ]
            rows.append([DATABASES[kind], f"{users:,}", *map(figure, found)])
    say(
        "Every user has chosen the same daily time, and has one unread item. Each figure is of one "
        "`flask notifications work --once`, with a channel that only counts. The first puts the "
        "items off, the second finds nothing due, and the third sends them. Halfway through that, "
        "an urgent item is committed."
    )
    headers = ["Put off (s)", "Idle (ms)", "Sent (s)", "Most memory (MB)", "The urgent one (ms)"]
    table(["Database", "Users", *headers], rows)
    return raw


def _enter(url: str) -> None:
    notifier.add_channel(Counting(delay=timedelta(minutes=15)))
    notifier.add_type("daily", channels=["chat"])
    notifier.add_type("alarm", channels=["chat"], urgent=True)
    enter_host(url)


def _send(users: int) -> None:
    """The settings are written in bulk, as a commit for each would take minutes."""
    now = datetime.now(timezone.utc)
    at = f"{now + timedelta(hours=12):%H:%M}:00"
    row = {"channel": "chat", "every": "day", "weekday": 0, "starts": at, "counts_from": now}
    rows = [{"user_id": str(user), **row} for user in range(users)]
    db.session.execute(db.metadata.tables["sse_notifications_timings"].insert(), rows)
    notifier.notify_many(range(users), "Your order shipped", type="daily")
    db.session.commit()


def _make_it_time() -> None:
    now, tables = datetime.now(timezone.utc), db.metadata.tables
    then = now - timedelta(days=1)
    entries = tables["sse_notifications_outbox"].update()
    db.session.execute(entries.values(queued_at=then, waits_from=now, held_until=now))
    db.session.execute(tables["sse_notifications_timings"].update().values(counts_from=then))
    db.session.commit()


def _work() -> tuple[float, str]:
    started = time.monotonic()
    output = current_app.test_cli_runner().invoke(args=["notifications", "work", "--once"]).output
    return time.monotonic() - started, output


def _drain(users: int) -> tuple[float, int, float]:
    process, done, sizes = psutil.Process(os.getpid()), threading.Event(), [0]
    context: Callable[[], AbstractContextManager[object]] = current_app.app_context

    def watch() -> None:
        while not done.wait(0.05):
            sizes.append(max(sizes.pop(), process.memory_info().rss))
            if _sent > users / 2 and "committed" not in _arrivals:
                with context():
                    notifier.notify("urgent", "Fire", type="alarm")
                    db.session.commit()
                _arrivals["committed"] = time.monotonic()

    threading.Thread(target=watch, daemon=True).start()
    seconds, output = _work()
    done.set()
    if _sent != users + 1:
        raise Failure(f"Expected {users + 1:,} deliveries, not {_sent:,}: {output}")
    return seconds, sizes[0], _arrivals["urgent"] - _arrivals["committed"]
