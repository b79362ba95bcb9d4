"""What notify() adds to a commit, and the notifications a second that reach clients."""

import argparse
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, timezone
from functools import cache
from statistics import median
from typing import Any

import sqlalchemy as sa

from ..apps.host import Order, db, notifier
from ..client import message, new_mark
from ..crowd import Crowd
from ..databases import DATABASES, Database, add_databases_option, database, enter_host
from ..processes import Team, team
from ..report import figure, percentile, progress, say, table
from ..servers import host


def _order(user: int) -> None:
    db.session.add(Order(note=f"for user {user}"))


def _notify(user: int) -> None:
    content: dict[str, Any] = message(new_mark())
    notifier.notify(user, **content)


def _equal_row(user: int) -> None:
    row = {"user_id": str(user), "type": "info", "data": "{}", **message(new_mark())}
    db.session.execute(_insert(), {**row, "created_at": datetime.now(timezone.utc)})


@cache
def _insert() -> sa.Insert:
    as_text = {name: sa.bindparam(name, type_=sa.String) for name in ("user_id", "type")}
    return db.metadata.tables["notifications"].insert().values(as_text)  # on MySQL they are bytes


TRANSACTIONS: dict[str, list[Callable[[int], None]]] = {
    "equal row": [_equal_row],
    "notify()": [_notify],
    "order": [_order],
    "order + equal row": [_order, _equal_row],
    "order + notify()": [_order, _notify],
}
PAIRS = [
    ("equal row", "notify()"),
    ("order + equal row", "order + notify()"),
    ("order", "order + notify()"),
]


def add_options(parser: argparse.ArgumentParser) -> None:
    add_databases_option(parser)
    parser.add_argument("--writers", type=int, nargs="+", default=[1, 8], help="processes")
    parser.add_argument("--seconds", type=float, default=1, help="for each kind, in each round")
    parser.add_argument("--rounds", type=int, default=5, help="interleaved")
    parser.add_argument("--users", type=int, default=1000, help="recipients, chosen at random")
    parser.add_argument("--sustain", type=float, default=4, help="seconds of delivery to clients")


def run(options: argparse.Namespace) -> dict[str, object]:
    raw: dict[str, object] = {}
    costs, deliveries = [], []
    for kind in options.databases:
        for count in options.writers:
            progress(f"{DATABASES[kind]}, {count} writer(s)")
            with database(kind) as store, team(count) as writers:
                writers.start(enter_host, store.url)()
                rounds = _rates(writers, options)
                flow = _sustain(store, writers, options)
            raw[f"{kind}, {count} writers"] = {"commits_a_second": rounds, "sustained": flow}
            deliveries.append([DATABASES[kind], count, *map(figure, flow.values())])
            for pair in PAIRS:
                plain, ours = (median(rounds[name]) for name in pair)
                kept = f"{ours / plain:.0%}"
                rates = [figure(plain), figure(ours)]
                costs.append([DATABASES[kind], count, " → ".join(pair), *rates, kept])
    say(
        f"Commits a second, as medians of {options.rounds} interleaved round(s) of "
        f"{options.seconds:g} s. Each writer is a process that commits `db.session` in a loop, "
        "and no server listens. *Equal row* is one Core `INSERT` into `notifications` of the row "
        "that `notify()` would write, with no lock and no wake-up. *Order* is one ORM object in "
        "a table of two columns. A transaction holds nothing else."
    )
    table(
        ["Database", "Writers", "Transactions", "Plain", "Ours", "Kept"],
        costs,
    )
    say(
        f"The same writers commit one `notify()` at a time for {options.sustain:g} s, while one "
        f"worker holds a stream for each of the {options.users:,} users. Every notification "
        "arrived once. Lag is from the call to the frame."
    )
    headers = ["Delivered a second", "Lag, p50 (ms)", "Lag, p99 (ms)", "Client's CPU (%)"]
    table(["Database", "Writers", *headers], deliveries)
    return raw


def _rates(writers: Team, options: argparse.Namespace) -> dict[str, list[float]]:
    for name in TRANSACTIONS:
        writers.start(_write, name, options.users, time.monotonic(), 0.1)()  # a warm-up
    rates = defaultdict(list)
    for _ in range(options.rounds):
        for name in TRANSACTIONS:
            start = time.monotonic() + 0.05
            done = writers.start(_write, name, options.users, start, options.seconds)()
            # Not until the last writer ends: on SQLite that one may be asleep in a busy wait.
            rates[name].append(sum(commits.total() for commits in done) / options.seconds)
    return rates


def _sustain(store: Database, writers: Team, options: argparse.Namespace) -> dict[str, float]:
    with host(store) as server, closing(Crowd(server.target)) as crowd:
        crowd.open(range(options.users))
        crowd.settle()
        start, cpu = time.monotonic() + 0.05, time.process_time()
        done = writers.start(_write, "notify()", options.users, start, options.sustain)
        crowd.idle(options.sustain + 0.3)
        sent = sum(done(), Counter[int]())
        total = sent.total()
        crowd.pump(lambda: len(crowd.lags) >= total, "every notification")
        crowd.verify(sent.__getitem__)
        seconds = crowd.last_frame_at - start
        return {
            "a_second": total / seconds,
            "lag_p50_ms": 1000 * median(crowd.lags),
            "lag_p99_ms": 1000 * percentile(crowd.lags, 0.99),
            "client_cpu_percent": 100 * (time.process_time() - cpu) / seconds,
        }


def _write(name: str, users: int, start: float, seconds: float) -> Counter[int]:
    """The number of commits for each recipient."""
    commits: Counter[int] = Counter()
    time.sleep(max(0, start - time.monotonic()))
    while time.monotonic() < start + seconds:
        user = random.randrange(users)
        for step in TRANSACTIONS[name]:
            step(user)
        db.session.commit()
        commits[user] += 1
    return commits
