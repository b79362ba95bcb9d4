"""The databases, with their default, durable settings, and the faults that each adds."""

from ..support.forwarder import Forwarder
from ..support.mariadb import end_connections, new_server
from ..support.postgres import Postgres, sql, with_url


class OnPostgres:
    faults = ("terminate", "restart", "half_open", "pgbouncer")

    def __init__(self, stack, folder):
        self.cluster = stack.enter_context(Postgres(settings=()))
        self.url = self.cluster.url
        self.proxy = stack.enter_context(Forwarder(self.cluster.port))
        self.listen_uri = with_url(self.url, port=self.proxy.port)

    def end_connections(self):
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        sql(self.url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")


class OnMariaDB:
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


DATABASES = {"postgres": OnPostgres, "mariadb": OnMariaDB, "sqlite": OnSQLite}
