"""Asks MySQL's catalogue where our tables are, and whether they are up to date."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Engine

from ...schema.column_types import EXACT_COLLATIONS, is_exact
from ..backend import Location
from ..reader import Reader

# Of each column that exists, by table and name. It is None for what is not text.
Collations = Mapping[tuple[str, str], str | None]


def locate(reader: Reader, engine: Engine) -> Location:
    # The end of a UUID is the machine's hardware address.
    [(server, database)] = reader.run(
        "SELECT concat_ws(' ', @@hostname, @@port, right(uuid(), 12)), coalesce(%s, database())",
        (reader.sql.named,),
    )
    kinds = dict(
        reader.run(
            "SELECT table_schema, table_type FROM information_schema.tables WHERE table_name = %s",
            (reader.sql.tables.notifications.name,),
        )
    )
    kind = kinds.pop(database, None)
    return Location(server, database, kind is not None, bool(kinds), is_filtered=kind == "VIEW")


def has_format(reader: Reader) -> bool:
    found = collations(reader)
    return all(
        (column.table.name, column.name) in found and not is_inexact(column, found)
        for column in reader.sql.tables.own_columns
    )


def collations(reader: Reader) -> Collations:
    rows = reader.run(
        "SELECT table_name, column_name, collation_name FROM information_schema.columns "
        "WHERE table_schema = coalesce(%s, database()) AND table_name IN %s",
        (reader.sql.schema, tuple(table.name for table in reader.sql.tables.all)),
    )
    return {(table, column): collation for table, column, collation in rows}


def is_inexact(column: sa.Column[Any], found: Collations) -> bool:
    """Whether a column that we compare exists as bytes, or in a collation that merges values."""
    key = column.table.name, column.name
    return is_exact(column) and key in found and found[key] not in EXACT_COLLATIONS
