"""This project beside the floor and its peers, one process each, under the same load."""

import argparse
import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from statistics import median

import pytest

from ..client import new_mark, posting
from ..crowd import Crowd
from ..processes import Failure, children, cpu_seconds, pss
from ..report import figure, percentile, progress, say, table
from ..servers import SERVERS, Server
from ..spy import profile

Figures = dict[str, float]


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    more_is_better: bool = False


MEASURES = {
    "memory": Measure("Memory for each stream", "KB"),
    "opening": Measure("Streams opened", "a second", more_is_better=True),
    "broadcast": Measure("One notification to all", "ms"),
    "single": Measure("One notification to one user, p50", "ms"),
}
CAN_ANNOUNCE = ("postgres", "mariadb", "sqlite")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=SERVERS, help="the servers to run")
    parser.add_argument("--streams", type=int, default=5000, help="one for each user")
    parser.add_argument("--rounds", type=int, help="5, or 1 with --only")
    parser.add_argument("--broadcasts", type=int, default=5, help="in each round")
    parser.add_argument("--singles", type=int, default=300, help="in each round")
    parser.add_argument("--profile", action="store_true", help="sample each gunicorn's worker")


def run(options: argparse.Namespace) -> dict[str, object]:
    rounds = options.rounds or (1 if options.only else 5)
    taken: dict[str, list[Figures]] = {n: [] for n in SERVERS if n in (options.only or SERVERS)}
    failures = []
    # Interleaved, so that a slow minute of the machine doesn't fall on one server alone.
    for number in range(1, rounds + 1):
        for name in list(taken):
            label, start = SERVERS[name]
            progress(f"round {number} of {rounds}: {label}")
            try:
                with start() as server, closing(Crowd(server.target)) as crowd:
                    spied = label if options.profile else None
                    taken[name].append(
                        _measure(server, crowd, options, spied, name in CAN_ANNOUNCE)
                    )
            except (Failure, OSError, pytest.skip.Exception) as error:
                failures.append(f"{label}: {error}")
                del taken[name]
    medians = {
        name: {key: median(figures[key] for figures in theirs) for key in theirs[0]}
        for name, theirs in taken.items()
    }
    say(
        f"{options.streams:,} streams, one for each user. Medians of {rounds} interleaved "
        f"round(s), each with {options.broadcasts} broadcasts and {options.singles} single "
        "notifications, timed from the POST to the last frame. Memory is PSS, with the store's."
        + (" py-spy was running, so these figures are not to be quoted." if options.profile else "")
    )
    _print_figures(medians)
    for name, figures in medians.items():
        if max(figures["opening_client_share"], figures["broadcast_client_share"]) > 0.8:
            say(f"{SERVERS[name][0]} kept the client busy, so it may be faster than shown.")
    _print_ratios(medians)
    return {"streams": options.streams, "medians": medians, "rounds": taken, "failures": failures}


def _measure(
    server: Server, crowd: Crowd, options: argparse.Namespace, spied: str | None, can_announce: bool
) -> Figures:
    figures: Figures = {}
    sent: Counter[int] = Counter()
    choose = random.Random(0).randrange

    def send(user: int | None = None, how: str = "all") -> float:
        users = list(crowd.streams) if user is None else [user]
        query, pause = (f"{how}={len(users)}", 0.1) if user is None else (f"user={user}", 0.002)
        if user is None:
            crowd.idle(0.5)  # for what follows the last one, such as a group's unread counts
        sent.update(users)
        mark = new_mark()
        with posting(server.target.port, query, mark, pause) as started:
            return 1000 * (crowd.expect(mark, user) - started)

    @contextmanager
    def phase(name: str) -> Iterator[None]:
        with profile(children(server.pid)[0], f"{spied}, {name}") if spied else nullcontext():
            started, own = time.process_time(), cpu_seconds([server.pid])
            stores = cpu_seconds(server.store_pids)
            yield
            figures[f"{name}_server_seconds"] = cpu_seconds([server.pid]) - own
            figures[f"{name}_store_seconds"] = cpu_seconds(server.store_pids) - stores
            figures[f"{name}_client_seconds"] = time.process_time() - started

    # The warm-up's streams stay open. Closed, their memory would be reused and hide growth.
    warm = max(1, min(100, options.streams // 5))
    crowd.open(range(warm))
    crowd.settle()
    for user in [None, *range(min(warm, 20))]:
        send(user)
    before = pss(server.pids)

    with phase("opening"):
        started = time.monotonic()
        crowd.open(range(warm, options.streams))
        seconds = crowd.settle() - started
    figures["opening"] = (options.streams - warm) / seconds
    figures["memory"] = (pss(server.pids) - before) / 1024 / (options.streams - warm)
    with phase("broadcast"):
        broadcasts = [send() for _ in range(options.broadcasts)]
    with phase("single"):
        singles = [send(choose(options.streams)) for _ in range(options.singles)]
    if can_announce:  # last, as the others would then pay for live announcements
        with phase("announce"):
            figures["announce"] = median(send(how="announce") for _ in range(options.broadcasts))

    crowd.verify(sent.__getitem__)
    if crowd.drops:
        raise Failure(f"It closed or refused {crowd.drops:,} streams")
    return figures | {
        "broadcast": median(broadcasts),
        "single": median(singles),
        "single_p99": percentile(singles, 0.99),
        "memory_after_traffic": (pss(server.pids) - before) / 1024 / (options.streams - warm),
        "opening_client_share": figures["opening_client_seconds"] / seconds,
        "broadcast_client_share": figures["broadcast_client_seconds"] / sum(broadcasts) * 1000,
    }


def _print_figures(medians: dict[str, Figures]) -> None:
    headers = [f"{measure.title} ({measure.unit})" for measure in MEASURES.values()]
    table(
        ["Server", *headers, "p99 (ms)", "Client's CPU: opening, to all"],
        (
            [
                SERVERS[name][0],
                *(figure(figures[key]) for key in [*MEASURES, "single_p99"]),
                f"{figures['opening_client_share']:.0%}, {figures['broadcast_client_share']:.0%}",
            ]
            for name, figures in medians.items()
        ),
    )


def _print_ratios(medians: dict[str, Figures]) -> None:
    for name in filter(medians.__contains__, CAN_ANNOUNCE):
        say(f"{SERVERS[name][0]}: an announcement takes {figure(medians[name]['announce'])} ms.")
    others = [name for name in ("stored", "starlette") if name in medians]
    if "postgres" in medians and others:  # as the stored floor is on PostgreSQL
        ours = medians["postgres"]
        rows = [
            [measure.title, *(f"{ours[key] / medians[name][key]:.2f}" for name in others)]
            for key, measure in MEASURES.items()
        ]
        ratios = [f"{ours['announce'] / medians[name]['broadcast']:.2f}" for name in others]
        headers = [f"Ratio to: {SERVERS[name][0]}" for name in others]
        table(["On PostgreSQL", *headers], [*rows, ["An announcement, against to all", *ratios]])
