"""Reads an inbox. Each query for a user reads a bounded run of an index."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import sqlalchemy as sa

from .. import validate
from ..db.database import Database
from ..db.reader import Reader
from ..db.sql import MAX_UNREAD, Sql
from ..db.statements import Builder, Expression, Select, Statement, given
from ..item import Page, Row
from ..rendering import Language
from . import shared
from .selection import Selection, Shape, by_index, table_of, where
from .shared import Shared

# So many of a user's items are tried for a page of some subjects, before those are looked up.
LATEST = 1000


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
    subjects: object = None,
    **selectors: object,
) -> Page:
    """With ``types``, it has the items of any of those. Only ``subjects`` narrows its count."""
    limit = validate.whole("limit", limit, 1, validate.MAX_PAGE)
    subjects = None if subjects is None else validate.subjects(subjects)
    chosen = Selection.checked(user_id, None, subjects=subjects, **selectors)
    if before is not None:
        chosen = replace(chosen, up_to=validate.whole("before", before) - 1)
    kinds = [chosen]
    if types is not None:  # one walk of an index for each
        kinds = [replace(chosen, type=type) for type in types if chosen.type in (None, type)]
    if archived:  # where all are read
        kinds = [] if unread_only else [replace(kind, archived=True) for kind in kinds]
    badge = Selection.checked(user_id, None, subjects=subjects)
    with database.reading() as reader:
        count, announced = _unread_and_shared(reader, badge)
        found = [newest_rows(reader, k, limit + 1, unread_only=bool(unread_only)) for k in kinds]
        listed = [each for each in announced if each.is_unread or not unread_only]
        listed = [each for each in listed if any(map(each.is_in, kinds))]
        found.append(list(shared.rows_of(reader, listed[-limit - 1 :]).values()))
    rows = _newest_first(found)
    older = rows[limit - 1].id if len(rows) > limit else None
    return Page([language.item(row) for row in rows[:limit]], count, older)


def _newest_first(lists: Iterable[list[Row]]) -> list[Row]:
    return sorted(chain(*lists), key=lambda row: -row.id)


def unread_count(database: Database, user_id: str, **selectors: object) -> int:
    chosen = Selection.checked(user_id, None, **selectors)
    with database.reading() as reader:
        return unread(reader, chosen)


def head(reader: Reader, user_id: str) -> tuple[int, int]:
    """The newest id and the unread count, from one snapshot."""
    [(newest, count, newest_shared)] = reader.checked(_head, user_id=user_id)
    return with_shared(newest, count, shared.of_user(reader, user_id, newest_shared))


def _head(sql: Sql) -> Statement:
    user = given("user_id")
    return sa.select(sql.newest_id(user), sql.count_unread(user), sql.newest_shared())


def with_shared(newest: int | None, count: int, announced: list[Shared]) -> tuple[int, int]:
    """Add a user's announcements to the newest id and the count of their own items."""
    newest = max([newest or 0, *(each.id for each in announced if each.is_listed)])
    return newest, min(count + sum(each.is_unread for each in announced), MAX_UNREAD)


def newest_rows(
    reader: Reader, chosen: Selection, limit: int, *, unread_only: bool = False
) -> list[Row]:
    """Read the user's own items, without the announcements."""

    def read(builder: Builder, these: Selection) -> list[Row]:
        rows = reader.query(builder, these.shape, unread_only, limit=limit, **vars(these))
        return list(map(Row._make, rows))

    # The index of subjects is not in the order of ids, so all that a subject covers is sorted.
    # That is spared where the user's latest items fill the page.
    if chosen.subjects and len(rows := read(_among_the_latest, chosen)) == limit:
        return rows
    return _newest_first(read(_newest_rows, part) for part in chosen.parts)[:limit]


def _newest_rows(sql: Sql, shape: Shape, unread_only: bool) -> Statement:
    rows = _one_users(sql, shape, unread_only, *sql.row("archived" in shape), newest_first=True)
    limit = sql.walk_limit(given("limit")) if "no_subject" in shape else given("limit")
    return _sorted_if_by_subject(sql, rows, shape).limit(limit)


def _sorted_if_by_subject(sql: Sql, rows: Select, shape: Shape) -> Select:
    if "subject" not in shape:
        return rows
    # Or the planner may walk all of the user's items, to have them in order.
    return rows.order_by(None).order_by((table_of(sql, shape).c.id + 0).desc())


def _among_the_latest(sql: Sql, shape: Shape, unread_only: bool) -> Statement:
    items = table_of(sql, shape)
    latest = _first_of_all_subjects(sql, shape, unread_only, LATEST)
    ids = sa.select(latest.c.id).where(_is_among_the_subjects(sql, shape, latest))
    page = ids.order_by(latest.c.id.desc()).limit(given("limit")).subquery()
    rows = sa.select(*sql.row("archived" in shape)).join_from(page, items, items.c.id == page.c.id)
    return rows.order_by(page.c.id.desc())


