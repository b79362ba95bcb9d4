"""The processes that are running: gunicorn and the writers."""

import itertools
import json
import re
import signal
import subprocess
import sys
from contextlib import closing, suppress
from typing import NamedTuple

from ..support.host import host_environment
from ..support.programs import Program
from ..support.servers import Gunicorn
from ..support.system import wait_until
from .journal import Journal

# Flask's log of a request that it answered with 500, down to the last traceback's error.
FAILED_REQUEST = re.compile(r"Exception on /.*?(?=^(?:INFO|WARNING|ERROR|\[\d)|\Z)", re.M | re.S)
# Shorter than the real ones, so that the runners recover from one fault before the next.
RUNNERS = {
    "lease": 3,
    "first retry": 0.2,
    "runner retry": 0.5,
    "idle runner": 0.5,
    "idle outbox": 0.5,
}


class Load(NamedTuple):
    users: int = 100  # in all tenants. Each has two clients
    writers: int = 8
    rate: int = 1000  # notifications a second, at most, so that the clients keep up
    ordered: bool = True  # if not, the writers take no lock


class Site:
    def __init__(self, stack, folder, database, load, seed, constants):
        self.stack, self.database, self.load = stack, database, load
        self.seed, self.constants = seed, constants
        self.journal = Journal(folder / "journal")
        self.channel_path = folder / "channel"
        self.channel_path.touch()
        self.server, self.writers = None, []
        self.deadlocks = 0  # in the logs of the servers that have stopped
        self._numbers = itertools.count()

    def any_port(self):
        return self.server.port

    def serve(self, **settings):
        """Start a master, and then stop the one that ran."""
        old, self.server = self.server, self._start_server(settings)
        if old:
            self.stop_server(old)

    def stop_server(self, server):
        server.signal(signal.SIGTERM)
        server.process.wait(60)
        self.deadlocks += server.log.lower().count("deadlock")
        for traceback in FAILED_REQUEST.findall(server.log):
            print(traceback, file=sys.stderr)

    def _start_server(self, settings):
        usual = {
            "url": self.database.url,
            "listen_uri": self.database.listen_uri,
            "stream_seconds": 3,
            # No outage here reaches it, so a resync can't excuse a hole.
            "replay_limit": 10_000,
        }
        env = host_environment(constants={**RUNNERS, **self.constants}, **{**usual, **settings})
        env["TEST_LOG"] = str(self.channel_path)
        app = "tests.chaos.features:from_environment()"
        # A worker that is still booting misses its SIGTERM, and would hold up the run.
        server = Gunicorn(app, "--graceful-timeout=5", env=env, workers=2)
        return self.stack.enter_context(server)

    def wait_until_live(self):
        def holds():
            with suppress(ConnectionError), closing(self.server.stream("a:probe")) as stream:
                return stream.next() and not stream.polls

        wait_until(holds, "a held stream", timeout=60)

    def start_writers(self):
        for writer in [self.start_writer() for _ in range(self.load.writers)]:
            writer.lines(1)

    def stop_writers(self):
        for writer in self.writers:
            writer.process.stdin.close()
        for writer in self.writers:
            assert writer.wait() == 0, writer.err

    def start_writer(self):
        job = {
            "url": self.database.url,
            "name": f"{self.seed}w{next(self._numbers)}",
            "users": self.load.users,
            "rate": self.load.rate / self.load.writers,
            "journal": str(self.journal.path),
            "ordered": self.load.ordered,
        }
        command = [sys.executable, "-m", "tests.chaos.writer", json.dumps(job)]
        writer = Program(command, stdin=subprocess.PIPE)
        self.writers.append(self.stack.enter_context(closing(writer)))
        return writer
