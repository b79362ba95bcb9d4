"""Reads what a stream starts with: the position, the unread count and the replay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from ..db.reader import Reader
from ..db.sql import Sql
from ..db.statements import Statement, given
from ..inbox import shared
from ..inbox.read import with_shared
from ..inbox.shared import Shared
from ..item import FIELDS, Kind, Row

# A replay is read in parts of about this size as stored. Escaping can make one six times larger.
SPAN_BYTES = 32 * 1024
ROW_OVERHEAD_BYTES = 200
# There are few announcements, so each is taken to be large, and its size is not asked for.
SHARED_BYTES = SPAN_BYTES // 5


@dataclass(frozen=True, slots=True)
class Span:
    """A user's notifications from one id through another."""

    user_id: str
    first: int
    last: int
    announced: Sequence[Shared] = ()  # those among them that are shared


@dataclass(frozen=True, slots=True)
class Opening:
    """What a stream starts with. An empty inbox's position is 0."""

    position: int
    unread: int
    missed: int = 0  # how many are replayed
    rows: Sequence[Row] = ()  # the first of those
    later: Sequence[Span] = ()  # and the rest
    known: bool = True  # the cursor is 0 or one of the user's notifications
    gap: bool = False  # more was missed than is replayed
    newest_shared: int = 0  # the id of the user's newest announcement, even if they put it away

    @property
    def resync_reason(self) -> str | None:
        return "unknown-position" if not self.known else "gap" if self.gap else None


def read_openings(
    reader: Reader, cursors: Sequence[tuple[str, int | None]], limit: int
) -> list[Opening]:
    """One query serves all the clients that have missed nothing."""
    return _openings(reader, cursors, _read_heads(reader, [user for user, _ in cursors]), limit)


def read_if_latest(reader: Reader, user_id: str, after: int | None, limit: int) -> Opening | None:
    """Read in the host's transaction. Return None if its snapshot may be older than this call."""
    if reader.sql.sees_latest is None:
        return None
    heads = _read_heads(reader, [user_id], asks_if_latest=True)
    is_latest = heads[user_id][-1]
    return _openings(reader, [(user_id, after)], heads, limit)[0] if is_latest else None


def _read_heads(
    reader: Reader, user_ids: list[str], asks_if_latest: bool = False
) -> dict[str, Sequence[int]]:
    rows = reader.checked(_heads, asks_if_latest, user_ids=user_ids)
    return {user_id: rest for user_id, *rest in rows}


def _heads(sql: Sql, asks_if_latest: bool) -> Statement:
    user = sql.each("user_ids").c.value
    heads = sa.select(user, sql.newest_id(user), sql.count_unread(user), sql.newest_shared())
    return heads.add_columns(sql.sees_latest) if asks_if_latest else heads  # type: ignore[arg-type]


def _openings(
    reader: Reader,
    cursors: Sequence[tuple[str, int | None]],
    heads: dict[str, Sequence[int]],
    limit: int,
) -> list[Opening]:
    newest_shared = heads[cursors[0][0]][2]
    announced = shared.after_each(reader, [(user, 0) for user, _ in cursors], newest_shared)
    openings = []
    for index, (user_id, after) in enumerate(cursors):
        theirs = announced[index]
        newest, unread = with_shared(heads[user_id][0], heads[user_id][1], theirs)
        opening = Opening(newest, unread, newest_shared=theirs[-1].id if theirs else 0)
        # The replay stops at this newest id. What commits later is the hub's to deliver.
        if after is not None and after != newest:
            listed = [each for each in theirs if each.is_listed and each.id >= after]
            opening = _with_replay(reader, opening, Span(user_id, after, newest, listed), limit)
        openings.append(opening)
    return openings


def _with_replay(reader: Reader, opening: Opening, missed: Span, limit: int) -> Opening:
    """The span begins with the cursor itself."""
    # Ids and sizes first, so that a gap is found without loading what won't be sent.
    ends = {"first": missed.first, "last": missed.last}
    sizes = dict(reader.query(_sizes, user=missed.user_id, limit=limit + 2, **ends))
    sizes |= {each.id: SHARED_BYTES for each in missed.announced}
    known = sizes.pop(missed.first, None) is not None or missed.first == 0
    if not 0 < len(sizes) <= limit:
        return replace(opening, known=known, gap=bool(sizes))
    first, *later = _spans(missed, sizes)
    return replace(
        opening, missed=len(sizes), rows=read_span(reader, first), later=later, known=known
    )


def read_span(reader: Reader, span: Span) -> list[Row]:
    most = SPAN_BYTES // ROW_OVERHEAD_BYTES
    own = reader.query(_rows, user=span.user_id, first=span.first, last=span.last, limit=most)
    rows = [*map(Row._make, own), *shared.rows_of(reader, span.announced).values()]
    return sorted(rows, key=lambda row: row.id)


def _rows(sql: Sql) -> Statement:
    return _between(sql, *sql.row())


def _sizes(sql: Sql) -> Statement:
    item = sql.tables.notifications.c
    texts = [item[field.name] for field in FIELDS if field.check or field.kind is Kind.JSON]
    return _between(sql, item.id, sum(sa.func.coalesce(sql.size(text), 0) for text in texts))


def _between(sql: Sql, *columns: object) -> Statement:
    id = sql.tables.notifications.c.id
    rows = sql.in_id_order(given("user"), *columns).where(id.between(given("first"), given("last")))
    return sql.by(rows, "user_id_id").limit(sql.walk_limit(given("limit")))


def _spans(whole: Span, sizes: dict[int, int]) -> list[Span]:
    ends: list[list[int]] = []
    room = 0
    for id, size in sorted(sizes.items()):
        room -= size + ROW_OVERHEAD_BYTES
        if room < 0:
            ends.append([id, id])
            room = SPAN_BYTES - size - ROW_OVERHEAD_BYTES
        ends[-1][1] = id
    return [
        Span(whole.user_id, first, last, [a for a in whole.announced if first <= a.id <= last])
        for first, last in ends
    ]
