"""Reads the items that are stored once and are in every inbox, which are the announcements.

Each is a notification of ``EVERYONE``, inserted under all the locks. So its id has a place in every
user's order, and one cursor still serves. A user's *receipt* has what they have done with it.

A query for a user's own items also returns ``Sql.newest_shared``, and nothing here is asked unless
there is one. It is then asked only for those up to that id. A later one might follow an item that
the first query came too early to see.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from ..db.feed import Cursor
from ..db.reader import Reader
from ..db.sql import Sql
from ..db.statements import Expression, Select, Statement, given
from ..declared import INBOX
from ..item import Row, SharedRow
from .selection import Selection

EVERYONE = ""  # no user's id is empty


class Shared(NamedTuple):
    """A live announcement and one user's receipt, without its text."""

    id: int
    type: str
    key: str | None
    has_receipt: bool
    is_removed: bool  # by the user, or by their switch
    read_at: str | None
    archived_at: str | None
    was_unread: bool

    @property
    def is_listed(self) -> bool:
        return not (self.is_removed or self.archived_at)

    @property
    def is_unread(self) -> bool:
        return self.is_listed and self.read_at is None

    def is_in(self, chosen: Selection) -> bool:
        return (
            may_be_in(chosen)
            and not self.is_removed
            and bool(self.archived_at) == bool(chosen.archived)
            and (chosen.ids is None or self.id in chosen.ids)
            and (chosen.up_to is None or self.id <= chosen.up_to)
            and chosen.type in (None, self.type)
            and chosen.key in (None, self.key)
        )


def may_be_in(chosen: Selection) -> bool:
    """An announcement has no subject and no actor."""
    is_elsewhere = chosen.subjects is not None and None not in chosen.subjects
    return not (chosen.user_id is None or chosen.subject or chosen.actor_id or is_elsewhere)


def of_user(reader: Reader, user_id: str | None, newest: int | None) -> list[Shared]:
    """List them oldest first. With no ``newest`` there are none, and nothing is asked."""
    return [] if user_id is None else after_each(reader, [(user_id, 0)], newest)[0]


def look_up(reader: Reader, user_id: str | None) -> list[Shared]:
    """As ``of_user``, for a change that has had no query by which to learn of the newest."""
    return of_user(reader, user_id, reader.value(_newest))


def _newest(sql: Sql) -> Statement:
    return sa.select(sql.newest_shared())


def after_each(
    reader: Reader, cursors: Sequence[Cursor], newest: int | None
) -> defaultdict[int, list[Shared]]:
    """List those after each cursor, by the cursor's index."""
    found: defaultdict[int, list[Shared]] = defaultdict(list)
    rows = [
        {"n": n, "owner": user_id, "tenant": _prefix(reader, user_id), "place": after}
        for n, (user_id, after) in enumerate(cursors)
        if after < (newest or 0)
    ]
    if rows:
        results = reader.query(_after_each, len(rows) == 1, rows=rows, newest=newest, **rows[0])
        for n, *values in sorted(map(tuple, results)):
            found[n].append(Shared(*values))
    return found


def _prefix(reader: Reader, user_id: str) -> str:
    """An announcement is for the users who have exactly its prefix, even if that is empty."""
    return user_id[: user_id.find(":") + 1] if reader.sql.has_tenants() else ""


def _after_each(sql: Sql, is_for_one: bool) -> Statement:
    """A writer asks for one, with no list: MySQL can't make a locking read of a join with that."""
    cursors = sql.records("rows", n="integer", owner="text", tenant="text", place="bigint")
    n, owner, tenant, place = (given(each.name) if is_for_one else each for each in cursors.c)
    tables = sql.tables
    announcement, item, receipt = tables.announcements.c, tables.notifications.c, tables.receipts.c
    is_theirs = (announcement.prefix == tenant) & (announcement.id > place)
    theirs = tables.announcements if is_for_one else cursors.join(tables.announcements, is_theirs)
    source = theirs.join(tables.notifications, item.id == announcement.id).outerjoin(
        tables.receipts, (receipt.user_id == owner) & (receipt.item_id == item.id)
    )
    is_removed = sa.func.coalesce(receipt.is_removed, _is_turned_off(sql, owner))
    about = item.id, item.type, item.last_key, receipt.item_id.is_not(None), is_removed
    done = sql.iso(receipt.read_at), sql.iso(receipt.archived_at), receipt.was_unread
    is_live = announcement.expires_at > sql.now, announcement.id <= given("newest")
    return sql.by(sa.select(n, *about, *done).select_from(source).where(is_theirs, *is_live), "id")


def _is_turned_off(sql: Sql, user: Expression) -> Expression:
    announcement, switch = sql.tables.announcements.c, sql.tables.preferences.c
    is_heeded = (announcement.heeds_switch & (switch.type == sql.tables.notifications.c.type)) | (
        announcement.heeds_main_switch & (switch.type == "")
    )
    is_off = switch.user_id == user, switch.channel == INBOX, ~switch.enabled
    return sql.has_row(sql.tables.preferences, *is_off, is_heeded)


def rows_of(reader: Reader, wanted: Collection[Shared]) -> dict[Shared, Row]:
    """Add their text. One that was retracted a moment ago is left out."""
    ids = sorted({each.id for each in wanted})
    stored = {row[0]: SharedRow(*row) for row in (reader.query(_rows, ids=ids) if ids else ())}
    return {
        each: stored[each.id]._replace(
            read_at=each.read_at, archived_at=each.archived_at, is_quiet=bool(each.has_receipt)
        )
        for each in wanted
        if each.id in stored
    }


def _rows(sql: Sql) -> Statement:
    item = sql.tables.notifications.c
    return sql.by(sa.select(*sql.row()).where(sql.is_among(item.id, "ids")), "id")


def as_it_was_made(reader: Reader, id: int) -> Row | None:
    """Read it as a user with no receipt sees it, or return None if it is no longer live."""
    return next((SharedRow(*row) for row in reader.query(_as_it_was_made, id=id)), None)


def _as_it_was_made(sql: Sql) -> Statement:
    return _if_live(sql, *sql.row())


def who_has_it_so(reader: Reader, id: int, prefix: str, user_ids: list[str]) -> set[str]:
    """Find those who still have it as it was made: with no receipt, and not turned off."""
    theirs = [user_id for user_id in user_ids if _prefix(reader, user_id) == prefix]
    return {user_id for (user_id,) in reader.query(_who_has_it_so, id=id, user_ids=theirs)}


def _who_has_it_so(sql: Sql) -> Statement:
    users, receipts = sql.each("user_ids"), sql.tables.receipts
    user = users.c.value
    is_theirs = receipts.c.user_id == user, receipts.c.item_id == given("id")
    query = _if_live(sql, user).join(users, sa.true())
    return query.where(~sql.has_row(receipts, *is_theirs), ~_is_turned_off(sql, user))


def _if_live(sql: Sql, *columns: Expression) -> Select:
    table, items = sql.tables.announcements, sql.tables.notifications
    query = sa.select(*columns).join_from(table, items, items.c.id == table.c.id)
    return sql.by(query.where(table.c.id == given("id"), table.c.expires_at > sql.now), "id")


def count_unread(announced: Iterable[Shared], chosen: Selection) -> int:
    return sum(each.is_unread and each.is_in(chosen) for each in announced)
