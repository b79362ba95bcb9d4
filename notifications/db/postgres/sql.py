"""SQL as PostgreSQL spells it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from sqlalchemy.engine import Engine

from ..place import Place
from ..sql import Format, Query, Sql, fetch


class PostgresSql(Sql):
    now = "clock_timestamp()"
    subject = 'subject COLLATE "C"'

    @cached_property
    def regclass(self) -> str:
        return f"CAST({self._name} AS regclass)"

    @cached_property
    def sequence(self) -> str:
        """The name of the one that issues the notifications' ids."""
        return f"pg_get_serial_sequence({self._name}, 'id')"

    @cached_property
    def channel(self) -> str:
        # Channels span the database, so the name includes the schema that the table is found in.
        return f"'notifications_' || md5(({_identify(self.regclass)}).identity)"

    @property
    def _name(self) -> str:
        return "'{}'".format(self.table.replace("'", "''"))

    def locate(self, query: Query, engine: Engine) -> Place:
        [(database, schema, shared, open_to_all)] = query(
            # Copies of a database have its name and its oids, but not its server's start.
            "SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database(), "
            f"({_identify('found')}).schema, "
            # A view may filter by tenant, as a policy does.
            "relkind IN ('r', 'p') AND NOT row_security_active(found), "
            "has_schema_privilege(session_user, relnamespace, 'USAGE') "
            "AND has_table_privilege(session_user, found, 'UPDATE') "
            f"FROM to_regclass({self._name}) AS found LEFT JOIN pg_class ON pg_class.oid = found",
            {},
        )
        return Place(engine, database, schema, bool(shared), bool(open_to_all))

    def find_format(self, query: Query) -> Format:
        tables, columns = self.tables, list(self.tables.own_columns)
        allowed = " AND ".join(
            f"has_table_privilege(ours.oid, '{privilege}')"
            for privilege in ("SELECT", "INSERT", "UPDATE", "DELETE")
        )
        named = "SELECT count(*) FROM pg_class WHERE relname ="
        rows = query(
            "SELECT (SELECT count(*) FROM "
            "unnest(CAST(:tables AS text[]), CAST(:columns AS text[])) AS wanted(owner, part) "
            "JOIN pg_class AS ours ON ours.oid = to_regclass(owner) "
            "JOIN pg_attribute ON attrelid = ours.oid AND attname = CAST(part AS name) "
            # The tables must all be this tenant's own, and as well hidden from the others.
            "WHERE ours.relnamespace = main.relnamespace "
            f"AND ({_is_filtered('ours')} OR NOT {_is_filtered('main')} "
            "OR ours.relname = ANY(CAST(:impersonal AS name[]))) "
            f"AND (ours.relname = :wakeups OR {allowed})), "
            # How many tenants there are, and how many have the newest column.
            f"({named} :wakeups), ({named} :devices AND EXISTS ("
            "SELECT FROM pg_attribute WHERE attrelid = pg_class.oid AND attname = 'refusals')) "
            f"FROM pg_class AS main WHERE oid = to_regclass({self._name})",
            {
                "tables": self.pack([self.names[column.table] for column in columns]),
                "columns": self.pack([column.name for column in columns]),
                "impersonal": self.pack([table.name for table in tables.impersonal]),
                "wakeups": tables.wakeups.name,
                "devices": tables.devices.name,
            },
        )
        [(usable, tenants, migrated)] = rows or [(0, 0, 0)]
        return Format(usable == len(columns), is_lasting=migrated >= tenants)

    def is_user(self, value: str) -> str:
        # With a plain "=" the planner may order by the primary key and filter, which reads most
        # of the table for a user whose many notifications are old.
        return f"user_id = ANY(ARRAY[CAST({value} AS text)])"

    def limit(self, rows: int | str) -> str:
        # The planner expects the typical user, who is under the limit, and may then fetch and
        # sort all of a heavy user's rows. Given a limit that it can't see, it walks the index.
        return f"LIMIT (SELECT {rows})"

    def is_among(self, column: str, parameter: str, sql_type: str) -> str:
        # As a join, the planner may walk the whole list for each row that the other tests leave.
        return f"{column} = ANY(CAST({parameter} AS {sql_type}[]))"

    def is_in(self, column: str, query: str) -> str:
        return f"{column} = ANY(ARRAY({query}))"

    def iso(self, column: str) -> str:
        return f"""to_char({column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"""

    def each(self, parameter: str, sql_type: str) -> str:
        return f"unnest(CAST({parameter} AS {sql_type}[])) AS value"

    def pack(self, values: Sequence[str] | Sequence[int]) -> object:
        # An array's own text. psycopg2 makes a list an expression, which takes longer to parse.
        text = "\0".join(map(str, values)).replace("\\", "\\\\").replace('"', '\\"')
        return '{"' + text.replace("\0", '","') + '"}' if values else "{}"

    def records(self, parameter: str, **sql_types: str) -> str:
        columns = ", ".join(f"{name} {sql_type}" for name, sql_type in sql_types.items())
        return f"json_to_recordset(CAST({parameter} AS json)) AS records({columns})"

    def pack_time(self, time: datetime) -> object:
        return time


def _is_filtered(table: str) -> str:
    return f"({table}.relrowsecurity OR {table}.relkind = 'v')"


def _identify(table: str) -> str:
    return f"pg_identify_object(CAST('pg_class' AS regclass), {table}, 0)"


def queries_on(driver: Any) -> Query:
    """For a driver's own connection."""
    return lambda statement, params: fetch(driver.cursor(), *bind(statement, params))


def bind(statement: str, params: Mapping[str, Any]) -> tuple[str, tuple[Any, ...]]:
    """A statement with :name parameters, and their values, as the drivers take them."""
    text, names = _positional(statement)
    return text, tuple([params[name] for name in names])


@lru_cache(maxsize=256)
def _positional(statement: str) -> tuple[str, list[str]]:
    parameter = re.compile(r"(?<!\w):([a-z_]+)")
    return parameter.sub("%s", statement), parameter.findall(statement)
