"""Constant reconnects: memory and descriptors over time."""

import argparse
import random
import time
from collections import Counter
from contextlib import closing
from statistics import linear_regression

from ..client import new_mark, posting
from ..crowd import Crowd
from ..databases import DATABASES, add_database_option, database
from ..processes import Failure, descriptors, pss
from ..report import figure, say, table
from ..servers import host

SAMPLES = 10
TICK_SECONDS = 0.02


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--streams", type=int, default=1000, help="one for each user")
    parser.add_argument("--seconds", type=float, default=60, help="of reconnects")
    parser.add_argument("--rate", type=float, default=300, help="clients that leave each second")
    parser.add_argument("--lifetime", type=float, default=10, help="seconds a stream may last")
    add_database_option(parser)


def run(options: argparse.Namespace) -> dict[str, object]:
    sent: Counter[int] = Counter()
    samples = []
    with (
        database(options.database) as store,
        host(store, notifications_stream_seconds=options.lifetime) as server,
        closing(Crowd(server.target)) as crowd,
    ):
        crowd.open(range(options.streams))
        # Until it has a cursor, a client is owed nothing.
        crowd.pump(lambda: all(s.cursor for s in crowd.streams.values()), "every position")
        started, turns, left = time.monotonic(), 0, 0
        for number in range(1, SAMPLES + 1):
            while (elapsed := time.monotonic() - started) < options.seconds * number / SAMPLES:
                while turns < elapsed * options.rate:
                    turns += 1
                    stream = crowd.streams[random.randrange(options.streams)]
                    if stream.opened_at:
                        crowd.reconnect(stream)
                        left += 1
                user = random.randrange(options.streams)
                sent[user] += 1
                with posting(server.target.port, f"user={user}", new_mark()):
                    crowd.idle(TICK_SECONDS)
            samples.append(
                {
                    "seconds": elapsed,
                    "reconnects": left + crowd.drops,
                    "held": crowd.held,
                    "descriptors": descriptors([server.pid]),
                    "pss_mb": pss([server.pid]) / 2**20,
                }
            )
        total = sent.total()
        crowd.pump(lambda: len(crowd.lags) >= total, "every notification")
        crowd.verify(sent.__getitem__)
        crowd.close()
        time.sleep(1)
        at_rest = descriptors([server.pid])

    say(
        f"{options.streams:,} clients on one worker and {DATABASES[options.database]}. Up to "
        f"{options.rate:g} a second leave and come straight back, and the server ends each stream "
        f"within {options.lifetime:g} s. All {total:,} notifications sent meanwhile arrived once."
    )
    table(
        ["Seconds", "Reconnects", "Streams held", "Descriptors", "gunicorn's PSS (MB)"],
        ([*(f"{n:,.0f}" for n in list(s.values())[:-1]), f"{s['pss_mb']:.1f}"] for s in samples),
    )
    late = samples[SAMPLES // 2 - 1 :]  # pools and caches fill in the first half
    if late[0]["reconnects"] == late[-1]["reconnects"]:
        raise Failure("No client reconnected in the second half")
    slope = linear_regression([s["reconnects"] for s in late], [s["pss_mb"] for s in late]).slope
    say(
        f"In the second half, memory changed by {figure(slope * 2**20)} bytes for each reconnect. "
        f"A second after the last client left, gunicorn had {at_rest} descriptors."
    )
    return {"samples": samples, "bytes_a_reconnect": slope * 2**20, "descriptors_at_rest": at_rest}
