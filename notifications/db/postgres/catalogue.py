"""Asks PostgreSQL's catalogue where our tables are, and whether they are up to date."""

from __future__ import annotations

import sqlalchemy as sa

from ..backend import Location
from ..reader import Reader
from ..statements import Statement
from .sql import PostgresSql, array_text


def locate(reader: Reader, sql: PostgresSql) -> Location:
    inbox = sql.tables.notifications
    [(database, schema, is_filtered, copies)] = reader.query(
        _location, inbox=sql.name_of(inbox, sql.named), name=inbox.name
    )
    return Location(database, schema, schema is not None, bool(copies), bool(is_filtered))


def _location(sql: PostgresSql) -> Statement:
    return sa.text(
        # Copies of a database have its name and its oids, but not its server's start.
        "SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database(), "
        "nspname, relkind NOT IN ('r', 'p') OR row_security_active(found), "
        "(SELECT count(*) FROM pg_class AS copy WHERE copy.relname = CAST(:name AS name) "
        "AND copy.oid IS DISTINCT FROM found) "
        "FROM to_regclass(:inbox) AS found LEFT JOIN pg_class ON pg_class.oid = found "
        "LEFT JOIN pg_namespace ON pg_namespace.oid = relnamespace"
    )


def has_format(reader: Reader, sql: PostgresSql) -> bool:
    tables, columns = sql.tables, list(sql.tables.own_columns)
    usable = reader.query(
        _usable_columns,
        inbox=sql.inbox_name,
        tables=array_text([sql.name_of(column.table, sql.schema) for column in columns]),
        columns=array_text([column.name for column in columns]),
        impersonal=array_text([table.name for table in tables.impersonal]),
        wakeups=tables.wakeups.name,
    )
    return [count for (count,) in usable] == [len(columns)]


def _usable_columns(sql: PostgresSql) -> Statement:
    allowed = " AND ".join(
        f"has_table_privilege(ours.oid, '{privilege}')"
        for privilege in ("SELECT", "INSERT", "UPDATE", "DELETE")
    )
    return sa.text(
        "SELECT (SELECT count(*) FROM "
        "unnest(CAST(:tables AS text[]), CAST(:columns AS text[])) AS wanted(owner, part) "
        "JOIN pg_class AS ours ON ours.oid = to_regclass(owner) "
        "JOIN pg_attribute ON attrelid = ours.oid AND attname = CAST(part AS name) "
        # The tables must all be this tenant's own, and as well hidden from the others.
        "WHERE ours.relnamespace = main.relnamespace "
        "AND (ours.relrowsecurity OR ours.relkind = 'v' "
        "OR NOT (main.relrowsecurity OR main.relkind = 'v') "
        "OR ours.relname = ANY(CAST(:impersonal AS name[]))) "
        f"AND (ours.relname = :wakeups OR {allowed})) "
        "FROM pg_class AS main WHERE oid = to_regclass(:inbox)"
    )
