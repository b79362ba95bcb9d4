"""The processes that are running: gunicorn and the writers, each in some version of the code."""

import itertools
import json
import random
import shutil
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ..support.host import host_environment
from ..support.internals import RELEASED_CONSTANTS
from ..support.programs import Program
from ..support.release import check_out_release
from ..support.servers import Gunicorn
from ..support.system import ROOT, wait_until
from .journal import Journal

# Shorter than the real ones, so that the runners recover from one fault before the next.
RUNNERS = {
    "lease": 3,
    "first retry": 0.2,
    "runner retry": 0.5,
    "idle runner": 0.5,
    "idle outbox": 0.5,
}


class Version(NamedTuple):
    tree: Path
    features: bool = False

    @property
    def where(self):
        return {"cwd": self.tree, "env": {"PYTHONPATH": str(self.tree)}}


PLAIN, FULL = Version(ROOT), Version(ROOT, features=True)


def last_release(folder):
    """Its own package and host. Only the writers' script is ours, for the record that it keeps."""
    check_out_release(folder)
    shutil.copytree(Path(__file__).parent, folder / "tests/chaos", dirs_exist_ok=True)
    return Version(folder)


class Load(NamedTuple):
    users: int = 50  # each has two clients
    writers: int = 8
    rate: int = 1000  # notifications a second, at most, so that the clients keep up
    ordered: bool = True  # if not, this release's writers take no lock


class Site:
    def __init__(self, stack, folder, database, load, seed, constants):
        self.stack, self.database, self.load = stack, database, load
        self.seed, self.constants = seed, constants
        self.journal = Journal(folder / "journal")
        self.channel_path = folder / "channel"
        self.channel_path.touch()
        self.servers, self.writers = {}, {}  # the version of each that is running
        self.deadlocks = 0  # in the logs of the servers that have stopped
        self._numbers = itertools.count()

    def any_port(self):
        return random.choice(list(self.servers)).port

    def serve(self, *versions, beside=None, **settings):
        """Start a master for each version. Then stop those that ran, but for `beside`'s."""
        old = [server for server, version in self.servers.items() if version != beside]
        kept = {server: beside for server in self.servers if server not in old}
        self.servers = kept | {self._start_server(each, settings): each for each in versions}
        for server in old:
            server.signal(signal.SIGTERM)
            server.process.wait(60)
            self.deadlocks += server.log.lower().count("deadlock")

    def _start_server(self, version, settings):
        if version.tree == ROOT:
            constants = {**RUNNERS, **self.constants}
        else:
            constants = {RELEASED_CONSTANTS[name]: value for name, value in self.constants.items()}
        usual = {
            "url": self.database.url,
            "listen_uri": self.database.listen_uri,
            "stream_seconds": 3,
            # No outage here reaches it, so a resync can't excuse a hole.
            "replay_limit": 10_000,
        }
        env = host_environment(constants=constants, **{**usual, **settings})
        env |= {**version.where["env"], "TEST_LOG": str(self.channel_path)}
        app = f"tests.{'chaos.features' if version.features else 'support.host'}:from_environment()"
        config = version.tree / "gunicorn.conf.py"
        # A worker that is still booting misses its SIGTERM, and would hold up the run.
        server = Gunicorn(
            app, "--graceful-timeout=5", env=env, workers=2, cwd=version.tree, config=config
        )
        return self.stack.enter_context(server)

    def wait_until_live(self):
        def holds(server):
            with suppress(ConnectionError), closing(server.stream("probe")) as stream:
                return stream.next() and not stream.polls

        wait_until(lambda: all(map(holds, self.servers)), "a held stream", timeout=60)

    def write(self, *versions, beside=None):
        """As `serve`, for the writers. Beside others, half as many start."""
        old = [writer for writer, version in self.writers.items() if version != beside]
        count = self.load.writers // (2 if beside else 1)
        for writer in [self.start_writer(each) for each in versions * count]:
            writer.lines(1)
        for writer in old:
            writer.process.stdin.close()
        for writer in old:
            assert writer.wait() == 0, writer.err
            del self.writers[writer]

    def start_writer(self, version):
        job = {
            "url": self.database.url,
            "name": f"{self.seed}w{next(self._numbers)}",
            "users": self.load.users,
            "rate": self.load.rate / self.load.writers,
            "journal": str(self.journal.path),
            "features": version.features,
            "ordered": self.load.ordered or version.tree != ROOT,
        }
        command = [sys.executable, "-m", "tests.chaos.writer", json.dumps(job)]
        writer = Program(command, stdin=subprocess.PIPE, **version.where)
        self.writers[self.stack.enter_context(closing(writer))] = version
        return writer
