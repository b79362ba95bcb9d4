"""Deletes old notifications, in transactions so short that writers hardly wait."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from sqlalchemy.engine import Connection
from sqlalchemy.exc import OperationalError

from .base import Store
from .doorbell import Rings
from .postgres import sqlstate

# A batch that waits for one lock holds others, and their writers would queue behind it.
LOCK_WAIT_MS = 100
LOCK_PATIENCE_SECONDS = 60
_LOCK_NOT_AVAILABLE = "55P03"

_WINDOW = "id > :after AND id <= :through"


@dataclass(frozen=True)
class Batch:
    ids_passed: int
    pruned: int


class Pruner:
    """Walks the primary key once, so it needs no index of its own and never rereads a row."""

    def __init__(self, store: Store, created_before: datetime, *, include_unread: bool) -> None:
        self._store = store
        self._include_unread = include_unread
        # PostgreSQL parses this form, and it sorts as text among the times that SQLite stores.
        self._cutoff = created_before.astimezone(timezone.utc).isoformat(" ", "microseconds")
        self._is_due = "created_at < :cutoff" + (
            "" if include_unread else " AND read_at IS NOT NULL"
        )
        # The end is fixed now, or a busy table would never let the walk finish.
        [(first, last)] = self._read(
            f"SELECT (SELECT min(id) FROM {store.table}), (SELECT max(id) FROM {store.table})", {}
        )
        self._ids = range(0) if first is None else range(first, last + 1)

    @property
    def ids_to_pass(self) -> int:
        return len(self._ids)

    def batches(self, size: int, *, dry_run: bool) -> Iterator[Batch]:
        table, after, last = self._store.table, self._ids.start - 1, self._ids.stop - 1
        while after < last:
            [(end,)] = self._read(
                f"SELECT max(id) FROM (SELECT id FROM {table} "
                "WHERE id > :after ORDER BY id LIMIT :size) AS batch",
                {"after": after, "size": size},
            )
            through = last if end is None else min(end, last)
            window = {"after": after, "through": through, "cutoff": self._cutoff}
            due = self._read(
                f"SELECT id, user_id FROM {table} WHERE {_WINDOW} AND {self._is_due}", window
            )
            pruned = self._delete_in_turn(due, window) if due and not dry_run else len(due)
            yield Batch(through - after, pruned)
            after = through

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        with self._store.engine.connect() as connection:
            if connection.dialect.name == "postgresql":
                # Whatever the host's level, a delete must see what committed before its lock.
                connection.execution_options(isolation_level="READ COMMITTED")
                # With no statistics, as after a restore, the planner would read and sort the
                # rest of the table for each batch.
                connection.exec_driver_sql(
                    "SELECT set_config('enable_seqscan', 'off', true), "
                    "set_config('enable_bitmapscan', 'off', true)"
                )
            yield connection

    def _read(self, sql: str, params: dict[str, Any]) -> Sequence[Any]:
        with self._connect() as connection:
            return self._store.query_on(connection)(sql, params)

    def _delete_in_turn(self, due: Sequence[Any], window: dict[str, Any]) -> int:
        deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
        while True:
            started = time.monotonic()
            try:
                return self._delete(due, window)
            except OperationalError as error:
                if sqlstate(error) != _LOCK_NOT_AVAILABLE or started > deadline:
                    raise
            finally:
                # SQLite's writers don't queue. They retry, and have to find the lock free.
                time.sleep(min(time.monotonic() - started, 1))

    def _delete(self, due: Sequence[Any], window: dict[str, Any]) -> int:
        store = self._store
        user_ids = {user_id for _, user_id in due}
        with self._connect() as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = {LOCK_WAIT_MS}")
            with store.writer(connection, user_ids, committing=True) as writer:
                # Asked again under the lock: one of them may have been marked unread since.
                deleted = writer.count(
                    f"DELETE FROM {store.table} WHERE {_WINDOW} AND {self._is_due} "
                    f"AND id IN (SELECT value FROM {store.each(':ids', 'bigint')})",
                    {**window, "ids": store.pack([id for id, _ in due])},
                )
                if deleted and self._include_unread:
                    writer.ring(Rings(inbox=sorted(user_ids)).payloads())
            connection.commit()
        return deleted
