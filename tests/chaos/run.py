"""The course of a run: faults under load, and then the audit."""

import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from ..support.host import Host
from ..support.postgres import sql
from ..support.system import wait_until
from .audit import Audit
from .client import MAX_UNREAD, Client, load_list
from .databases import DATABASES
from .faults import Faults
from .site import Site

MOST_BETWEEN_FAULTS = 5000


def run(database, notifications, load, *, seed=1, constants=()):
    """Go on until this many are stored and each fault has struck.

    Returns how often each struck, and the audit's counts.
    """
    with ExitStack() as stack:
        folder = tempfile.TemporaryDirectory(prefix="notifications-test-")
        folder = Path(stack.enter_context(folder))
        site = Site(stack, folder, DATABASES[database](stack, folder), load, seed, dict(constants))
        course = Course(site, Faults(site, random.Random(seed)), notifications)
        create_tables(site.database.url)
        site.serve()
        clients = [
            stack.enter_context(closing(Client(site.any_port, str(user))))
            for user in [*range(load.users)] * 2
        ]
        site.start_writers()
        site.wait_until_live()
        course.strike_until(notifications)
        course.come_to_rest(clients)
        return dict(course.struck), course.audit(clients)


def create_tables(url):
    Host(url).create_tables().close()
    sql(url, "INSERT INTO orders (id) VALUES (-1), (-2), (-3), (-4)")


class Course:
    def __init__(self, site, faults, notifications):
        self.site, self.journal, self.faults = site, site.journal, faults
        self.url = site.database.url
        self.between_faults = min(notifications // 60 + 1, MOST_BETWEEN_FAULTS)
        self.struck = Counter()
        self.began = time.monotonic()

    def say(self, what):
        seconds, stored = time.monotonic() - self.began, self.journal.notifications()
        print(f"{seconds:5.0f} s {stored:>10,}  {what}", file=sys.stderr, flush=True)

    def calm(self):
        def errors():
            return f"the writers: {[writer.err for writer in self.site.writers]}"

        goal = self.journal.notifications() + self.between_faults
        wait_until(lambda: self.journal.notifications() >= goal, errors, timeout=120)

    def strike_until(self, goal):
        names, chance = self.faults.names, self.faults.chance
        rounds = (chance.sample(names, len(names)) for _ in itertools.count())
        self.calm()
        for fault in itertools.chain.from_iterable(rounds):
            self.say(fault)
            self.faults.strike(fault)
            self.struck[fault] += 1
            self.calm()
            if len(self.struck) == len(names) and self.journal.notifications() >= goal:
                return

    def come_to_rest(self, clients):
        """What has not happened when a wait ends is for the audit to count."""
        self.say("coming to rest")
        # A new connection brings the right count, so the last ones must outlast the writers.
        self.faults.switch(stream_seconds=3600)
        self.site.wait_until_live()
        for client in clients:
            client.wait_until_held()
        self.calm()
        self.site.stop_writers()
        with suppress(AssertionError):
            wait_until(lambda: not self._waiting(), timeout=120)
        heads = {user: self._head(user) for user in {client.user for client in clients}}

        def has_caught_up(client):
            newest, unread = heads[client.user]
            return client.receipts and client.receipts[-1].id >= newest and client.badge == unread

        with suppress(AssertionError):
            wait_until(lambda: all(map(has_caught_up, clients)), timeout=20)
        for client in clients:
            client.close()

    def _waiting(self):
        tables = ["sse_notifications_schedule", "sse_notifications_outbox"]
        return [table for table in tables if sql(self.url, f"SELECT 1 FROM {table} LIMIT 1")]

    def _head(self, user):
        unread = "count(*) - count(read_at)"
        query = f"SELECT coalesce(max(id), 0), {unread} FROM notifications WHERE user_id = :user"
        [(newest, unread)] = sql(self.url, query, user=user)
        return newest, min(unread, MAX_UNREAD)

    def audit(self, clients):
        self.say("auditing")
        audit = Audit(self.url, self.journal, self.site.channel_path)
        server = self.site.server
        users = list(dict.fromkeys(client.user for client in clients))
        with ThreadPoolExecutor(3) as pool:
            for user, listed in zip(
                users, pool.map(partial(load_list, server), users), strict=True
            ):
                audit.check_user(user, [each for each in clients if each.user == user], listed)
        audit.check_commits(self.faults.outages)
        audit.found("left in the schedule or the outbox", self._waiting())
        self.site.stop_server(server)
        audit.found("deadlocks", ["in a worker's log"] * self.site.deadlocks)
        return audit.counts
