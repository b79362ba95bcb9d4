"""Throw-away PostgreSQL servers and databases, and PgBouncer."""

import secrets
import shutil
import subprocess
from contextlib import contextmanager

import sqlalchemy as sa

from .programs import Program
from .system import free_port, program, unprivileged, unprivileged_folder


def sql(url, statement, **params):
    """Run one statement on a connection of its own, and return its rows."""
    # So that MySQL reads "key" as the others do.
    ansi = {"sql_mode": "ANSI_QUOTES,STRICT_ALL_TABLES"} if is_mysql(url) else {}
    engine = sa.create_engine(
        url, poolclass=sa.pool.NullPool, isolation_level="AUTOCOMMIT", connect_args=ansi
    )
    with engine.connect() as connection:
        result = connection.execute(sa.text(statement), params)
        return result.all() if result.returns_rows else None


def is_mysql(url):
    return str(url).startswith(("mysql", "mariadb"))


def with_url(url, **parts):
    return sa.engine.make_url(url).set(**parts).render_as_string(hide_password=False)


@contextmanager
def scratch_database(server_url, driver="psycopg2"):
    admin = with_url(server_url, drivername="postgresql+psycopg2")
    name = f"test_{secrets.token_hex(6)}"
    sql(admin, f"CREATE DATABASE {name}")
    try:
        yield with_url(server_url, drivername=f"postgresql+{driver}", database=name)
    finally:
        sql(admin, f"DROP DATABASE {name} WITH (FORCE)")


class Postgres:
    """A cluster from the machine's binaries. Its zone is far from UTC on purpose."""

    def __init__(self, settings=("fsync=off", "timezone=Asia/Kathmandu")):
        self.settings = settings
        self.port = free_port()
        self.url = f"postgresql+psycopg2://postgres@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        initdb = program("initdb")
        self.folder = unprivileged_folder()
        options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        self._run(initdb, "-D", "data", *options)
        self.start()
        return self

    def __exit__(self, *error):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories="]
        options = " ".join(f"-c {setting}" for setting in [*settings, *self.settings])
        self._run(program("pg_ctl"), "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def crash(self):
        """Stop with no checkpoint and no goodbye, so that the next start has to recover."""
        if (self.folder / "data/postmaster.pid").exists():
            self._run(program("pg_ctl"), "stop", "-w", "-D", "data", "-m", "immediate")

    @property
    def pid(self):
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    def _run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, **unprivileged()
        )
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def pgbouncer(url):
    """Yield a URL that reaches the same database through PgBouncer in transaction mode."""
    binary, target, port = program("pgbouncer"), sa.engine.make_url(url), free_port()
    folder = unprivileged_folder()
    password = f"password={target.password}" if target.password else ""
    (folder / "pgbouncer.ini").write_text(
        "[databases]\n"
        f"* = host={target.host} port={target.port or 5432} user={target.username} {password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nlogfile = log\n"
    )
    try:
        with Program([binary, "-q", "pgbouncer.ini"], cwd=folder, **unprivileged()) as server:
            server.wait_for_port(port)
            yield with_url(url, host="127.0.0.1", port=port)
    finally:
        shutil.rmtree(folder)