def _first_of_all_subjects(sql: Sql, shape: Shape, unread_only: bool, limit: int) -> Any:
    item, wider = table_of(sql, shape).c, frozenset(n for n in shape if "subject" not in n)
    rows = _one_users(sql, wider, unread_only, item.id, item.subject, newest_first=True)
    return rows.limit(sql.walk_limit(limit)).subquery()


def _is_among_the_subjects(sql: Sql, shape: Shape, rows: Any) -> Expression:
    return where(sql, frozenset(name for name in shape if "subject" in name), rows)


def unread(reader: Reader, chosen: Selection) -> int:
    return _unread_and_shared(reader, chosen)[0]


def _unread_and_shared(reader: Reader, chosen: Selection) -> tuple[int, list[Shared]]:
    if chosen.subjects is None:
        [(count, newest_shared)] = reader.checked(_unread, chosen.shape, **vars(chosen))
    else:
        # Most users have few unread items, and those are a shorter way than a whole workspace.
        [(seen, count, newest_shared)] = reader.checked(_unread_among, chosen.shape, **vars(chosen))
        if seen == MAX_UNREAD > count:
            count = sum(reader.query(_unread, p.shape, **vars(p))[0][0] for p in chosen.parts)
    announced = shared.of_user(reader, chosen.user_id, shared.may_be_in(chosen) and newest_shared)
    return min(count + shared.count_unread(announced, chosen), MAX_UNREAD), announced


def _unread(sql: Sql, shape: Shape) -> Statement:
    rows = _one_users(sql, shape, True, 1)
    if "subject" in shape:
        rows = rows.order_by(None).order_by(sql.tables.notifications.c.user_id)
    first = rows.limit(sql.walk_limit(MAX_UNREAD)).subquery()
    newest_shared = sa.null() if "subject" in shape else sql.newest_shared()
    return sa.select(sa.func.count(), newest_shared).select_from(first)


def _unread_among(sql: Sql, shape: Shape) -> Statement:
    first = _first_of_all_subjects(sql, shape, True, MAX_UNREAD)
    among = sa.func.count(sa.case((_is_among_the_subjects(sql, shape, first), 1)))
    return sa.select(sa.func.count(), among, sql.newest_shared()).select_from(first)


def unread_ids(reader: Reader, chosen: Selection, limit: int) -> list[int]:
    """List the ids of the unread ones, newest first."""
    ids, newest_shared = [], None
    for part in chosen.parts:
        rows = reader.query(_unread_ids, part.shape, limit=limit, **vars(part))
        ids += [id for id, _ in rows if id is not None]
        newest_shared = rows[0][1]
    announced = shared.of_user(reader, chosen.user_id, newest_shared)
    ids += [each.id for each in announced if each.is_unread and each.is_in(chosen)]
    return sorted(ids, reverse=True)[:limit]


def _unread_ids(sql: Sql, shape: Shape) -> Statement:
    """It has a row even if there is no id, for the newest announcement."""
    ids = _one_users(sql, shape, True, sql.tables.notifications.c.id, newest_first=True)
    first = _sorted_if_by_subject(sql, ids, shape).limit(sql.walk_limit(given("limit"))).subquery()
    one = sa.select(sql.newest_shared().label("newest")).subquery()
    return sa.select(first.c.id, one.c.newest).select_from(one.outerjoin(first, sa.true()))


def _one_users(sql: Sql, shape: Shape, unread_only: bool, *columns: Any, **order: bool) -> Select:
    rows = sql.in_id_order(given("user_id"), *columns, archived="archived" in shape, **order)
    rows = rows.where(where(sql, shape, but_for_the_user=True))
    if unread_only:
        rows = rows.where(sql.tables.notifications.c.read_at.is_(None))
    return by_index(sql, rows, shape, unread_only=unread_only)


def unread_if(
    reader: Reader, chosen: Selection, *, as_unread: bool, announcements_too: bool = True
) -> int:
    """The user's count as it would be if all of these were unread, or none."""
    [(count, newest_shared)] = reader.query(_unread_if, chosen.shape, as_unread, **vars(chosen))
    for each in shared.of_user(reader, chosen.user_id, newest_shared):
        count += as_unread if announcements_too and each.is_in(chosen) else each.is_unread
    return int(min(count, MAX_UNREAD))


def _unread_if(sql: Sql, shape: Shape, as_unread: bool) -> Statement:
    others = sql.count_unread(given("user_id"), where(sql, shape).is_not(sa.true()))
    these = by_index(sql, sa.select(sa.func.count()).where(where(sql, shape)), shape)
    return sa.select(others + these.scalar_subquery() if as_unread else others, sql.newest_shared())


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
