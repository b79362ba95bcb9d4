"""What can be wrong with a MySQL or MariaDB database."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateColumn

from ...errors import ConfigurationError
from ..inspection import Fault, Inspector
from ..reader import Reader, Run, run_on
from .catalogue import Collations, collations, is_inexact
from .connections import Variables, error_number, read_variables, require_utf8mb4, variables_of

OLDEST = {"MariaDB": (10, 6), "MySQL": (8, 0, 17)}
LEAST_PACKET = 16 * 1024 * 1024
COMMAND_DENIED = 1142


def product_of(dialect: Any) -> str:
    return "MariaDB" if dialect.is_mariadb else "MySQL"


class MySQLInspector(Inspector):
    good_storage = "The tables are InnoDB and utf8mb4, and each commit is flushed."

    @property
    def _run(self) -> Run:
        return run_on(self._connection)  # in whatever character set, which is one of the checks

    @cached_property
    def _variables(self) -> Variables:
        return read_variables(
            self._run,
            *("innodb_flush_log_at_trx_commit", "max_allowed_packet", "wsrep_on"),
            *("transaction_isolation", "tx_isolation"),
        )

    def connection_faults(self) -> Iterator[Fault]:
        dialect = self._connection.dialect
        product = product_of(dialect)
        if (dialect.server_version_info or OLDEST[product]) < OLDEST[product]:
            oldest = ".".join(map(str, OLDEST[product]))
            yield Fault(f"This {product} is older than {oldest}.", "Upgrade it.")
        try:
            require_utf8mb4(variables_of({}, self._run))
        except ConfigurationError as error:
            yield Fault(error.problem, error.fix)
        if dialect.driver == "mysqldb":
            yield Fault(
                "mysqlclient stops a whole gevent worker, so prepare_worker refuses it.",
                "On gevent workers, install PyMySQL and begin the URL with mysql+pymysql://.",
                harmless=True,
            )
        if "READ-UNCOMMITTED" in self._variables.values():
            yield Fault(
                "At READ UNCOMMITTED, clients can get notifications that are then rolled back.",
                "Use READ COMMITTED or REPEATABLE READ.",
            )
        if "SERIALIZABLE" in self._variables.values():
            yield Fault(
                "At SERIALIZABLE a read takes locks, so two transactions that read an inbox and "
                "then change it can deadlock.",
                "Use READ COMMITTED or REPEATABLE READ.",
                harmless=True,
            )

    def id_faults(self) -> Iterator[Fault]:
        inbox = self._name(self._tables.notifications)
        if not self._columns(self._tables.notifications)["id"].get("autoincrement"):
            yield Fault(
                f"{inbox}.id has no AUTO_INCREMENT.",
                f"Run: ALTER TABLE {inbox} MODIFY id BIGINT NOT NULL AUTO_INCREMENT",
            )
        if self._variables.get("innodb_flush_log_at_trx_commit") != "1":
            yield Fault(
                "Commits are not flushed, so a crash may undo some that clients have seen.",
                "Set innodb_flush_log_at_trx_commit = 1.",
                harmless=True,
            )
        if self._variables.get("wsrep_on") == "ON":
            yield Fault(
                "Galera's locks hold on one node only, so writes to two can fail a commit.",
                "Send all writes to one node.",
                harmless=True,
            )

    def storage_faults(self) -> Iterator[Fault]:
        for table in self._tables.all:
            if self._columns(table):
                yield from self._engine_faults(table)
                yield from self._text_faults(table)
        if int(self._variables["max_allowed_packet"]) < LEAST_PACKET:
            yield Fault(
                "max_allowed_packet is under 16 MB, so a large notify_many() may fail its commit.",
                "Set max_allowed_packet = 16M, or more.",
                harmless=True,
            )

    def _engine_faults(self, table: sa.Table) -> Iterator[Fault]:
        options = self._schema.get_table_options(table.name, table.schema)
        engine = options.get(f"{self._connection.dialect.name}_engine", "InnoDB")
        if engine != "InnoDB":
            yield Fault(
                f"The table {table.fullname} is {engine}, and notifications need InnoDB's locks.",
                f"Run: ALTER TABLE {self._name(table)} ENGINE = InnoDB",
            )

    @cached_property
    def _collations(self) -> Collations:
        return collations(Reader(self._reader.sql, self._run))

    def _conversions(self, table: sa.Table) -> Iterator[str]:
        # All in one statement, as each rewrites the table.
        if columns := [each for each in table.columns if is_inexact(each, self._collations)]:
            yield self._redefinition(table, columns)

    def _text_faults(self, table: sa.Table) -> Iterator[Fault]:
        narrow = [
            column
            for column in table.columns
            if column in self._tables.own_columns
            and not (self._collations.get((table.name, column.name)) or "utf8mb4_").startswith(
                "utf8mb4_"
            )
        ]
        if narrow:
            yield Fault(
                f"{table.fullname}.{narrow[0].name} is not utf8mb4, so it lacks emoji.",
                f"Run: {self._redefinition(table, narrow)}, CHARACTER SET utf8mb4",
            )

    def _redefinition(self, table: sa.Table, columns: list[sa.Column[Any]]) -> str:
        dialect = self._connection.dialect
        changes = [f"MODIFY {CreateColumn(each).compile(dialect=dialect)}" for each in columns]
        return f"ALTER TABLE {self._name(table)} {', '.join(changes)}"

    def _privilege_faults(self, table: sa.Table) -> Iterator[Fault]:
        """Grants come from roles and patterns too, so the server is asked to plan each kind."""
        name = self._name(table)
        first, *others = map(self._quote, self._columns(table))
        columns = ", ".join([first, *others])
        try:
            for statement in (
                f"INSERT INTO {name} ({columns}) SELECT {columns} FROM {name} WHERE false",
                f"UPDATE {name} SET {first} = {first} WHERE false LIMIT 1",
                f"DELETE FROM {name} WHERE false LIMIT 1",
            ):
                self._run(f"EXPLAIN {statement}", ())
        except DBAPIError as error:
            if error_number(error) != COMMAND_DENIED:
                raise
            yield Fault(
                f"This account may not {statement.split()[0]} rows of {table.fullname}.",
                f"Grant it SELECT, INSERT, UPDATE and DELETE on {name}.",
            )
