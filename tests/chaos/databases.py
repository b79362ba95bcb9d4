"""The databases, with their default, durable settings, and the faults that each adds."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial

from ..support.forwarder import Forwarder
from ..support.mariadb import end_connections, new_server
from ..support.postgres import Postgres, sql, with_url


class OnAServer:
    """Its backup is a copy of its files, as a snapshot of the disk would be."""

    def back_up(self):
        self.cluster.crash()
        subprocess.run(["cp", "-a", "data", "backup"], cwd=self.cluster.folder, check=True)
        self.cluster.start()

    def restore(self):
        self.cluster.crash()
        shutil.rmtree(self.cluster.folder / "data")
        (self.cluster.folder / "backup").rename(self.cluster.folder / "data")
        self.cluster.start()


class OnPostgres(OnAServer):
    faults = ("terminate", "restart", "half_open", "pgbouncer")

    def __init__(self, stack, folder):
        self.cluster = stack.enter_context(Postgres(settings=()))
        self.url = self.cluster.url
        self.proxy = stack.enter_context(Forwarder(self.cluster.port))
        self.listen_uri = with_url(self.url, port=self.proxy.port)

    def end_connections(self):
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        sql(self.url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")


class OnMariaDB(OnAServer):
    faults = ("terminate", "restart")
    listen_uri = None

    def __init__(self, stack, folder):
        self.cluster = stack.enter_context(new_server(settings=()))
        self.url = self.cluster.url

    def end_connections(self):
        end_connections(self.url, "site")


class OnSQLite:
    faults = ("long_write",)
    listen_uri = None

    def __init__(self, stack, folder):
        self.path = folder / "site.db"
        self.url = f"sqlite:///{self.path}"
        sql(self.url, "PRAGMA journal_mode = WAL")

    def back_up(self):
        """It waits for a commit that is under way, which the audit expects to find in it."""
        with closing(sqlite3.connect(self.path, timeout=60)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            _copy(self.path, self.path.with_name("backup.db"))

    def restore(self):
        _copy(self.path.with_name("backup.db"), self.path)


def _copy(source, target):
    connect = partial(sqlite3.connect, timeout=60)
    with closing(connect(source)) as old, closing(connect(target)) as new:
        old.backup(new, sleep=0.01)


DATABASES = {"postgres": OnPostgres, "mariadb": OnMariaDB, "sqlite": OnSQLite}
