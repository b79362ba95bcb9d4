"""Commits an action's handler together with its item, or neither."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy import event
from sqlalchemy.orm import Session, SessionTransaction

from ... import tenants
from ...db.changes import UsersChange
from ...db.database import Database
from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Statement, given
from ...db.writer import Writer
from ...errors import NotificationsError
from ...host import flushes, sessions
from ...inbox import read
from ...inbox.selection import Selection
from .clicks import Click, delete_click

T = TypeVar("T")


class TooLate(NotificationsError):
    """Another click has the item or has acted on it, or it is gone."""

    def __init__(self, *, is_gone: bool) -> None:
        super().__init__(f"The notification is {'gone' if is_gone else 'already acted on'}.")
        self.is_gone = is_gone


@dataclass(frozen=True, slots=True)
class MarkActed(UsersChange):
    """It waits for the commit like any change. A row locked before its user would deadlock."""

    id: int
    action: str

    def unread_after(self, reader: Reader) -> int:
        return read.unread_if(reader, Selection(self.user_id, ids=[self.id]), as_unread=False)

    def apply(self, writer: Writer) -> None:
        if not writer.count(_mark_acted, action=self.action, id=self.id, user_id=self.user_id):
            raise TooLate(is_gone=read.one(writer, self.user_id, self.id) is None)
        writer.send(delete_click, "any", id=self.id)
        writer.wakeups.inbox.append(self.user_id)


def _mark_acted(sql: Sql) -> Statement:
    inbox, item = sql.tables.notifications, sql.tables.notifications.c
    is_open = item.id == given("id"), item.user_id == given("user_id"), item.acted.is_(None)
    read_at = sa.func.coalesce(item.read_at, sql.now)
    return inbox.update().where(*is_open).values(acted=given("action"), read_at=read_at)


def act(database: Database, mark: MarkActed, handle: Callable[[], T]) -> tuple[T, int]:
    """Returns the handler's result, and the user's unread count."""
    session, store, backend = database.host.session, database.current_store(), database.backend
    hosts_to_commit = sessions.is_in_with_block(session)
    sessions.begin(session)
    with database.connected() as connection:
        unread = mark.unread_after(store.reader(connection))
        # Only the request's own transaction has any role or policy that a tenant's tables need.
        is_apart = not (
            store.tenant or backend.has_one_connection or database.joins_outer_transaction()
        )
        if is_apart and not backend.allows_another_writer(connection):
            is_apart = not hosts_to_commit
            if is_apart:
                session.commit()  # as our other routes do, or SQLite's lock would last the handler
                sessions.begin(session)
    click = Click(store, mark.user_id, mark.id, None if is_apart else connection)
    if not click.take():
        raise TooLate(is_gone=False)
    if hosts_to_commit:
        _give_back_unless_committed(session, click)
    try:
        if hosts_to_commit:
            database.add(mark)
            return handle(), unread
        with _in_the_first_commit(database, mark):
            result = handle()
            sessions.begin(session)
            session.commit()
    except BaseException:
        session.rollback()
        if not hosts_to_commit:
            click.give_back()
        raise
    finally:
        sessions.begin(session)  # for a teardown function to commit
    if not store.tenant:
        with database.connected() as connection:
            unread = read.unread(store.reader(connection), Selection(mark.user_id))
    return result, unread


def _give_back_unless_committed(session: Session, click: Click) -> None:
    """Watch a transaction that the host will end, after our view has returned."""
    undone, watched = flushes.undone(session), session.get_transaction()

    @event.listens_for(session, "after_transaction_end")
    def give_back(session: Session, transaction: SessionTransaction) -> None:
        if transaction is watched and undone():
            click.give_back()


@contextmanager
def _in_the_first_commit(database: Database, mark: MarkActed) -> Iterator[None]:
    """It joins only as a commit begins, since the handler may roll back and go on."""
    is_committed = False

    def before_commit(session: Session) -> None:
        if not (is_committed or session.in_nested_transaction()):
            # Ahead of the handler's own calls, which may remove the item.
            with tenants.chosen(tenant):
                database.add(mark, session, first=True)

    def after_commit(session: Session) -> None:
        nonlocal is_committed
        is_committed = is_committed or not session.in_nested_transaction()

    session, tenant = database.host.session, database.tenants.current()
    listeners = {"before_commit": before_commit, "after_commit": after_commit}
    for name, listener in listeners.items():
        event.listen(session, name, listener)
    try:
        yield
    finally:
        for name, listener in listeners.items():
            event.remove(session, name, listener)
