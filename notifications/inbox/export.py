"""``export``: all that is stored about a user, as JSON can hold it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from ..db.database import Database
from ..db.reader import Reader
from ..db.sql import Sql
from ..db.statements import Statement
from ..item import GIVEN_FIELDS
from .edit import actor_ids
from .selection import Selection, Shape, where

Record = dict[str, Any]
Export = dict[str, list[Record]]

# The columns that say what a call was. Of one that went to someone else, nothing more is given:
# even its time may be that of its recipient's snooze.
CONTENT = (*(field.name for field in GIVEN_FIELDS), "actors", "unrendered")
ITEM = ("id", *CONTENT, "key", "created_at", "read_at", "group_id", "count", "acted")
_SWITCHES = {"enabled", "is_paused", "is_removed"}  # which are numbers on SQLite and MySQL


def export(database: Database, user_id: str, prefix: str) -> Export:
    with database.reading() as reader:
        found = {"notifications": records(reader, "notifications", ITEM, Selection(user_id))}
        for feature in database.features:
            found |= feature.export(reader, user_id)
        found["caused"] = []
        for actor_id in actor_ids(user_id, prefix):
            chosen = Selection(None, actor_id=actor_id, prefix=prefix)
            found["caused"] += records(reader, "notifications", CONTENT, chosen)
            for feature in database.features:
                found["caused"] += feature.export_caused(reader, chosen)
    return found


def records(reader: Reader, role: str, names: Sequence[str], chosen: Selection) -> list[Record]:
    """Read these columns of the table that has this role, in the order of its primary key."""
    rows = reader.query(_rows, role, tuple(names), chosen.shape, **vars(chosen))
    # Not by ORDER BY, for which the planner might walk every user's rows.
    in_order = sorted(rows, key=lambda row: tuple(row[len(names) :]))
    return [_plain(dict(zip(names, row, strict=False))) for row in in_order]


def _rows(sql: Sql, role: str, names: tuple[str, ...], shape: Shape) -> Statement:
    table: sa.Table = getattr(sql.tables, role)
    columns = [sql.iso(table.c[n]) if n.endswith(("_at", "_until")) else table.c[n] for n in names]
    return sa.select(*columns, *table.primary_key).where(where(sql, shape, table))


def _plain(record: Record) -> Record:
    if "data" in record:
        record["data"] = json.loads(record["data"])
    if own_text := record.pop("unrendered", None):  # the title and body are then a render's
        record["given_title"], record["given_body"] = json.loads(own_text)
    if "count" in record:
        record["count"] = record["count"] or 1
    if "actors" in record:
        # Only by name. An avatar's address often has its user's id, and so does such a call's key.
        record["actors"] = [actor["name"] for actor in json.loads(record["actors"] or "[]")]
        if record["actors"] and "key" in record:
            record["key"] = None
    for name in record.keys() & _SWITCHES:
        record[name] = bool(record[name])
    return record
