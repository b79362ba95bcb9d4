"""Many streams over several workers: idle CPU, and the return after a reload."""

import argparse
import math
import os
import signal
import time

from ..client import Target, new_mark, posting
from ..crowd import Crowd
from ..databases import DATABASES, add_database_option, database
from ..processes import Team, children, cpu_seconds, descriptors, pss, team
from ..report import figure, progress, say, table
from ..servers import Server, host

_crowd: Crowd  # in each client process, its share of the streams


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--streams", type=int, default=50_000, help="one for each user")
    parser.add_argument("--workers", type=int, default=4, help="each holds at most 15,300")
    parser.add_argument("--per-client", type=int, default=12_500, help="streams in one process")
    parser.add_argument("--idle", type=float, default=30, help="seconds; a multiple of 15")
    add_database_option(parser)


def run(options: argparse.Namespace) -> dict[str, object]:
    streams, count = options.streams, math.ceil(options.streams / options.per_client)
    with (
        database(options.database) as store,
        host(store, options.workers) as server,
        team(count) as clients,
    ):
        clients.start(_join, server.target)()
        _wait_for_workers(server)
        before = pss(server.pids)
        _, _, client_cpu_before = _counts(clients)

        progress(f"opening {streams:,} streams from {count} processes")
        started = time.monotonic()
        shares = [[range(first, streams, count)] for first in range(count)]
        opening = max(clients.start_each(_open, shares)()) - started
        memory = pss(server.pids)
        held, polls, client_cpu = _counts(clients)
        balance = sorted(descriptors([worker]) for worker in children(server.pid))

        # Before the broadcast, which lines the heartbeats up and gives autovacuum work.
        progress(f"idle for {options.idle:g} s")
        started, used = time.monotonic(), cpu_seconds(server.pids)
        clients.start(_idle, options.idle)()
        idle = (cpu_seconds(server.pids) - used) / (time.monotonic() - started)
        broadcast = _broadcast(server, clients, streams, 1)

        progress("reloading")
        _, drops_before, _ = _counts(clients)
        started = time.monotonic()
        back = clients.start(_settle, started)
        os.kill(server.pid, signal.SIGHUP)
        reload = max(back()) - started
        held_after, drops, _ = _counts(clients)
        _broadcast(server, clients, streams, 2)

    second_tries = drops - drops_before - streams
    say(
        f"{streams:,} streams over {options.workers} workers, on {DATABASES[options.database]}. "
        "Clients honour `retry` and send `Last-Event-ID`. Each got one notification before the "
        "reload and one after it."
    )
    rows = [
        ("Streams held", f"{held:,}, after {polls:,} replies that were not held"),
        ("Descriptors of each worker", ", ".join(f"{number:,}" for number in balance)),
        ("Until all were held", f"{figure(opening)} s"),
        (
            "Clients' CPU while opening",
            f"{(client_cpu - client_cpu_before) / opening:.0%} of a core",
        ),
        ("Memory, with the store's (PSS)", f"{figure(memory / 2**20)} MB"),
        ("Its growth for each stream", f"{figure((memory - before) / 1024 / streams)} KB"),
        ("One notification to all", f"{figure(broadcast)} s"),
        (
            f"Idle CPU over {options.idle:g} s, with the store's",
            f"{idle:.1%} of a core",
        ),
        ("From SIGHUP until all were back", f"{figure(reload)} s"),
        ("Streams held then", f"{held_after:,}, after {second_tries:,} replies that were not held"),
    ]
    table(["Measure", "Result"], rows)
    return {
        "held": held,
        "not_held": polls,
        "descriptors": balance,
        "opening_seconds": opening,
        "pss_before": before,
        "pss": memory,
        "broadcast_seconds": broadcast,
        "idle_cpu": idle,
        "reload_seconds": reload,
        "held_after_reload": held_after,
        "not_held_in_reload": second_tries,
    }


def _wait_for_workers(server: Server) -> None:
    """One answer shows only that the first has loaded, and it would take every early stream."""
    for _ in range(60):
        used = cpu_seconds([server.pid])
        time.sleep(0.5)
        if cpu_seconds([server.pid]) - used < 0.02:
            return


def _broadcast(server: Server, clients: Team, streams: int, number: int) -> float:
    mark = new_mark()
    arrived = clients.start(_expect, mark, number)
    with posting(server.target.port, f"all={streams}", mark, pause=0.1) as started:
        return max(arrived()) - started


def _counts(clients: Team) -> tuple[int, int, float]:
    """Streams held, connections lost, and the clients' CPU seconds so far."""
    held, drops, cpu = zip(*clients.start(_own_counts)(), strict=True)
    return sum(held), sum(drops), sum(cpu)


def _join(target: Target) -> None:
    global _crowd
    _crowd = Crowd(target)


def _open(users: range) -> float:
    _crowd.open(users)
    return _crowd.settle()


def _settle(since: float) -> float:
    return _crowd.settle(since)


def _idle(seconds: float) -> None:
    _crowd.idle(seconds)


def _expect(mark: int, number: int) -> float:
    arrived = _crowd.expect(mark)
    _crowd.verify(lambda user: number)
    return arrived


def _own_counts() -> tuple[int, int, float]:
    return _crowd.held, _crowd.drops, time.process_time()
