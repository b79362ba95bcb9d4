"""Reads what a stream starts with: the position, the unread count and the replay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from ..db.reader import Reader
from ..db.sql import Sql
from ..db.statements import Statement, given
from ..item import FIELDS, Kind, Row

# A replay is read in parts of about this size as stored. Escaping can make one six times larger.
SPAN_BYTES = 32 * 1024
ROW_OVERHEAD_BYTES = 200


@dataclass(frozen=True, slots=True)
class Span:
    """A user's notifications from one id through another."""

    user_id: str
    first: int
    last: int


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

    @property
    def resync_reason(self) -> str | None:
        return "unknown-position" if not self.known else "gap" if self.gap else None


def read_openings(
    reader: Reader, cursors: Sequence[tuple[str, int | None]], limit: int
) -> list[Opening]:
    """One query serves all the clients that have missed nothing."""
    heads = _read_heads(reader, [user_id for user_id, _ in cursors])
    return [_opening(reader, user, after, limit, *heads[user][:2]) for user, after in cursors]


def read_if_latest(reader: Reader, user_id: str, after: int | None, limit: int) -> Opening | None:
    """Read in the host's transaction. Return None if its snapshot may be older than this call."""
    if reader.sql.sees_latest is None:
        return None
    newest, unread, is_latest = _read_heads(reader, [user_id], asks_if_latest=True)[user_id]
    return _opening(reader, user_id, after, limit, newest, unread) if is_latest else None


def _read_heads(
    reader: Reader, user_ids: list[str], asks_if_latest: bool = False
) -> dict[str, Sequence[int]]:
    rows = reader.checked(_heads, asks_if_latest, user_ids=user_ids)
    return {user_id: rest for user_id, *rest in rows}


def _heads(sql: Sql, asks_if_latest: bool) -> Statement:
    user = sql.each("user_ids").c.value
    heads = sa.select(user, sa.func.coalesce(sql.newest_id(user), 0), sql.count_unread(user))
    return heads.add_columns(sql.sees_latest) if asks_if_latest else heads  # type: ignore[arg-type]


def _opening(
    reader: Reader, user_id: str, after: int | None, limit: int, newest: int, unread: int
) -> Opening:
    # The replay stops at this newest id. What commits later is the hub's to deliver.
    if after is None or after == newest:
        return Opening(newest, unread)
    # Ids and sizes first, so that a gap is found without loading what won't be sent.
    sizes = dict(reader.query(_sizes, user=user_id, first=after, last=newest, limit=limit + 2))
    known = sizes.pop(after, None) is not None or after == 0
    if not 0 < len(sizes) <= limit:
        return Opening(newest, unread, known=known, gap=bool(sizes))
    first, *later = _spans(user_id, sizes)
    return Opening(newest, unread, len(sizes), read_span(reader, first), later, known)


def read_span(reader: Reader, span: Span) -> list[Row]:
    most = SPAN_BYTES // ROW_OVERHEAD_BYTES
    rows = reader.query(_rows, user=span.user_id, first=span.first, last=span.last, limit=most)
    return list(map(Row._make, rows))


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


def _spans(user_id: str, sizes: dict[int, int]) -> list[Span]:
    spans: list[Span] = []
    room = 0
    for id, size in sizes.items():
        room -= size + ROW_OVERHEAD_BYTES
        if room < 0:
            spans.append(Span(user_id, id, id))
            room = SPAN_BYTES - size - ROW_OVERHEAD_BYTES
        else:
            spans[-1] = Span(user_id, spans[-1].first, id)
    return spans
