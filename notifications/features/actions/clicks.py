"""Lets one click at a time run an item's handler, in whichever process it arrives.

A click is a row, committed before the handler starts. A lock would end if the handler rolled back
and went on, and on SQLite it would stop every writer for as long as the handler takes.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.engine import Connection
from sqlalchemy.exc import OperationalError

from ...db.changes import Change
from ...db.pools import connect_apart
from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Statement, given
from ...db.store import Store
from ...db.writer import Users, Writer
from ...errors import log, summary
from ...inbox import read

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
        """Return False if another click has the item, or has had it."""
        try:
            return self._take()
        except OperationalError as error:
            if not self._store.backend.gave_way(error):
                raise
            # Our own transaction has lost a race. If that was to another click, say so.
            engine = self._store.backend.engine if self._within is None else self._within.engine
            with connect_apart(engine) as connection:
                if self._is_open(self._store.reader(connection)):
                    raise
            return False

    def _is_open(self, reader: Reader) -> bool:
        row = read.one(reader, self._user_id, self._item_id)
        return row is not None and row.acted is None

    def _take(self) -> bool:
        with self._connected() as reader:
            click = {"id": self._item_id, "holder": self._holder}
            reader.query(delete_click, "stale", **click)
            reader.query(_insert, until=reader.clock() + LONGEST_HANDLER, **click)
            if not reader.query(_own, **click):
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
        reader.query(delete_click, "own", id=self._item_id, holder=self._holder)

    @contextmanager
    def _connected(self) -> Iterator[Reader]:
        if self._within is not None:
            yield self._store.reader(self._within)
            return
        with connect_apart(self._store.backend.engine) as connection:
            yield self._store.reader(connection)


class DeleteStaleClicks(Change):
    """Deletes those whose process died while their handler ran."""

    @property
    def recipients(self) -> Users:
        return ()

    def apply(self, writer: Writer) -> None:
        writer.send(_delete_all_stale)


def delete_click(sql: Sql, which: str) -> Statement:
    """Delete an item's click: ``any``, the given holder's ``own``, or a ``stale`` one."""
    clicks = sql.tables.clicks
    conditions = {
        "any": sa.true(),
        "own": clicks.c.holder == given("holder"),
        "stale": clicks.c.busy_until < sql.now,
    }
    return clicks.delete().where(clicks.c.item_id == given("id"), conditions[which])


def _delete_all_stale(sql: Sql) -> Statement:
    return sql.tables.clicks.delete().where(sql.tables.clicks.c.busy_until < sql.now)


def _insert(sql: Sql) -> Statement:
    click = {"item_id": given("id"), "holder": given("holder"), "busy_until": sql.time("until")}
    return sql.or_skip(sql.insert(sql.tables.clicks).values(click))


def _own(sql: Sql) -> Statement:
    click = sql.tables.clicks.c
    return sa.select(1).where(click.item_id == given("id"), click.holder == given("holder"))
