"""Runs the faults under load, and compares what each client got with the table."""

import itertools
import json
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, suppress

from ..support.postgres import sql
from ..support.programs import Program
from ..support.sse import EventSource
from ..support.system import wait_until
from .faults import DATABASE_FAULTS, DEPLOYMENTS

MUST_BE_ZERO = [
    "lost",
    "doubled",
    "out of order",
    "delivered but not stored",
    "committed but not stored",
    "resyncs",
    "clients that gave up",
    "failed commits with no fault",
    "deadlocks",
]


def run(database, notifications, *, seed=1, users=20, writers=8, ordered=True, constants=()):
    """Go on until this many are stored and each fault has struck. Each user has two clients."""
    chance = random.Random(seed)
    with ExitStack() as stack:
        deployment = DEPLOYMENTS[database](stack, chance, dict(constants))
        faults = deployment.faults
        sql(deployment.url, "INSERT INTO orders (id) VALUES (-1), (-2), (-3), (-4)")
        sources = [
            stack.enter_context(closing(EventSource(lambda: deployment.server.port, user, "start")))
            for user in [*range(users)] * 2
        ]
        job = {"url": deployment.url, "users": users, "ordered": ordered}
        processes = [start_writer(stack, {**job, "seed": f"{seed}.{n}"}) for n in range(writers)]
        for process in processes:
            process.lines(1)

        def stored():
            return sql(deployment.url, "SELECT count(*) FROM notifications")[0][0]

        def calm():
            goal = stored() + max(1, notifications // 40)
            wait_until(lambda: stored() >= goal, "the writers", timeout=120)

        struck, outages = Counter(), []
        rounds = (chance.sample(faults, len(faults)) for _ in itertools.count())
        for fault in itertools.chain.from_iterable(rounds):
            calm()
            if stored() >= notifications and len(struck) == len(faults):
                break
            began = time.time()
            getattr(deployment, fault)()
            if fault in DATABASE_FAULTS:
                outages.append((began, time.time() + 0.5))  # a signal takes a moment to land
            struck[fault] += 1
            deployment.wait_until_live()

        records = [finish_writer(process) for process in processes]
        table = defaultdict(dict)
        for id, user, title in sql(deployment.url, "SELECT id, user_id, title FROM notifications"):
            table[user][id] = title
        for source in sources:
            newest = str(max(table[str(source.user)], default="start"))
            with suppress(AssertionError):  # what never comes is counted as lost
                wait_until(lambda source=source, newest=newest: source.cursor == newest)
        return {"faults": dict(struck), **compare(table, sources, records, outages)}


def start_writer(stack, job):
    command = [sys.executable, "-m", "tests.chaos.writer", json.dumps(job)]
    return stack.enter_context(closing(Program(command, stdin=subprocess.PIPE)))


def finish_writer(writer):
    writer.process.stdin.close()
    assert writer.wait() == 0, writer.err
    return json.loads(writer.out)


def compare(table, sources, records, outages):
    counts = Counter(dict.fromkeys(["stored", "delivered", "connections", *MUST_BE_ZERO], 0))
    counts["stored"] = sum(map(len, table.values()))
    for source in sources:
        expected = set(table[str(source.user)].items())
        got = [(int(event.id), event.data["title"]) for event in source.named("notification")]
        counts["delivered"] += len(got)
        counts["connections"] += len(source.named("connect"))
        counts["lost"] += len(expected - set(got))
        counts["doubled"] += len(got) - len(set(got))
        counts["out of order"] += sum(b[0] < a[0] for a, b in itertools.pairwise(got))
        counts["delivered but not stored"] += len(set(got) - expected)
        counts["resyncs"] += len(source.named("resync"))
        counts["clients that gave up"] += len(source.named("gave-up"))
    stored = {(user, title) for user, rows in table.items() for title in rows.values()}
    for record in records:
        counts["committed but not stored"] += len(set(map(tuple, record["acknowledged"])) - stored)
        for began, ended, error in record["failures"]:
            counts["deadlocks"] += "deadlock" in error.lower()
            excused = any(began <= end and start <= ended for start, end in outages)
            counts[f"failed commits {'in a database outage' if excused else 'with no fault'}"] += 1
    return dict(counts)
