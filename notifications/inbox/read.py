"""Reads an inbox. Each query for a user reads a bounded run of an index."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from typing import Any

import sqlalchemy as sa

from .. import validate
from ..db.database import Database
from ..db.reader import Reader
from ..db.sql import MAX_UNREAD, Sql
from ..db.statements import Select, Statement, given
from ..item import Page, Row
from ..rendering import Language
from .selection import Selection, Shape, by_index, table_of, where


def page(
    database: Database,
    language: Language,
    user_id: str,
    *,
    limit: object,
    before: object,
    unread_only: bool,
    archived: bool = False,
    types: Collection[str] | None = None,
    **selectors: object,
) -> Page:
    """With ``types``, it has the items of any of those."""
    limit = validate.whole("limit", limit, 1, validate.MAX_PAGE)
    chosen = Selection.checked(user_id, None, **selectors)
    if before is not None:
        chosen = replace(chosen, up_to=validate.whole("before", before) - 1)
    parts = [chosen]
    if types is not None:  # one walk of an index for each
        parts = [replace(chosen, type=type) for type in types if chosen.type in (None, type)]
    if archived:  # where all are read
        parts = [] if unread_only else [replace(part, archived=True) for part in parts]
    with database.reading() as reader:
        count = unread(reader, Selection(user_id))
        found = [newest_rows(reader, p, limit + 1, unread_only=bool(unread_only)) for p in parts]
    rows = sorted(chain(*found), key=lambda row: -row.id)
    older = rows[limit - 1].id if len(rows) > limit else None
    return Page([language.item(row) for row in rows[:limit]], count, older)


def unread_count(database: Database, user_id: str, **selectors: object) -> int:
    chosen = Selection.checked(user_id, None, **selectors)
    with database.reading() as reader:
        return unread(reader, chosen)


def head(reader: Reader, user_id: str) -> tuple[int, int]:
    """The newest id and the unread count, from one snapshot."""
    [(newest, count)] = reader.checked(_head, user_id=user_id)
    return newest or 0, count


def _head(sql: Sql) -> Statement:
    return sa.select(sql.newest_id(given("user_id")), sql.count_unread(given("user_id")))


def newest_rows(
    reader: Reader, chosen: Selection, limit: int, *, unread_only: bool = False
) -> list[Row]:
    rows = reader.query(_newest_rows, chosen.shape, unread_only, limit=limit, **vars(chosen))
    return list(map(Row._make, rows))


def _newest_rows(sql: Sql, shape: Shape, unread_only: bool) -> Statement:
    rows = _one_users(sql, shape, unread_only, *sql.row("archived" in shape), newest_first=True)
    if "subject" in shape:  # that index is the short way, though it is not in the order of ids
        rows = rows.order_by(None).order_by((table_of(sql, shape).c.id + 0).desc())
    return rows.limit(given("limit"))


def unread(reader: Reader, chosen: Selection) -> int:
    [(count,)] = reader.checked(_unread, chosen.shape, **vars(chosen))
    return int(count)


def _unread(sql: Sql, shape: Shape) -> Statement:
    rows = _one_users(sql, shape, True, 1)
    if "subject" in shape:
        rows = rows.order_by(None).order_by(sql.tables.notifications.c.user_id)
    return sa.select(sa.func.count()).select_from(rows.limit(sql.walk_limit(MAX_UNREAD)).subquery())


def unread_ids(reader: Reader, chosen: Selection, limit: int) -> list[int]:
    """List the ids of the unread ones, newest first."""
    return [id for (id,) in reader.query(_unread_ids, chosen.shape, limit=limit, **vars(chosen))]


def _unread_ids(sql: Sql, shape: Shape) -> Statement:
    ids = _one_users(sql, shape, True, sql.tables.notifications.c.id, newest_first=True)
    return ids.limit(sql.walk_limit(given("limit")))


def _one_users(sql: Sql, shape: Shape, unread_only: bool, *columns: Any, **order: bool) -> Select:
    rows = sql.in_id_order(given("user_id"), *columns, archived="archived" in shape, **order)
    rows = rows.where(where(sql, shape, but_for_the_user=True))
    if unread_only:
        rows = rows.where(sql.tables.notifications.c.read_at.is_(None))
    return by_index(sql, rows, shape, unread_only=unread_only)


def unread_if(reader: Reader, chosen: Selection, *, as_unread: bool) -> int:
    """The user's count as it would be if all of these were unread, or none."""
    return int(min(reader.value(_unread_if, chosen.shape, as_unread, **vars(chosen)), MAX_UNREAD))


def _unread_if(sql: Sql, shape: Shape, as_unread: bool) -> Statement:
    others = sql.count_unread(given("user_id"), where(sql, shape).is_not(sa.true()))
    these = by_index(sql, sa.select(sa.func.count()).where(where(sql, shape)), shape)
    return sa.select(others + these.scalar_subquery() if as_unread else others)


def one(reader: Reader, user_id: str, id: int) -> Row | None:
    return next(map(Row._make, reader.query(_one, user_id=user_id, id=id)), None)


def _one(sql: Sql) -> Statement:
    item = sql.tables.notifications.c
    return sa.select(*sql.row()).where(item.id == given("id"), item.user_id == given("user_id"))


def with_users(reader: Reader, chosen: Selection, above: int = 0) -> list[tuple[str, Row]]:
    """Read rows with their users. Only tests need that: across users, ids have no order."""
    rows = reader.query(_with_users, chosen.shape, above=above, **vars(chosen))
    return [(user_id, Row(*values)) for user_id, *values in rows]


def _with_users(sql: Sql, shape: Shape) -> Statement:
    item = table_of(sql, shape).c
    rows = sa.select(item.user_id, *sql.row("archived" in shape))
    return rows.where(where(sql, shape), item.id > given("above")).order_by(item.id)
