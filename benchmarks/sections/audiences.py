"""What watchers and announcements cost, and what other requests notice of them."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from .. import sender
from ..client import fetch
from ..databases import DATABASES, add_databases_option, database, enter_host
from ..processes import Team, team
from ..report import figure, percentile, progress, say, table
from ..servers import Server, host

CLIENTS = 4
ANNOUNCEMENTS_A_SECOND = 5


def add_options(parser: argparse.ArgumentParser) -> None:
    add_databases_option(parser)
    parser.add_argument("--users", type=int, nargs="+", default=[1000, 100_000], help="how many")
    parser.add_argument("--rounds", type=int, default=5, help="interleaved")
    parser.add_argument("--seconds", type=float, default=2, help="of requests, in each round")


def run(options: argparse.Namespace) -> dict[str, object]:
    raw: dict[str, object] = {}
    calls, requests = [], []
    for kind in options.databases:
        for users in options.users:
            progress(f"{DATABASES[kind]}, {users:,} users")
            with database(kind) as store, team(1) as process:
                process.start(enter_host, store.url)()
                process.start(sender.add_watchers, users)()
                [times] = process.start(sender.time_audiences, 10 * options.rounds)()
                with host(store) as server:
                    p99 = _p99s(server, process, users, options)
            raw[f"{kind}, {users}"] = {**times, **p99}
            name = [DATABASES[kind], f"{users:,}"]
            calls.append([*name, *_ms(times), f"{times['announce'] / times['notify']:.1f}"])
            requests.append([*name, *_ms(p99), f"{p99['announcing'] / p99['at rest']:.1f}"])
    say(
        "Median milliseconds, where every user has an item and watches one project. `watchers` "
        "returns all of them, or the ten who watch another subject. The others include the commit."
    )
    headers = ["`watchers`, all", "`watchers`, ten", "`notify`", "`announce`", "In plain calls"]
    table(["Database", "Users", *headers], calls)
    say(
        f"The p99 in milliseconds of {CLIENTS} clients' requests to one worker, as the median of "
        f"{options.rounds} interleaved rounds. Three in four read a badge, and the others notify. "
        f"Meanwhile another process announces {ANNOUNCEMENTS_A_SECOND} times a second."
    )
    table(["Database", "Users", "At rest", "Meanwhile", "Ratio"], requests)
    return raw


def _ms(seconds: dict[str, float]) -> list[str]:
    return [figure(1e3 * each) for each in seconds.values()]


def _p99s(
    server: Server, process: Team, users: int, options: argparse.Namespace
) -> dict[str, float]:
    rounds: dict[str, list[float]] = {"at rest": [], "announcing": []}
    _requests(server, users, options.seconds)  # a warm-up
    for _ in range(options.rounds):
        rounds["at rest"].append(percentile(_requests(server, users, options.seconds), 0.99))
        finish = process.start(sender.keep_announcing, options.seconds, ANNOUNCEMENTS_A_SECOND)
        rounds["announcing"].append(percentile(_requests(server, users, options.seconds), 0.99))
        finish()
        process.start(sender.end_announcements)()
    return {name: median(each) for name, each in rounds.items()}


def _requests(server: Server, users: int, seconds: float) -> list[float]:
    deadline = time.monotonic() + seconds

    def client(number: int) -> list[float]:
        times: list[float] = []
        while (started := time.monotonic()) < deadline:
            user = (number + CLIENTS * len(times)) * 7919 % users
            if len(times) % 4:
                fetch(server.target.port, f"/notifications/badge?user={user}", b"unread")
            else:
                fetch(server.target.port, f"/change/notify?user_id={user}&title=t", b"done")
            times.append(time.monotonic() - started)
        return times

    with ThreadPoolExecutor(CLIENTS) as pool:
        return [each for times in pool.map(client, range(CLIENTS)) for each in times]
