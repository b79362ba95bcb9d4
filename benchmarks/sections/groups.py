"""What groups and preferences cost."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from .. import sender
from ..databases import DATABASES, add_databases_option, database, enter_host
from ..processes import Team, team
from ..report import figure, progress, say, table

SAMPLE = 100  # merges, of which the median counts


def add_options(parser: argparse.ArgumentParser) -> None:
    add_databases_option(parser)
    parser.add_argument(
        "--recipients", type=int, nargs="+", default=[10_000, 100_000], help="of one call"
    )
    parser.add_argument("--rounds", type=int, default=5, help="interleaved")
    parser.add_argument("--merges", type=int, default=10_000, help="into one group")


def run(options: argparse.Namespace) -> dict[str, object]:
    raw: dict[str, object] = {}
    bulk, merges = [], []
    for kind in options.databases:
        for count in options.recipients:
            progress(f"{DATABASES[kind]}, {count:,} recipients")
            raw[f"{kind}, {count}"] = times = _bulk(kind, count, options.rounds)
            bulk.append([DATABASES[kind], f"{count:,}", *_bulk_row(times, count)])
        progress(f"{DATABASES[kind]}, {options.merges:,} merges")
        raw[f"{kind}, merges"] = early, late = _merges(kind, options.merges)
        merges.append([DATABASES[kind], figure(1e3 * early), figure(1e3 * late)])
    say(
        f"Milliseconds of one `notify_many()` and its commit, as medians of {options.rounds} "
        f"interleaved rounds. A *merge* has a subject, a key, a "
        "new actor and a `render`, and joins each user's open group. Each user has a switch and a "
        "mute, which leave out one in a hundred."
    )
    headers = [
        "Plain",
        "Merge",
        "In plain calls",
        "Merge, for each (µs)",
    ]
    table(["Database", "Recipients", *headers], bulk)
    say(f"Milliseconds of one user's merge and its commit, as medians of {SAMPLE}.")
    table(["Database", "From the 10th", f"Up to the {options.merges:,}th"], merges)
    return raw


@contextmanager
def _sender(kind: str) -> Iterator[Team]:
    with database(kind) as store, team(1) as process:
        process.start(enter_host, store.url)()
        process.start(sender.send, 10)()  # a warm-up
        yield process


def _bulk(kind: str, count: int, rounds: int) -> dict[str, list[float]]:
    with _sender(kind) as plain, _sender(kind) as grouped:
        grouped.start(sender.declare_replies, count)()
        grouped.start(sender.reply, count)()  # which starts the groups
        jobs = {
            "plain": (plain, sender.send),
            "merge": (grouped, sender.reply),
        }
        times: dict[str, list[float]] = {name: [] for name in jobs}
        for _ in range(rounds):
            for name, (process, job) in jobs.items():
                times[name] += process.start(job, count)()
    return times


def _bulk_row(times: dict[str, list[float]], count: int) -> list[str]:
    plain, merge = (1e3 * median(each) for each in times.values())
    return [
        figure(plain),
        figure(merge),
        f"{merge / plain:.1f}",
        figure(1e3 * merge / count),
    ]


def _merges(kind: str, calls: int) -> tuple[float, float]:
    with _sender(kind) as process:
        process.start(sender.declare_replies, 1)()
        [times] = process.start(sender.replies, calls)()
    return median(times[9 : 9 + SAMPLE]), median(times[-SAMPLE:])
