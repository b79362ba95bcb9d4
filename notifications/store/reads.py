"""Queries on the inbox. Each one for a user reads a bounded run of an index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..item import Row
from .base import Query, Store


@dataclass(frozen=True, slots=True)
class Opening:
    """What a stream starts with. An empty inbox's position is 0."""

    position: int
    unread: int
    rows: list[Row]
    known: bool = True  # the cursor is 0 or one of the user's notifications
    gap: bool = False  # more was missed than is replayed


@dataclass(frozen=True, slots=True)
class Reader:
    store: Store
    query: Query

    def head(self, user_id: str) -> tuple[int, int]:
        """The newest id and the unread count, from one snapshot."""
        return self._heads([user_id])[user_id]

    def _heads(self, user_ids: list[str]) -> dict[str, tuple[int, int]]:
        store = self.store
        rows = self.query(
            f"SELECT value, (SELECT id FROM {store.table} WHERE {store.is_user('value')} "
            f"ORDER BY user_id DESC, id DESC LIMIT 1), ({store.unread_sql('value')}) "
            f"FROM {store.each(':users', 'text')}",
            {"users": store.pack(user_ids)},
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
            return Opening(newest, unread, [])
        missed = (
            f"FROM {self.store.table} WHERE {self.store.is_user(':user')} "
            "AND id >= :first AND id <= :newest ORDER BY user_id, id LIMIT (SELECT :limit)"
        )
        params = {"user": user_id, "first": after, "newest": newest, "limit": limit + 2}
        # Ids first, so that a gap is found without loading what won't be sent.
        ids = [id for (id,) in self.query(f"SELECT id {missed}", params)]
        found = after in ids[:1]
        behind = len(ids) - found
        rows = []
        if 0 < behind <= limit:
            params["first"] = after + 1
            rows = list(self.query(f"SELECT {self.store.item_columns} {missed}", params))
        return Opening(newest, unread, rows, known=found or after == 0, gap=behind > limit)

    def page(
        self, user_id: str, limit: int, before: int | None, unread_only: bool, type: str | None
    ) -> tuple[list[Row], int | None]:
        """Rows, newest first, and the ``before`` of the next page."""
        conditions = [self.store.is_user(":user")]
        if before is not None:
            conditions.append("id < :before")
        if unread_only:
            conditions.append("read_at IS NULL")
        if type is not None:
            conditions.append("type = :type")
        rows = self.query(
            f"SELECT {self.store.item_columns} FROM {self.store.table} "
            f"WHERE {' AND '.join(conditions)} ORDER BY user_id DESC, id DESC LIMIT :limit",
            {"user": user_id, "before": before, "type": type, "limit": limit + 1},
        )
        return list(rows[:limit]), rows[limit - 1][0] if len(rows) > limit else None

    def unread(self, user_id: str, type: str | None = None) -> int:
        sql = self.store.unread_sql(":user", "" if type is None else "AND type = :type")
        return int(self.query(sql, {"user": user_id, "type": type})[0][0])

    def last_id(self) -> int:
        return int(self.query(f"SELECT coalesce(max(id), 0) FROM {self.store.table}", {})[0][0])

    def everyones_after(self, id: int) -> list[tuple[str, str | None, Row]]:
        """Each later row with its user and key. For tests: across users, ids have no order."""
        rows = self.query(
            f'SELECT user_id, "key", {self.store.item_columns} FROM {self.store.table} '
            "WHERE id > :id ORDER BY id",
            {"id": id},
        )
        return [(row[0], row[1], row[2:]) for row in rows]
