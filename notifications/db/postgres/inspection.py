"""What can be wrong with a PostgreSQL database."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Iterator
from typing import Any, cast

import sqlalchemy as sa
from sqlalchemy.engine import Connection, Dialect

from ...schema import Tables
from ..backend import Backend
from ..inspection import Fault, Inspector
from ..reader import Reader
from ..sql import Sql
from .catalogue import has_format
from .connections import retire
from .sql import PostgresSql

OLDEST_SERVER = (13,)
OLDEST_PSYCOPG = (3, 1, 14)


def old_driver(dialect: Dialect) -> Fault | None:
    if dialect.driver != "psycopg":
        return None
    version = sys.modules["psycopg"].__version__
    if tuple(map(int, re.findall(r"\d+", version))) >= OLDEST_PSYCOPG:
        return None
    return Fault(
        f"psycopg {version} stops a whole gevent worker while it waits for a query.",
        "Install psycopg 3.1.14 or later.",
    )


class PostgresInspector(Inspector):
    good_storage = "The encoding is UTF-8."

    def __init__(self, connection: Connection, reader: Reader, tables: Tables) -> None:
        super().__init__(connection, reader, tables)
        for index in (index for table in self._tables.all for index in table.indexes):
            index.dialect_options["postgresql"]["concurrently"] = True  # so that writers go on

    @classmethod
    def change_schema(cls, backend: Backend, sql: Sql, statement: str) -> None:
        if " CONCURRENTLY " not in statement:
            return super().change_schema(backend, sql, statement)
        inbox = cast(PostgresSql, sql).inbox_name
        with backend.engine.connect() as connection:
            run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
            building = (
                "SELECT FROM pg_stat_progress_create_index WHERE datname = current_database()"
            )
            if run(f"{building} AND relid = to_regclass(%s)", (inbox,)).all():
                # The server goes on with the index of a run that was killed.
                return time.sleep(1)
            # It holds up no writer, so it may take as long as it needs.
            limits = [
                name
                for name in ("statement_timeout", "lock_timeout")
                if run(f"SHOW {name}").scalar() != "0"
            ]
            try:
                for name in limits:
                    run(f"SET {name} = 0")
                run(statement)
            finally:
                if limits and not connection.invalidated:
                    retire(connection.connection)
                    connection.invalidate()

    def connection_faults(self) -> Iterator[Fault]:
        connection = self._connection
        if (connection.dialect.server_version_info or OLDEST_SERVER) < OLDEST_SERVER:
            yield Fault("This PostgreSQL is older than 13.", "Upgrade it.")
        if old := old_driver(connection.dialect):
            yield old
        driver: Any = connection.connection.driver_connection
        # A pooler gives its clients process ids of its own making.
        backend = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        prepares = getattr(driver, "prepare_threshold", None) is not None
        if prepares and backend != driver.info.backend_pid:
            yield Fault(
                "psycopg prepares repeated statements, and this connection goes through a pooler. "
                "PgBouncer in transaction mode then fails queries, unless it is 1.21 or later and "
                "has max_prepared_statements.",
                "Add {'connect_args': {'prepare_threshold': None}} to SQLALCHEMY_ENGINE_OPTIONS.",
                harmless=True,
            )

    def id_faults(self) -> Iterator[Fault]:
        connection, table = self._connection, self._name(self._tables.notifications)
        sequence = connection.execute(
            sa.text(
                "SELECT CAST(CAST(seqrelid AS regclass) AS text), seqcache, seqcycle, "
                "seqincrement, has_sequence_privilege(seqrelid, 'UPDATE'), current_user "
                "FROM pg_sequence "
                "WHERE seqrelid = CAST(pg_get_serial_sequence(:table, 'id') AS regclass)"
            ),
            {"table": table},
        ).first()
        if sequence is None:
            yield Fault(
                f"{table}.id owns no sequence.",
                f"Run: ALTER SEQUENCE its_sequence OWNED BY {table}.id",
            )
            return
        name, cache, cycles, step, is_ours_to_raise, role = sequence
        for wrong, effect, setting in (
            (cache > 1, f"caches {cache} ids, so they are issued out of order", "CACHE 1"),
            (cycles, "cycles, so it can issue an id again", "NO CYCLE"),
            (step < 0, "counts down", "INCREMENT 1"),
        ):
            if wrong:
                yield Fault(
                    f"The sequence {name} {effect}.", f"Run: ALTER SEQUENCE {name} {setting}"
                )
        if is_ours_to_raise:
            return
        grant = f"GRANT UPDATE ON SEQUENCE {name} TO {self._quote(role)}"
        yield Fault(
            f"The role {role} may not advance {name}, so a restored backup would issue ids again.",
            f"Run: {grant}",
        )

    def storage_faults(self) -> Iterator[Fault]:
        """Text that the encoding can't hold would fail the host's commit."""
        connection = self._connection
        server, client = (
            connection.exec_driver_sql(f"SHOW {side}_encoding").scalar()
            for side in ("server", "client")
        )
        if server != "UTF8":
            yield Fault(
                f"The database's encoding is {server}, which can't hold all text.",
                "Dump it, and restore it into a database made with ENCODING 'UTF8'.",
            )
        elif client != "UTF8":
            yield Fault(
                f"The connection's encoding is {client}, which can't carry all text.",
                "Add ?client_encoding=utf8 to SQLALCHEMY_DATABASE_URI.",
            )

    def _privilege_faults(self, ours: sa.Table) -> Iterator[Fault]:
        if ours is self._tables.wakeups:  # which stays empty here
            return
        connection, table = self._connection, self._name(ours)
        role = connection.scalar(sa.text("SELECT quote_ident(current_user)"))
        query = sa.text(
            "SELECT string_agg(name, ', ') "
            "FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS name "
            "WHERE NOT has_table_privilege(CAST(:table AS text), name)"
        )
        lacking = {table: connection.scalar(query, {"table": table})}
        # An identity column draws its ids whatever the role may do with the sequence.
        query = sa.text(
            "SELECT name FROM pg_attribute, pg_get_serial_sequence(:table, 'id') AS name "
            "WHERE attrelid = CAST(:same AS regclass) AND attname = 'id' AND attidentity = '' "
            "AND NOT has_sequence_privilege(name, 'USAGE, UPDATE')"
        )
        names = {"table": table, "same": table}
        if "id" in ours.columns and (sequence := connection.scalar(query, names)):
            lacking[f"SEQUENCE {sequence}"] = "USAGE"
        for target, privileges in lacking.items():
            if privileges:
                yield Fault(
                    f"The role {role} lacks {privileges} on {target}.",
                    f"Run: GRANT {privileges} ON {target} TO {role}",
                )

    def _placement_faults(self) -> Iterator[Fault]:
        if not has_format(self._reader, cast(PostgresSql, self._reader.sql)):
            yield Fault(
                f"The other tables are not all in the schema of {self._tables.notifications}, or "
                "lack the row-level security that it has.",
                "Run 'flask notifications upgrade' for this tenant, or give them the same policy.",
            )

    def _is_unusable(self, index: sa.Index) -> bool:
        # What a failed CREATE INDEX CONCURRENTLY leaves behind.
        assert index.table is not None
        query = sa.text(
            "SELECT NOT indisvalid FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid "
            "WHERE indrelid = CAST(:table AS regclass) AND relname = :index"
        )
        names = {"table": self._name(index.table), "index": str(index.name)}
        return bool(self._connection.scalar(query, names))
