"""Compares a live database with what the package relies on, and changes nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from .tables import Tables

_MIGRATE = "Run 'flask db migrate' and 'flask db upgrade', or db.create_all()."


@dataclass(frozen=True)
class Fault:
    what: str
    fix: str


def table_faults(connection: Connection, tables: Tables) -> Iterator[Fault]:
    inspector = sa.inspect(connection)
    for table in (tables.notifications, tables.doorbell):
        if not inspector.has_table(table.name, table.schema):
            yield Fault(f"The table {table.fullname} does not exist.", _MIGRATE)
            continue
        found = {c["name"]: c for c in inspector.get_columns(table.name, table.schema)}
        if missing := [column.name for column in table.columns if column.name not in found]:
            yield Fault(
                f"The table {table.fullname} has no column {', '.join(missing)}.",
                "If that table is the application's own, give ours other names with "
                "Notifications(..., table_prefix='app_'). Otherwise add what is missing.",
            )
            continue
        for name, column in found.items():
            filled = column["default"] or "identity" in column or "computed" in column
            if name not in table.columns and not column["nullable"] and not filled:
                yield Fault(
                    f"{table.fullname}.{name} is required, and notifications don't fill it.",
                    "Drop the column, give it a default, or allow NULL.",
                )


def index_faults(connection: Connection, tables: Tables) -> Iterator[Fault]:
    table = tables.notifications
    found = {i["name"]: i for i in sa.inspect(connection).get_indexes(table.name, table.schema)}
    invalid: set[str] = set()
    if connection.dialect.name == "postgresql":
        # What a failed CREATE INDEX CONCURRENTLY leaves behind. No query uses it.
        query = sa.text(
            "SELECT relname FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid "
            "WHERE indrelid = CAST(:table AS regclass) AND NOT indisvalid"
        )
        invalid.update(connection.scalars(query, {"table": _quoted(connection, table)}))
    for index in sorted(table.indexes, key=lambda index: str(index.name)):
        create = sa.schema.CreateIndex(index).compile(connection)
        actual = found.get(index.name)
        if actual is None:
            yield Fault(f"The index {index.name} does not exist.", f"Run: {create}")
        elif index.name in invalid:
            yield Fault(
                f"The index {index.name} is marked invalid.",
                f"Run: REINDEX INDEX CONCURRENTLY {index.name}",
            )
        elif (actual["column_names"], bool(actual["unique"])) != (
            index.columns.keys(),
            index.unique,
        ):
            yield Fault(
                f"The index {index.name} is not the one that notifications need.",
                f"Drop it, and run: {create}",
            )


def id_faults(connection: Connection, tables: Tables) -> Iterator[Fault]:
    """A client's cursor is an id, so each new id has to be above all that were ever issued."""
    if connection.dialect.name == "postgresql":
        yield from _sequence_faults(connection, _quoted(connection, tables.notifications))
        return
    query = sa.text("SELECT sql FROM sqlite_master WHERE name = :name COLLATE NOCASE")
    for table in (tables.notifications, tables.doorbell):
        definition = connection.scalar(query, {"name": table.name}) or ""
        if not re.search(r"\bAUTOINCREMENT\b", definition, re.IGNORECASE):
            yield Fault(
                f"The table {table.name} has no AUTOINCREMENT, so a deleted id is issued again.",
                f"Rebuild it in a migration: with op.batch_alter_table('{table.name}', "
                "recreate='always', table_kwargs={'sqlite_autoincrement': True}): pass",
            )


def _sequence_faults(connection: Connection, table: str) -> Iterator[Fault]:
    sequence = connection.execute(
        sa.text(
            "SELECT CAST(CAST(seqrelid AS regclass) AS text), seqcache, seqcycle, seqincrement, "
            "has_sequence_privilege(seqrelid, 'SELECT') FROM pg_sequence "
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
    name, cache, cycles, step, readable = sequence
    for wrong, effect, setting in (
        (cache > 1, f"caches {cache} ids, so connections issue them out of order", "CACHE 1"),
        (cycles, "cycles, so it can issue an id again", "NO CYCLE"),
        (step < 0, "counts down", "INCREMENT 1"),
    ):
        if wrong:
            yield Fault(f"The sequence {name} {effect}.", f"Run: ALTER SEQUENCE {name} {setting}")
    # The table first, so that an insert between the two reads can't look like a fault.
    newest = connection.scalar(sa.text(f"SELECT coalesce(max(id), 0) FROM {table}"))
    if readable:
        query = f"SELECT last_value + CAST(is_called AS int) FROM {name}"
        upcoming = connection.scalar(sa.text(query))
    else:  # a role with only USAGE has to take an id to see one
        upcoming = connection.scalar(sa.text("SELECT nextval(:name)"), {"name": name})
    if upcoming <= newest:
        yield Fault(
            f"The sequence {name} is at {upcoming}, behind the table's newest id, {newest}.",
            f"Run: SELECT setval('{name}', (SELECT max(id) FROM {table}) + 1000000)",
        )


def privilege_faults(connection: Connection, tables: Tables) -> Iterator[Fault]:
    """PostgreSQL only."""
    table = _quoted(connection, tables.notifications)
    role = connection.scalar(sa.text("SELECT quote_ident(current_user)"))
    query = sa.text(
        "SELECT string_agg(name, ', ') FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) "
        "AS name WHERE NOT has_table_privilege(CAST(:table AS text), name)"
    )
    lacking = {table: connection.scalar(query, {"table": table})}
    # An identity column draws its ids whatever the role may do with the sequence.
    query = sa.text(
        "SELECT name FROM pg_attribute, pg_get_serial_sequence(:table, 'id') AS name "
        "WHERE attrelid = CAST(:same AS regclass) AND attname = 'id' AND attidentity = '' "
        "AND NOT has_sequence_privilege(name, 'USAGE, UPDATE')"
    )
    if sequence := connection.scalar(query, {"table": table, "same": table}):
        lacking[f"SEQUENCE {sequence}"] = "USAGE"
    for target, privileges in lacking.items():
        if privileges:
            yield Fault(
                f"The role {role} lacks {privileges} on {target}.",
                f"Run: GRANT {privileges} ON {target} TO {role}",
            )


def encoding_faults(connection: Connection) -> Iterator[Fault]:
    """PostgreSQL only. Text that the encoding can't hold would fail the host's commit."""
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


def journal_mode(connection: Connection) -> str:
    """SQLite only."""
    return str(connection.exec_driver_sql("PRAGMA journal_mode").scalar())


def _quoted(connection: Connection, table: sa.Table) -> str:
    return connection.dialect.identifier_preparer.format_table(table)
