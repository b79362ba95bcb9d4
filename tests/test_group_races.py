"""Eight processes add to one user's group, and take calls back, while that user reads."""

import itertools
import json
import os
import random
import sys
import time
import traceback
from collections import Counter

import pytest

from notifications import Actor

from .support.host import Host
from .support.postgres import sql
from .support.programs import Program

pytestmark = pytest.mark.long

WRITERS, CALLS, ACTORS = 8, 100, 30


def connect(url):
    host = Host(url)
    host.notifier.add_type("like", group=True)
    return host


def write(url, seed):
    """Returns the actor of each key that it has not taken back."""
    host, chance, kept = connect(url), random.Random(seed), {}
    for n in range(CALLS):
        key, actor = f"{seed}.{n}", f"actor {chance.randrange(ACTORS)}"
        users = chance.sample(["reader", "idle"], 2)
        options = {"type": "like", "subject": "post", "key": key, "actor": Actor(actor, actor)}
        host.call("notify_many", users, key, **options)
        kept[key] = actor
        if chance.random() < 0.25:
            del kept[key := chance.choice(list(kept))]
            with host.app.app_context():
                if chance.random() < 0.5:
                    host.notifier.retract(key=key)
                else:
                    for user in users:
                        host.notifier.remove(user, key=key)
                host.db.session.commit()
    return kept


def fork_writers(url):
    """Forked from one process, so that the imports are paid for once."""
    for seed in range(WRITERS):
        if not os.fork():
            try:
                os.write(1, json.dumps(write(url, seed)).encode() + b"\n")
            except BaseException:
                traceback.print_exc()
            os._exit(0)
    for _ in range(WRITERS):
        os.wait()


def test_counts_and_actors_are_exact_and_no_commit_fails(host, stack):
    writers = stack.enter_context(Program([sys.executable, "-m", __name__, host.url]))
    for turn in itertools.takewhile(lambda _: writers.process.poll() is None, itertools.count()):
        assert len(host.items("reader", unread_only=True)) <= 1
        if turn % 3 == 0:
            host.call("mark_read", "reader", subject="post")
        time.sleep(0.05)
    assert writers.err == ""
    kept = {
        key: actor for line in writers.lines(WRITERS) for key, actor in json.loads(line).items()
    }

    calls = sql(host.url, "SELECT group_id, title FROM sse_notifications_calls ORDER BY follows")
    assert Counter(key for _, key in calls) == dict.fromkeys(kept, 2)
    [whole] = host.items("idle")
    assert (whole.count, whole.actor_count) == (len(kept), len(set(kept.values())))
    page = host.call("inbox", "reader")
    parts = page.items
    while page.next_before:
        parts += (page := host.call("inbox", "reader", before=page.next_before)).items
    assert len(parts) > 1 and sum(item.count for item in parts) == len(kept)
    for item in [whole, *parts]:
        keys = [key for group_id, key in calls if group_id == item.group_id]
        actors = list(dict.fromkeys(kept[key] for key in keys[::-1]))
        assert (item.title, item.count, item.actor_count) == (keys[-1], len(keys), len(actors))
        assert [actor["id"] for actor in item.actors] == actors[:3]
        # Each writer's calls are in the order that it made them.
        numbers = [tuple(map(int, key.split("."))) for key in keys]
        assert sorted(numbers, key=lambda each: each[0]) == sorted(numbers)


if __name__ == "__main__":
    fork_writers(sys.argv[1])
