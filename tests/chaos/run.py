"""The course of a run: faults under load, and then the audit."""

import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ..support.postgres import sql
from ..support.system import wait_until
from . import tables
from .audit import Audit
from .client import Client, load_list
from .databases import DATABASES
from .faults import Faults
from .features import Unreliable
from .site import Site
from .workload import TENANTS, has_timing, plain_id, tenant_of, users_of
from .writer import make_host

MOST_BETWEEN_FAULTS = 5000


def run(database, notifications, load, *, seed=1, constants=()):
    """Go on until this many are stored and each fault has struck.

    Returns how often each struck, and the audit's counts.
    """
    with ExitStack() as stack:
        folder = tempfile.TemporaryDirectory(prefix="notifications-test-")
        folder = Path(stack.enter_context(folder))
        site = Site(stack, folder, DATABASES[database](stack, folder), load, seed, dict(constants))
        host = stack.enter_context(closing(make_host(site.database.url)))
        course = Course(site, host, Faults(site, random.Random(seed)), notifications)
        course.create_tables()
        site.serve()
        clients = [
            stack.enter_context(closing(Client(site.any_port, user))) for user in course.users * 2
        ]
        site.start_writers()
        site.wait_until_live()
        course.strike_until(notifications)
        course.come_to_rest(clients)
        return dict(course.struck), course.audit(clients)


class Course:
    def __init__(self, site, host, faults, notifications):
        self.host = host
        self.users = [user for tenant in TENANTS for user in users_of(tenant, site.load.users)]
        self.site, self.journal, self.faults = site, site.journal, faults
        self.url = site.database.url
        self.between_faults = min(notifications // 60 + 1, MOST_BETWEEN_FAULTS)
        self.struck = Counter()
        self.began = time.monotonic()

    def create_tables(self):
        self.host.create_tables()
        sql(self.url, "INSERT INTO orders (id) VALUES (-1), (-2), (-3), (-4)")

    def say(self, what):
        seconds, stored = time.monotonic() - self.began, self.journal.notifications()
        print(f"{seconds:5.0f} s {stored:>10,}  {what}", file=sys.stderr, flush=True)

    def calm(self):
        def errors():
            return f"the writers: {[writer.err for writer in self.site.writers]}"

        goal = self.journal.notifications() + self.between_faults
        wait_until(lambda: self.journal.notifications() >= goal, errors, timeout=120)

    def strike_until(self, goal):
        names, rounds = self.faults.names, (self.faults.one_round() for _ in itertools.count())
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
        with suppress(AssertionError):
            for client in clients:
                client.wait_until_held()
        self.calm()
        self.site.stop_writers()
        self.journal.catch_up()
        wait_until(lambda: time.time() > self.journal.last_wait, timeout=60)
        for user in filter(has_timing, self.users):  # or their mail would wait for tomorrow
            with self.host.notifier.tenant(tenant_of(user)):
                self.host.call("set_timing", plain_id(user), Unreliable.name, None)
        with suppress(AssertionError):
            wait_until(lambda: not tables.waiting(self.url), timeout=120)
        heads = {user: tables.head(self.url, user) for user in self.users}

        def has_caught_up(client):
            newest, unread = heads[client.user]
            return client.receipts and client.receipts[-1].id >= newest and client.badge == unread

        with suppress(AssertionError):
            wait_until(lambda: all(map(has_caught_up, clients)), timeout=20)
        for client in clients:
            client.close()

    def audit(self, clients):
        self.say("auditing")
        audit = Audit(self.url, self.journal, self.site.channel_path, self.faults.restores)
        server = self.site.server

        def lists(user):
            return load_list(server, user), load_list(server, user, archived="true")

        with ThreadPoolExecutor(3) as pool:
            for user, listed in zip(self.users, pool.map(lists, self.users), strict=True):
                audit.check_user(user, [each for each in clients if each.user == user], *listed)
        audit.check_watchers(self.host)
        audit.check_commits(self.faults.outages)
        audit.found("left in the schedule or the outbox", tables.waiting(self.url))
        self.site.stop_server(server)
        audit.found("deadlocks", ["in a worker's log"] * self.site.deadlocks)
        return audit.counts
