"""Deletes old notifications, in transactions so short that writers hardly wait."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from ..db.changes import Change
from ..db.store import Store, rest_after
from ..db.writer import Writer
from ..features.outbox import entries
from ..features.outbox.sweep import Sweep
from .selection import has_prefix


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
        sql, ids = writer.sql, list(self.owners)
        these = f"id BETWEEN :first AND :last AND {sql.is_among('id', ':ids', 'bigint')}"
        self.deleted = writer.delete(
            (
                these if self.include_unread else f"{these} AND read_at IS NOT NULL",
                {"first": min(ids), "last": max(ids), "ids": sql.pack(ids)},
            ),
            groups_in=sql.table_by(None),
        )
        if self.deleted and self.include_unread:
            writer.wakeups.inbox += self.recipients


@dataclass
class _DeleteCalls(Change):
    """Those of groups that are gone. No one else writes to them, so it needs no user's lock."""

    group_ids: list[str]

    @property
    def recipients(self) -> Collection[str]:
        return ()

    def apply(self, writer: Writer) -> None:
        sql = writer.sql
        writer.send(
            f"DELETE FROM {sql.calls} WHERE {sql.is_among('group_id', ':groups', 'text')}",
            {"groups": sql.pack(self.group_ids)},
        )


@dataclass
class _DropSettledEntries(Change):
    user_ids: list[str]

    @property
    def recipients(self) -> Collection[str]:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        entries.drop_settled(writer, self.user_ids)


class _DeleteClicks(Change):
    """Those whose process died while their handler ran."""

    @property
    def recipients(self) -> Collection[str]:
        return ()

    def apply(self, writer: Writer) -> None:
        writer.send(f"DELETE FROM {writer.sql.clicks} WHERE busy_until < {writer.sql.now}", {})


class Pruner:
    """Walks the primary key once, so it needs no index of its own and never rereads a row."""

    def __init__(
        self, store: Store, created_before: datetime, *, include_unread: bool, prefix: str
    ) -> None:
        """Only the users whose ids have the ``prefix`` lose any."""
        self._store = store
        self._prefix = prefix
        self._include_unread = include_unread
        self._cutoff = store.sql.pack_time(created_before.astimezone(timezone.utc))
        # The end is fixed now, or a busy table would never let the walk finish.
        with store.connect_for_chore() as connection:
            store.require_migrated(connection)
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
                f"AND created_at < :cutoff AND {has_prefix(self._prefix)}"
                + ("" if self._include_unread else " AND read_at IS NOT NULL"),
                {
                    "after": after,
                    "through": through,
                    "cutoff": self._cutoff,
                    "prefix": self._prefix,
                },
            )
            pruned = self._delete(dict(old)) if old and not dry_run else len(old)
            yield Batch(through - after, pruned)
            after = through

    def delete_stray_calls(self, size: int) -> None:
        """The host's own SQL may delete a group, and leave its calls."""
        sql, after = self._store.sql, ""
        has_item = sql.has_row(f"{sql.table} WHERE group_id = batch.group_id")
        while groups := self._read(
            f"SELECT group_id, {has_item} FROM (SELECT DISTINCT group_id FROM {sql.calls} "
            "WHERE group_id > :after ORDER BY group_id LIMIT :size) AS batch ORDER BY group_id",
            {"after": after, "size": size},
        ):
            if strays := [group_id for group_id, exists in groups if not exists]:
                self._commit_and_rest(_DeleteCalls(strays))
            after = groups[-1][0]

    def delete_stray_clicks(self) -> None:
        self._store.commit_chore(_DeleteClicks())

    def tidy_outbox(self, size: int) -> None:
        """Runners clear it as they go, but not for a channel that the application has dropped."""
        after = ""
        while users := self._read(
            f"SELECT DISTINCT user_id FROM {self._store.sql.outbox} WHERE user_id > :after "
            "ORDER BY user_id LIMIT :size",
            {"after": after, "size": size},
        ):
            self._commit_and_rest(_DropSettledEntries([user_id for (user_id,) in users]))
            after = users[-1][0]
        while sweep := self._find_sweep():
            self._commit_and_rest(sweep)

    def _find_sweep(self) -> Sweep | None:
        with self._store.connect_for_chore() as connection:
            return Sweep.find(self._store.reader(connection))

    def _read(self, statement: str, params: dict[str, Any]) -> Sequence[Any]:
        with self._store.connect_for_chore() as connection:
            return self._store.reader(connection).query(statement, params)

    def _delete(self, owners: dict[int, str]) -> int:
        change = _DeleteOld(owners, self._include_unread)
        self._commit_and_rest(change)
        return change.deleted

    def _commit_and_rest(self, change: Change) -> None:
        started = time.monotonic()
        self._store.commit_chore(change)
        rest_after(started)
