"""What each page view pays, in CPU and statements: the bell's tag, and opening its stream."""

import argparse
import re
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median

from tests.support.postgres import sql

from ..client import fetch
from ..databases import database
from ..processes import cpu_seconds
from ..report import figure, progress, say, table
from ..servers import Server, serve

APP = "site:app"
USERS = 100  # that the application makes
# For the worker to notice the streams that have closed, and finish them.
SETTLE_SECONDS = 0.6

REQUESTS: dict[str, Callable[[Server, int], float]] = {
    "A page with no bell": lambda server, user: _page(server, "plain", user),
    "The page with the bell": lambda server, user: _page(server, "bell", user),
    "A stream, opened and closed": lambda server, user: fetch(
        server.target.port, server.target.path(user), b"event: position"
    ),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--requests", type=int, default=400, help="of each kind in a round")
    parser.add_argument("--rounds", type=int, default=5, help="interleaved")


def run(options: argparse.Namespace) -> dict[str, object]:
    taken: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with database("postgres") as store, serve(store, APP) as server:
        for number in range(options.rounds + 1):  # the first is a warm-up
            progress(f"round {number} of {options.rounds}")
            for name, request in REQUESTS.items():
                count = options.requests if number else USERS
                taken[name].append(_cpu(server, partial(request, server), count))
    medians = {
        key: [median(each) for each in zip(*rounds[1:], strict=True)]
        for key, rounds in taken.items()
    }
    statements = _statements()
    say(
        "Milliseconds of CPU for one request, with one at a time, as medians of "
        f"{options.rounds} interleaved rounds of {options.requests}. Flask-Login reads the user's "
        "row in each. Statements are those that PostgreSQL logs, with BEGIN and ROLLBACK."
    )
    table(
        ["Request", "The worker", "PostgreSQL"],
        ([key, *map(figure, cpu)] for key, cpu in medians.items()),
    )
    table(["Request", "Statements"], ([name, ", ".join(s)] for name, s in statements.items()))
    return {"cpu": medians, "statements": statements}


def _page(server: Server, name: str, user: int) -> float:
    return fetch(server.target.port, f"/pages/{name}?user={user}", b"<footer>")


def _cpu(server: Server, request: Callable[[int], float], count: int) -> tuple[float, float]:
    worker, store = cpu_seconds([server.pid]), cpu_seconds(server.store_pids)
    for number in range(count):
        request(number % USERS)
    time.sleep(SETTLE_SECONDS)
    worker, store = cpu_seconds([server.pid]) - worker, cpu_seconds(server.store_pids) - store
    return 1000 * worker / count, 1000 * store / count


def _statements() -> dict[str, list[str]]:
    """The first word of each."""
    found = {}
    with database("postgres") as store:
        sql(store.url, "ALTER ROLE CURRENT_USER SET log_statement = 'all'")
        with serve(store, APP) as server:
            for name, request in REQUESTS.items():
                request(server, 0)  # a process's first does more
                time.sleep(SETTLE_SECONDS)
                offset = store.log.stat().st_size
                request(server, 1)
                time.sleep(SETTLE_SECONDS)
                log = store.log.read_bytes()[offset:].decode()
                found[name] = re.findall(r"statement: (\w+)", log)
    return found
