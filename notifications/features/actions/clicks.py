"""Lets one click at a time run an item's handler, in whichever process it arrives.

A click is a row, committed before the handler starts. A lock would end if the handler rolled back
and went on, and on SQLite it would stop every writer for as long as the handler takes.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy.engine import Connection
from sqlalchemy.exc import OperationalError

from ...db.store import Store
from ...errors import log, summary
from ...inbox.read import Reader
from ..outbox.backlog import clock

# After this, the handler's process is taken to have died.
LONGEST_HANDLER = timedelta(minutes=5)


class Click:
    def __init__(self, store: Store, user_id: str, item_id: int, within: Connection | None) -> None:
        """Where no other connection can write, the row is ``within`` the handler's transaction."""
        self._store = store
        self._user_id = user_id
        self._item_id = item_id
        self._within = within
        self._holder = secrets.token_hex(16)

    def take(self) -> bool:
        """False if another click has the item, or has had it."""
        try:
            return self._take()
        except OperationalError as error:
            if not self._store.gave_way(error):
                raise
            # Our own transaction has lost a race. If that was to another click, say so.
            with self._store.connect_apart() as connection:
                if self._is_open(self._store.reader(connection)):
                    raise
            return False

    def _is_open(self, reader: Reader) -> bool:
        row = reader.one(self._user_id, self._item_id)
        return row is not None and row.acted is None

    def _take(self) -> bool:
        with self._connected() as reader:
            sql, now = reader.sql, clock(reader)
            params = {
                "id": self._item_id,
                "holder": self._holder,
                "until": sql.pack_time(now + LONGEST_HANDLER),
            }
            mine = f"FROM {sql.clicks} WHERE item_id = :id"
            reader.query(f"DELETE {mine} AND busy_until < {sql.now}", params)
            reader.query(
                f"INSERT INTO {sql.clicks} (item_id, holder, busy_until) "
                f"VALUES (:id, :holder, :until) {sql.or_skip('item_id')}",
                params,
            )
            if not reader.query(f"SELECT 1 {mine} AND holder = :holder", params):
                return False
            # The commit that marks the item also deletes its click.
            if self._is_open(reader):
                return True
            self._delete(reader)
            return False

    def give_back(self) -> None:
        """Its transaction has rolled back, so the buttons work again."""
        if self._within is not None:
            return
        try:
            with self._connected() as reader:
                self._delete(reader)
        except Exception as error:  # the handler's own error matters more
            log.warning("An item's buttons stay busy for some minutes: %s", summary(error))

    def _delete(self, reader: Reader) -> None:
        reader.query(
            f"DELETE FROM {reader.sql.clicks} WHERE item_id = :id AND holder = :holder",
            {"id": self._item_id, "holder": self._holder},
        )

    @contextmanager
    def _connected(self) -> Iterator[Reader]:
        if self._within is not None:
            yield self._store.reader(self._within)
            return
        with self._store.connect_apart() as connection:
            yield self._store.reader(connection)
