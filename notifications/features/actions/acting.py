"""Commits an action's handler together with its item, or neither."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import event
from sqlalchemy.orm import Session, SessionTransaction

from ...db.changes import Change
from ...db.database import Storage
from ...db.place import Place
from ...db.writer import Users, Writer
from ...errors import NotificationsError
from ...host import sessions
from ...inbox.read import Reader
from ...inbox.selection import Selection
from .clicks import Click

T = TypeVar("T")


class TooLate(NotificationsError):
    """Another click has the item or has acted on it, or it is gone."""

    def __init__(self, *, is_gone: bool) -> None:
        super().__init__(f"The notification is {'gone' if is_gone else 'already acted on'}.")
        self.is_gone = is_gone


@dataclass
class Claim(Change):
    """It waits for the commit like any change. A row locked before its user would deadlock."""

    user_id: str
    id: int
    action: str

    @property
    def recipients(self) -> Users:
        return [self.user_id]

    def unread_after(self, reader: Reader, user_id: str) -> int:
        return reader.unread_with(Selection(user_id, ids=[self.id]), as_unread=False)

    def apply(self, writer: Writer) -> None:
        sql = writer.sql
        if not writer.count(
            f"UPDATE {sql.table} SET acted = :action, read_at = coalesce(read_at, {sql.now}) "
            "WHERE id = :id AND user_id = :user AND acted IS NULL",
            {"action": self.action, "id": self.id, "user": self.user_id},
        ):
            raise TooLate(is_gone=writer.reader.one(self.user_id, self.id) is None)
        writer.send(f"DELETE FROM {sql.clicks} WHERE item_id = :id", {"id": self.id})
        writer.wakeups.inbox.append(self.user_id)


def act(storage: Storage, claim: Claim, handle: Callable[[], T]) -> tuple[T, int]:
    """Returns the handler's result, and the user's unread count."""
    session, store = storage.database.session, storage.current_store()
    hosts_to_commit = sessions.is_in_with_block(session)
    sessions.begin(session)
    with storage.connected() as connection:
        # A commit ends what the host has set for this request's tenant, so name the tables.
        place = store.locate(connection)
        unread = claim.unread_after(store.reader(connection), claim.user_id)
        is_apart = place.is_movable and not (
            store.has_one_connection or storage.joins_outer_transaction()
        )
        if is_apart and not store.allows_another_writer(connection):
            is_apart = not hosts_to_commit
            if is_apart:
                session.commit()  # as our other routes do, or SQLite's lock would last the handler
                sessions.begin(session)
    click = Click(store.at(place), claim.user_id, claim.id, None if is_apart else connection)
    if not click.take():
        raise TooLate(is_gone=False)
    if hosts_to_commit:
        _give_back_unless_committed(session, click)
    try:
        if hosts_to_commit:
            storage.add(claim)
            return handle(), unread
        with _in_the_first_commit(storage, claim, place):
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
    if place.is_movable:
        with storage.reading(place) as reader:
            unread = reader.unread(Selection(claim.user_id))
    return result, unread


def _give_back_unless_committed(session: Session, click: Click) -> None:
    """For a transaction that the host will end, after our view has returned."""
    undone, watched = sessions.undone(session), session.get_transaction()

    @event.listens_for(session, "after_transaction_end")
    def give_back(session: Session, transaction: SessionTransaction) -> None:
        if transaction is watched and undone():
            click.give_back()


@contextmanager
def _in_the_first_commit(storage: Storage, claim: Claim, place: Place) -> Iterator[None]:
    """It joins only as a commit begins, since the handler may roll back and go on."""
    is_committed = False

    def before_commit(session: Session) -> None:
        if not (is_committed or session.in_nested_transaction()):
            # Ahead of the handler's own calls, which may remove the item.
            storage.add(claim, session, place, first=True)

    def after_commit(session: Session) -> None:
        nonlocal is_committed
        is_committed = is_committed or not session.in_nested_transaction()

    session = storage.database.session
    listeners = {"before_commit": before_commit, "after_commit": after_commit}
    for name, listener in listeners.items():
        event.listen(session, name, listener)
    try:
        yield
    finally:
        for name, listener in listeners.items():
            event.remove(session, name, listener)
