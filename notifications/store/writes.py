"""The statements that change an inbox."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..item import Content
from .reads import Reader
from .sql import Sql
from .wakeups import Wakeups


@dataclass(frozen=True, slots=True)
class Selection:
    """Some of one user's notifications; with no condition, all of them."""

    user_id: str
    ids: list[int] | None = None
    up_to: int | None = None
    key: str | None = None
    type: str | None = None


class Writer(ABC):
    """The end of a transaction, with its recipients locked. Counts are of the rows changed."""

    def __init__(self, sql: Sql, locked: set[str]) -> None:
        self.sql = sql
        self.wakeups = Wakeups()
        self._locked = locked

    @property
    def reader(self) -> Reader:
        """Sees what was written so far. No one else can change the recipients' rows meanwhile."""
        return Reader(self.sql, self._query)

    def insert(self, user_ids: list[str], content: Content, key: str | None) -> None:
        """One row for each user who doesn't have the key."""
        self._require_locked(user_ids)
        sql = self.sql
        statement = f"INSERT INTO {sql.table} (user_id, {sql.given_columns}, {sql.key}, created_at)"
        values = f"{sql.given_values}, :key, {sql.now}"
        if len(user_ids) == 1:  # planned in half the time
            statement += f" VALUES (:user, {values})"
        else:
            # The WHERE tells an ON CONFLICT from a join's ON.
            statement += f" SELECT value, {values} FROM {sql.each(':users', 'text')} WHERE true"
        if key is not None:
            statement += f" {sql.skip_taken_keys}"
        params = {**content, "user": user_ids[0], "users": sql.pack(user_ids), "key": key}
        self._send(statement, params)

    def delete_key(self, user_ids: list[str], key: str) -> int:
        self._require_locked(user_ids)
        sql = self.sql
        return self._count(
            f"DELETE FROM {sql.table} WHERE {sql.key} = :key "
            f"AND {sql.is_among('user_id', ':users', 'text')}",
            {"key": key, "users": sql.pack(user_ids)},
        )

    def mark(self, selection: Selection, *, read: bool) -> int:
        new, old = (self.sql.now, "IS NULL") if read else ("NULL", "IS NOT NULL")
        where, params = self._where(selection)
        return self._count(
            f"UPDATE {self.sql.table} SET read_at = {new} WHERE {where} AND read_at {old}", params
        )

    def delete(self, selection: Selection) -> int:
        where, params = self._where(selection)
        return self._count(f"DELETE FROM {self.sql.table} WHERE {where}", params)

    def delete_ids(self, owners: Mapping[int, str], *, only_read: bool) -> int:
        """Ids that lie close together, each with its user."""
        self._require_locked(owners.values())
        sql = self.sql
        return self._count(
            f"DELETE FROM {sql.table} WHERE id BETWEEN :first AND :last "
            f"AND {sql.is_among('id', ':ids', 'bigint')}"
            + (" AND read_at IS NOT NULL" if only_read else ""),
            {"first": min(owners), "last": max(owners), "ids": sql.pack(list(owners))},
        )

    def finish(self) -> None:
        if payloads := self.wakeups.payloads():
            self._announce(payloads)

    def _where(self, selection: Selection) -> tuple[str, dict[str, Any]]:
        self._require_locked([selection.user_id])
        sql, ids = self.sql, selection.ids
        conditions = [
            ("user_id = :user", "user", selection.user_id),
            (sql.is_among("id", ":ids", "bigint"), "ids", None if ids is None else sql.pack(ids)),
            ("id <= :up_to", "up_to", selection.up_to),
            (f"{sql.key} = :key", "key", selection.key),
            ("type = :type", "type", selection.type),
        ]
        where = " AND ".join(text for text, _, value in conditions if value is not None)
        return where, {name: value for _, name, value in conditions}

    def _require_locked(self, user_ids: Collection[str]) -> None:
        if not self._locked.issuperset(user_ids):
            raise AssertionError("A change wrote to a user who is not among its recipients.")

    def _send(self, statement: str, params: Mapping[str, Any]) -> None:
        """Run a statement, perhaps in one round trip with those after it."""
        self._count(statement, params)

    @abstractmethod
    def _count(self, statement: str, params: Mapping[str, Any]) -> int:
        """Run a statement now."""

    @abstractmethod
    def _query(self, statement: str, params: Mapping[str, Any]) -> Sequence[Any]: ...

    @abstractmethod
    def _announce(self, payloads: list[str]) -> None:
        """Have every process's feed get these, if and when the transaction commits."""
