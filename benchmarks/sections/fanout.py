"""notify_many() to more and more recipients: its time and its peak memory."""

import argparse
import re
import time
from pathlib import Path
from statistics import median
from typing import Any

from tests.support.postgres import sql

from ..apps.host import db, notifier
from ..client import message, new_mark
from ..databases import DATABASES, add_databases_option, database, enter_host
from ..processes import Failure, team
from ..report import figure, progress, say, table

WARM_UP = 10


def add_options(parser: argparse.ArgumentParser) -> None:
    add_databases_option(parser)
    parser.add_argument(
        "--recipients", type=int, nargs="+", default=[10_000, 100_000], help="of one call"
    )
    parser.add_argument("--rounds", type=int, default=2, help="for each size")


def run(options: argparse.Namespace) -> dict[str, object]:
    raw: dict[str, object] = {}
    rows = []
    for kind in options.databases:
        for count in options.recipients:
            progress(f"{DATABASES[kind]}, {count:,} recipients")
            rounds = [_measure(kind, count) for _ in range(options.rounds)]
            raw[f"{kind}, {count} recipients"] = [{"seconds": s, "peak": p} for s, p in rounds]
            seconds, peak = map(median, zip(*rounds, strict=True))
            figures = [1e3 * seconds, 1e6 * seconds / count, peak / 2**20, peak / count]
            rows.append([DATABASES[kind], f"{count:,}", *map(figure, figures)])
    say(
        "One `notify_many()` and its commit, in a fresh process and an empty database, as medians "
        f"of {options.rounds} round(s). Memory is the rise of that process's peak RSS. Growth is "
        "linear if the figures for each recipient don't rise."
    )
    headers = ["Time (ms)", "For each (µs)", "Peak memory (MB)", "For each (bytes)"]
    table(["Database", "Recipients", *headers], rows)
    return raw


def _measure(kind: str, count: int) -> tuple[float, int]:
    with database(kind) as store, team(1) as writer:
        writer.start(enter_host, store.url)()
        writer.start(_send, WARM_UP)()
        [result] = writer.start(_send, count)()
        [(stored,)] = sql(store.url, "SELECT count(*) FROM notifications")
    if stored != WARM_UP + count:
        raise Failure(f"{stored - WARM_UP:,} of {count:,} notifications were stored")
    return result


def _send(count: int) -> tuple[float, int]:
    content: dict[str, Any] = message(new_mark())
    before, started = _memory("VmRSS"), time.monotonic()
    notifier.notify_many(range(count), **content)
    db.session.commit()
    return time.monotonic() - started, _memory("VmHWM") - before


def _memory(field: str) -> int:
    # Not getrusage, whose peak starts from that of the parent process.
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
