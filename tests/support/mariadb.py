"""Throw-away MariaDB and MySQL servers, and databases."""

import getpass
import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from .postgres import sql, with_url
from .programs import Program
from .system import free_port, program, unprivileged, unprivileged_folder

QUICK = ("loose-debug-no-sync", "innodb-file-per-table=0", "innodb-stats-persistent=0")


def new_server(settings=QUICK):
    return (MySQL if "TEST_MYSQLD" in os.environ else MariaDB)(settings)


@contextmanager
def scratch_database(server_url, driver="pymysql"):
    """It is latin1, and its collation ignores case and trailing spaces."""
    admin = with_url(server_url, drivername="mysql+pymysql")
    if driver != "pymysql":
        server_url = sa.engine.make_url(server_url).difference_update_query(["ssl_disabled"])
    name = f"test_{secrets.token_hex(6)}"
    sql(admin, f"CREATE DATABASE {name} CHARACTER SET latin1")
    try:
        yield with_url(server_url, drivername=f"mysql+{driver}", database=name)
    finally:
        end_connections(admin, name)
        sql(admin, f"DROP DATABASE {name}")


def end_connections(url, database):
    others = "information_schema.processlist WHERE db = :name AND id <> connection_id()"
    for (id,) in sql(url, f"SELECT id FROM {others}", name=database):
        with suppress(sa.exc.DBAPIError):  # it has just gone
            sql(url, f"KILL {id}")


class MariaDB:
    """A server from the machine's binaries. Its zone is far from UTC on purpose."""

    def __init__(self, settings):
        self.settings = ["default-time-zone=+05:45", "innodb-log-file-size=32M", *settings]
        self.port = free_port()
        # Or PyMySQL loads all the system's certificates for each connection, which is slow.
        query = "charset=utf8mb4&ssl_disabled=1"
        self.url = f"mysql+pymysql://root@127.0.0.1:{self.port}/site?{query}"

    def __enter__(self):
        (install, *options), self._program = self._programs()
        self.folder = unprivileged_folder()
        done = subprocess.run(
            [install, *self._options(), *options],
            capture_output=True,
            text=True,
            cwd=self.folder,
            **self._owner(),
        )
        assert done.returncode == 0, done.stdout + done.stderr
        self.start()
        sql(with_url(self.url, database="mysql"), "CREATE DATABASE site")
        return self

    def __exit__(self, *error):
        self.crash()
        shutil.rmtree(self.folder)

    def _programs(self):
        """The command that makes a data folder, and the server."""
        options = ["--auth-root-authentication-method=normal", "--skip-test-db", "--debug-no-sync"]
        return [program("mariadb-install-db"), *options], program("mariadbd")

    def _owner(self):
        return unprivileged()

    def _options(self):
        own = [f"datadir={self.folder}/data", f"tmpdir={self.folder}", *self.settings]
        return ["--no-defaults", *(f"--{setting}" for setting in own)]

    def start(self):
        where = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder}/s"]
        command = [self._program, *self._options(), *where, "--max-connections=500"]
        self._server = Program(command, cwd=self.folder, **self._owner())
        self._server.wait_for("ready for connections")

    def crash(self):
        """Kill it, so that the next start has to recover."""
        self._server.close()

    @property
    def pid(self):
        return self._server.process.pid


class MySQL(MariaDB):
    """The server that TEST_MYSQLD names. Debian has none."""

    def __init__(self, settings):
        super().__init__(["mysqlx=0", "skip-log-bin", f"user={getpass.getuser()}", *settings])

    def _owner(self):
        return {}  # another user may not be able to reach the program

    def _programs(self):
        server = os.environ["TEST_MYSQLD"]
        return [server, "--initialize-insecure"], server
