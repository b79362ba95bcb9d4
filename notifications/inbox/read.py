"""Queries on the inbox. Each one for a user reads a bounded run of an index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..db.sql import MAX_UNREAD, Query, Sql
from ..item import Row
from .selection import Selection, Where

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


@dataclass(frozen=True, slots=True)
class Reader:
    sql: Sql
    query: Query

    def head(self, user_id: str) -> tuple[int, int]:
        """The newest id and the unread count, from one snapshot."""
        return self._heads([user_id])[user_id]

    def _heads(self, user_ids: list[str]) -> dict[str, tuple[int, int]]:
        sql = self.sql
        rows = self.query(
            f"SELECT value, (SELECT id FROM {sql.table_by('user_id_id')} "
            f"WHERE {sql.is_user('value')} "
            f"ORDER BY user_id DESC, id DESC LIMIT 1), ({sql.count_unread('value')}) "
            f"FROM {sql.each(':users', 'text')}",
            {"users": sql.pack(user_ids)},
        )
        return {user_id: (newest or 0, unread) for user_id, newest, unread in rows}

    def openings(self, cursors: Sequence[tuple[str, int | None]], limit: int) -> list[Opening]:
        """One query serves all the clients that have missed nothing."""
        heads = self._heads([user_id for user_id, _ in cursors])
        return [self._opening(user, after, limit, *heads[user]) for user, after in cursors]

    def _opening(
        self, user_id: str, after: int | None, limit: int, newest: int, unread: int
    ) -> Opening:
        # The replay stops at this newest id. What commits later is the hub's to deliver.
        if after is None or after == newest:
            return Opening(newest, unread)
        # Ids and sizes first, so that a gap is found without loading what won't be sent.
        source, params = self._between(Span(user_id, after, newest), limit + 2)
        sizes = dict(self.query(f"SELECT id, {self.sql.row_bytes} {source}", params))
        known = sizes.pop(after, None) is not None or after == 0
        if not 0 < len(sizes) <= limit:
            return Opening(newest, unread, known=known, gap=bool(sizes))
        first, *later = _spans(user_id, sizes)
        return Opening(newest, unread, len(sizes), self.span(first), later, known)

    def span(self, span: Span) -> list[Row]:
        return self._rows(*self._between(span, SPAN_BYTES // ROW_OVERHEAD_BYTES))

    def _between(self, span: Span, limit: int) -> tuple[str, dict[str, object]]:
        sql = self.sql
        return (
            f"FROM {sql.table_by('user_id_id')} WHERE {sql.is_user(':user')} "
            f"AND id >= :first AND id <= :last ORDER BY user_id, id {sql.limit(':limit')}",
            {"user": span.user_id, "first": span.first, "last": span.last, "limit": limit},
        )

    def after(self, user_id: str, id: int, limit: int) -> list[Row]:
        sql = self.sql
        return self._rows(
            f"FROM {sql.table_by('user_id_id')} WHERE {sql.is_user(':user')} AND id > :id "
            f"ORDER BY user_id, id LIMIT {limit}",
            {"user": user_id, "id": id},
        )

    def page(
        self, selection: Selection, *, limit: int, unread_only: bool = False
    ) -> tuple[list[Row], int | None]:
        """Rows, newest first, and the ``before`` of the next page."""
        source, params = self._one_users(selection, unread_only)
        # With a subject, that index is the short way, though it is not in the order of ids.
        order = "user_id DESC, id DESC" if selection.subject is None else "id + 0 DESC"
        rows = self._rows(f"{source} ORDER BY {order} LIMIT :limit", {**params, "limit": limit + 1})
        return rows[:limit], rows[limit - 1].id if len(rows) > limit else None

    def _one_users(self, selection: Selection, unread_only: bool) -> Where:
        """A query's FROM and WHERE."""
        where, params = selection.where(self.sql)
        where = where.replace("user_id = :user", self.sql.is_user(":user"))
        unread = " AND read_at IS NULL" if unread_only else ""
        return (
            f"FROM {selection.table(self.sql, unread_only=unread_only)} WHERE {where}{unread}",
            params,
        )

    def one(self, user_id: str, id: int) -> Row | None:
        source = f"FROM {self.sql.table} WHERE id = :id AND user_id = :user"
        return next(iter(self._rows(source, {"id": id, "user": user_id})), None)

    def unread(self, selection: Selection) -> int:
        source, params = self._one_users(selection, unread_only=True)
        order = "ORDER BY user_id, id" if selection.subject is None else "ORDER BY user_id"
        first = f"SELECT 1 {source} {order} {self.sql.limit(MAX_UNREAD)}"
        [(count,)] = self.query(f"SELECT count(*) FROM ({first}) AS unread", params)
        return int(count)

    def unread_with(self, selection: Selection, *, as_unread: bool) -> int:
        """The user's count as it would be if all of these were unread, or none."""
        sql = self.sql
        where, params = selection.where(sql)
        these = f"SELECT count(*) FROM {selection.table(sql)} WHERE {where}" if as_unread else "0"
        [(count,)] = self.query(
            f"SELECT ({sql.count_unread(':user', f'AND NOT ({where})')}) + ({these})", params
        )
        return int(min(count, MAX_UNREAD))

    def unread_ids(self, selection: Selection, limit: int) -> list[int]:
        """Newest first."""
        source, params = self._one_users(selection, unread_only=True)
        rows = self.query(
            f"SELECT id {source} ORDER BY user_id DESC, id DESC {self.sql.limit(limit)}", params
        )
        return [id for (id,) in rows]

    def id_range(self) -> range:
        """From the lowest id of any user through the highest."""
        table = self.sql.table
        [(first, last)] = self.query(
            f"SELECT (SELECT min(id) FROM {table}), (SELECT max(id) FROM {table})", {}
        )
        return range(1, 1) if first is None else range(first, last + 1)

    def with_users(self, where: Where) -> list[tuple[str, Row]]:
        """For tests: across users, ids have no order."""
        sql, (condition, params) = self.sql, where
        rows = self.query(
            f"SELECT user_id, {sql.row_columns} FROM {sql.table} WHERE {condition} ORDER BY id",
            params,
        )
        return [(user_id, Row(*values)) for user_id, *values in rows]

    def _rows(self, source: str, params: dict[str, object]) -> list[Row]:
        found = self.query(f"SELECT {self.sql.row_columns} {source}", params)
        return [Row._make(values) for values in found]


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
