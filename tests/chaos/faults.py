"""What can go wrong with the site."""

import os
import signal
import sqlite3
import time
from contextlib import closing

from ..support.postgres import pgbouncer
from ..support.system import wait_until
from .writer import AFTER_COMMIT, BEFORE_COMMIT

ON_EVERY_DATABASE = ("kill", "kill_writers", "reload", "switch", "fork", "restore")
# Only these reach the writers' own connections, so only they excuse a failed commit.
OUTAGES = {"terminate", "restart", "restore"}
# Each copies the whole database, which grows.
MOST_RESTORES = 3


class Faults:
    def __init__(self, site, chance):
        self.site, self.database, self.chance = site, site.database, chance
        self.names = (*ON_EVERY_DATABASE, *self.database.faults)
        self.outages = []  # (began, ended)
        self.restores = []  # the same, from the backup on

    def one_round(self):
        names = self.chance.sample(self.names, len(self.names))
        return [name for name in names if name != "restore" or len(self.restores) < MOST_RESTORES]

    def strike(self, name):
        began = time.time()
        getattr(self, name)()
        if name in OUTAGES:
            self.outages.append((began, time.time() + 0.5))  # a signal takes a moment to land
        self.site.wait_until_live()

    def kill(self):
        os.kill(self.chance.choice(wait_until(self.site.server.worker_pids)), signal.SIGKILL)

    def kill_writers(self):
        site, moments = self.site, [BEFORE_COMMIT, AFTER_COMMIT]
        writers = self.chance.sample(site.writers, len(moments))
        for writer, moment in zip(writers, moments, strict=True):
            writer.process.send_signal(moment)
            assert writer.wait() == -signal.SIGKILL, writer.err
            site.writers.remove(writer)
        for new in [site.start_writer() for _ in writers]:
            new.lines(1)

    def reload(self):
        server = self.site.server
        old = set(server.worker_pids())
        server.signal(signal.SIGHUP)
        wait_until(lambda: not old & set(server.worker_pids()), timeout=60)

    def switch(self, **settings):
        self.site.serve(**settings)

    def fork(self):
        self.site.server.post("/fork").raise_for_status()

    def restore(self):
        journal, began = self.site.journal, time.time()
        kept = journal.notifications()
        self.database.back_up()
        self.site.wait_until_live()
        commits = len(journal.acknowledged)
        wait_until(
            lambda: journal.notifications() and len(journal.acknowledged) > commits + 30, timeout=60
        )
        self.database.restore()
        journal.undone += journal.notifications() - kept
        self.restores.append((began, time.time()))

    def terminate(self):
        self.database.end_connections()

    def restart(self):
        self.database.cluster.crash()
        self.database.cluster.start()

    def half_open(self):
        server = self.site.server
        before = server.log.count("no answer")
        self.database.proxy.freeze()
        wait_until(lambda: server.log.count("no answer") > before, timeout=60)

    def pgbouncer(self):
        with pgbouncer(self.database.url) as url:
            self.switch(url=url, listen_uri=None)
            wait_until(lambda: "LISTEN hears nothing" in self.site.server.log)
            self.switch()

    def long_write(self):
        with closing(sqlite3.connect(self.database.path, timeout=60)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            time.sleep(4)  # the fault itself: it outlasts a runner's lease
