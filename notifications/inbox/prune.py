"""Deletes old notifications, in transactions so short that writers hardly wait."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import Any

import sqlalchemy as sa

from ..db import ids
from ..db.changes import Change
from ..db.reader import Reader
from ..db.sql import Sql
from ..db.statements import Builder, Statement, given
from ..db.store import Store, rest_after
from ..db.writer import Users, Writer
from .edit import delete
from .selection import Selection, Shape, has_prefix, table_of, where
from .shared import EVERYONE


@dataclass(frozen=True)
class Batch:
    ids_passed: int
    pruned: int


class Pruner:
    """Walks each primary key once, so it needs no index of its own and never rereads a row."""

    def __init__(
        self,
        store: Store,
        created_before: datetime,
        size: int,
        *,
        include_unread: bool,
        prefix: str,
    ) -> None:
        """Only the users whose ids have the ``prefix`` lose any."""
        self._store = store
        self._kinds = (
            Selection(None, is_settled=None if include_unread else True),
            Selection(None, is_settled=True, archived=True),
        )
        self.size, self.include_unread = size, include_unread
        self.cutoff = created_before.astimezone(timezone.utc)
        self._values = {"size": size, "prefix": prefix, "cutoff": self.cutoff}
        # The end is fixed now, or a busy table would never let the walk finish.
        with self.reading() as reader:
            store.require_migrated(reader)
            self._ids = [ids.in_use(reader, bool(kind.archived)) for kind in self._kinds]

    @property
    def ids_to_pass(self) -> int:
        return sum(map(len, self._ids))

    def batches(self, *, dry_run: bool) -> Iterator[Batch]:
        for kind, in_use in zip(self._kinds, self._ids, strict=True):
            after, last = in_use.start - 1, in_use.stop - 1
            while after < last:
                [(end,)] = self.read(_end_of_batch, kind.shape, after=after)
                through = last if end is None else min(end, last)
                old = self.read(_old, kind.shape, after=after, through=through)
                pruned = self._delete(dict(old), kind) if old and not dry_run else len(old)
                yield Batch(through - after, pruned)
                after = through
        for feature in () if dry_run else self._store.features:
            feature.prune(self)

    def walk(self, builder: Builder) -> Iterator[Sequence[Any]]:
        """Batches of a query that takes ``after`` and ``size``, in the order of its first text."""
        after = ""
        while rows := self.read(builder, after=after):
            yield rows
            after = rows[-1][0]

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self._store.backend.connect_for_chore(locking=False) as connection:
            yield self._store.reader(connection)

    def commit(self, change: Change) -> None:
        started = time.monotonic()
        self._store.commit_chore(change)
        rest_after(started)

    def read(self, builder: Builder, *options: Shape, **values: object) -> Sequence[Any]:
        """The query is also given ``size``, ``prefix`` and ``cutoff``."""
        with self.reading() as reader:
            return reader.query(builder, *options, **self._values, **values)

    def _delete(self, owners: dict[int, str], kind: Selection) -> int:
        self.commit(change := _DeleteOld(owners, kind))
        return change.deleted


def _end_of_batch(sql: Sql, shape: Shape) -> Statement:
    id = table_of(sql, shape).c.id
    batch = sa.select(id).where(id > given("after")).order_by(id).limit(given("size")).subquery()
    return sa.select(sa.func.max(batch.c.id))


def _old(sql: Sql, shape: Shape) -> Statement:
    item = table_of(sql, shape).c
    return sa.select(item.id, item.user_id).where(
        item.id > given("after"),
        item.id <= given("through"),
        item.created_at < sql.time("cutoff"),
        has_prefix(item.user_id),
        item.user_id != EVERYONE,  # an announcement lasts until it expires
        where(sql, shape),
    )


@dataclass
class _DeleteOld(Change):
    owners: dict[int, str]  # the user of each id
    kind: Selection
    deleted: int = 0

    @property
    def recipients(self) -> Users:
        return self.owners.values()

    def apply(self, writer: Writer) -> None:
        # Asked again under the lock: one of them may have been marked unread or snoozed since.
        self.deleted = delete(writer, replace(self.kind, ids=list(self.owners)))
        if self.deleted and not self.kind.is_settled:
            writer.wakeups.inbox += self.owners.values()
