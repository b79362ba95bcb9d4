"""Deletes old notifications, in transactions so short that writers hardly wait."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from sqlalchemy.exc import OperationalError

from .base import Store, rest_after
from .changes import Change
from .writes import Writer

LOCK_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Batch:
    ids_passed: int
    pruned: int


@dataclass
class _DeleteOld(Change):
    owners: dict[int, str]  # the user of each id
    include_unread: bool
    deleted: int = 0

    @property
    def recipients(self) -> Collection[str]:
        return self.owners.values()

    def apply(self, writer: Writer) -> None:
        # Asked again under the lock: one of them may have been marked unread since.
        self.deleted = writer.delete_ids(self.owners, only_read=not self.include_unread)
        if self.deleted and self.include_unread:
            writer.wakeups.inbox += self.recipients


class Pruner:
    """Walks the primary key once, so it needs no index of its own and never rereads a row."""

    def __init__(self, store: Store, created_before: datetime, *, include_unread: bool) -> None:
        self._store = store
        self._include_unread = include_unread
        # A database that has a type for times parses this form. In one that hasn't, it sorts.
        self._cutoff = created_before.astimezone(timezone.utc).isoformat(" ", "microseconds")
        # The end is fixed now, or a busy table would never let the walk finish.
        with store.connect_for_chore() as connection:
            self._ids = store.reader(connection).id_range()

    @property
    def ids_to_pass(self) -> int:
        return len(self._ids)

    def batches(self, size: int, *, dry_run: bool) -> Iterator[Batch]:
        table, after, last = self._store.sql.table, self._ids.start - 1, self._ids.stop - 1
        while after < last:
            [(end,)] = self._read(
                f"SELECT max(id) FROM (SELECT id FROM {table} "
                "WHERE id > :after ORDER BY id LIMIT :size) AS batch",
                {"after": after, "size": size},
            )
            through = last if end is None else min(end, last)
            old = self._read(
                f"SELECT id, user_id FROM {table} WHERE id > :after AND id <= :through "
                "AND created_at < :cutoff"
                + ("" if self._include_unread else " AND read_at IS NOT NULL"),
                {"after": after, "through": through, "cutoff": self._cutoff},
            )
            pruned = self._delete_and_rest(dict(old)) if old and not dry_run else len(old)
            yield Batch(through - after, pruned)
            after = through

    def _read(self, statement: str, params: dict[str, Any]) -> Sequence[Any]:
        with self._store.connect_for_chore() as connection:
            return self._store.reader(connection).query(statement, params)

    def _delete_and_rest(self, owners: dict[int, str]) -> int:
        deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
        while True:
            started = time.monotonic()
            try:
                return self._delete(owners)
            except OperationalError as error:
                if not self._store.gave_way(error) or started > deadline:
                    raise
            finally:
                rest_after(started)

    def _delete(self, owners: dict[int, str]) -> int:
        change = _DeleteOld(owners, self._include_unread)
        with self._store.connect_for_chore(locking=True) as connection:
            self._store.apply(connection, [change])
            connection.commit()
        return change.deleted
