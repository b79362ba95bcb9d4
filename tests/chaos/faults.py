"""The deployment under test, and what can go wrong with it."""

import os
import signal
from contextlib import closing

from ..support.forwarder import Forwarder
from ..support.host import Host, host_environment
from ..support.mariadb import end_connections, new_server
from ..support.postgres import Postgres, pgbouncer, sql, with_url
from ..support.servers import Gunicorn
from ..support.system import wait_until

# Only these reach the writers' own connections, so only they excuse a failed commit.
DATABASE_FAULTS = {"terminate", "restart"}


class Deployment:
    faults = ("kill", "reload", "switch", "terminate", "restart")

    def __init__(self, stack, chance, constants, cluster):
        self.stack, self.chance, self.constants = stack, chance, constants
        self.cluster = stack.enter_context(cluster)
        self.url = self.cluster.url
        with closing(Host(self.url)) as host:
            host.create_tables()
        self.server = self._start(self.url, self.listen_uri)

    def _start(self, url, listen_uri):
        # A replay limit that no outage here reaches, so that a resync can't excuse a hole.
        settings = {"listen_uri": listen_uri, "stream_seconds": 1, "replay_limit": 10_000}
        env = host_environment(url, constants=self.constants, **settings)
        app = "tests.support.host:from_environment()"
        return self.stack.enter_context(Gunicorn(app, env=env, workers=2))

    def _switch_to(self, url, listen_uri):
        old, self.server = self.server, self._start(url, listen_uri)
        old.signal(signal.SIGTERM)
        old.process.wait(60)

    def wait_until_live(self):
        def held():
            with closing(self.server.stream("probe")) as stream:
                return stream.next() and not stream.polls

        wait_until(held, "a held stream", timeout=60)

    def kill(self):
        os.kill(self.chance.choice(wait_until(self.server.worker_pids)), signal.SIGKILL)

    def reload(self):
        old = set(self.server.worker_pids())
        self.server.signal(signal.SIGHUP)
        wait_until(lambda: not old & set(self.server.worker_pids()), timeout=60)

    def switch(self):
        self._switch_to(self.url, self.listen_uri)

    def restart(self):
        self.cluster.crash()
        self.cluster.start()


class OnMariaDB(Deployment):
    listen_uri = None

    def __init__(self, *args):
        super().__init__(*args, new_server(settings=()))

    def terminate(self):
        end_connections(self.url, "site")


class OnPostgres(Deployment):
    faults = (*Deployment.faults, "half_open", "pgbouncer")

    def __init__(self, stack, *args):
        cluster = Postgres(settings=())
        self.proxy = stack.enter_context(Forwarder(cluster.port))
        self.listen_uri = with_url(cluster.url, port=self.proxy.port)
        super().__init__(stack, *args, cluster)

    def terminate(self):
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        sql(self.url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")

    def half_open(self):
        before = self.server.log.count("no answer")
        self.proxy.freeze()
        wait_until(lambda: self.server.log.count("no answer") > before, timeout=60)

    def pgbouncer(self):
        with pgbouncer(self.url) as url:
            self._switch_to(url, None)
            wait_until(lambda: "LISTEN hears nothing" in self.server.log)
            self.switch()


DEPLOYMENTS = {"postgres": OnPostgres, "mariadb": OnMariaDB}
