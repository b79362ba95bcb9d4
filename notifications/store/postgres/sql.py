"""SQL as PostgreSQL spells it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from sqlalchemy.engine import Engine

from ..place import Place
from ..sql import Query, Sql


class PostgresSql(Sql):
    now = "clock_timestamp()"

    @cached_property
    def regclass(self) -> str:
        return f"CAST({self._name} AS regclass)"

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

    def iso(self, column: str) -> str:
        return f"""to_char({column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"""

    def each(self, parameter: str, sql_type: str) -> str:
        return f"unnest(CAST({parameter} AS {sql_type}[])) AS value"

    def pack(self, values: Sequence[str] | Sequence[int]) -> object:
        return list(values)


def _identify(table: str) -> str:
    return f"pg_identify_object(CAST('pg_class' AS regclass), {table}, 0)"


def bind(statement: str, params: Mapping[str, Any]) -> tuple[str, tuple[Any, ...]]:
    """A statement with :name parameters, and their values, as the drivers take them."""
    text, names = _positional(statement)
    return text, tuple([params[name] for name in names])


@lru_cache(maxsize=256)
def _positional(statement: str) -> tuple[str, list[str]]:
    parameter = re.compile(r"(?<!\w):([a-z_]+)")
    return parameter.sub("%s", statement), parameter.findall(statement)
