"""Commits the changes that a user's own request makes, at little cost to everyone else.

Such a request holds no lock for long, and no connection while it waits for others of its kind.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace

from sqlalchemy import exc
from sqlalchemy.orm import Session

from ..db.changes import Change, Mark
from ..db.database import Storage
from ..db.place import Place
from ..db.store import rest_after
from ..host import sessions
from ..slots import Slots
from .selection import Selection

ROWS_PER_COMMIT = 1000
WAIT_SECONDS = 30.0

_BUSY = "Requests waited %g seconds to change an inbox. Look for a long write to the database."


class Saver:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._slots = _new_slots(storage.store.pool_share)
        self._blocks = _new_slots(storage.store.pool_share)
        # One request at a time waits for each database lock, to leave slots for the rest.
        self._locks: dict[int, Slots] = {}

    def admit(self) -> Slots | None:
        """Call it before the login is checked, and give back what it returns as the request ends.

        Inside the host's ``with session.begin()``, a request can't let go of its connection, so
        it has to wait before it takes one.
        """
        database = self._storage.database
        if not (database.has_session() and sessions.is_in_with_block(database.session)):
            return None
        _take(self._blocks)
        return self._blocks

    def save(self, user_id: str, change: Change) -> int:
        """Make a user's change, and return their unread count."""
        storage = self._storage
        session = storage.database.session
        hosts_to_commit = sessions.is_in_with_block(session)
        had_transaction = session.in_transaction()
        with storage.connected() as connection:
            # A commit ends what the host has set for this request's tenant, so name the tables.
            store = storage.current_store()
            store.require_migrated(connection)
            place = store.locate(connection)
            apart = hosts_to_commit and place.is_movable and self._is_long(change)
            apart = apart and storage.store.allows_another_writer(connection)
        if apart and not storage.joins_outer_transaction():
            with closing(Session(place.engine)) as own:
                return self._save_in_steps(own, place, user_id, change)
        sessions.begin(session)
        if hosts_to_commit or not place.is_movable:
            with storage.reading() as reader:
                unread = change.unread_after(reader, user_id)
            storage.add(change)
            if not hosts_to_commit:
                session.commit()
        else:
            session.commit()  # which frees its connection
            unread = self._save_in_steps(session, place, user_id, change)
        if had_transaction:
            sessions.begin(session)  # for a teardown function to commit
        return unread

    def commit(self, place: Place | None, user_id: str, changes: Sequence[Change]) -> None:
        """In a transaction of its own, once the session's is over."""
        store = self._storage.store
        with self._slot(user_id) if store.has_one_writer else nullcontext():
            (store if place is None else store.at(place)).commit(changes)

    def _save_in_steps(self, session: Session, place: Place, user_id: str, change: Change) -> int:
        storage = self._storage
        store = storage.store.at(place)
        left, more = _all_up_to(change), True
        while more:
            with self._slot(user_id):
                started, step, more = time.monotonic(), change, False
                sessions.begin(session)
                if left is not None:
                    # Newest first, so that what arrives meanwhile can't keep it going.
                    with storage.connected(session) as connection:
                        ids = store.reader(connection).unread_ids(left, ROWS_PER_COMMIT)
                    step = Mark(Selection(user_id, ids=ids), read=True)
                    left = replace(left, up_to=min(ids, default=1) - 1)
                    more = len(ids) == ROWS_PER_COMMIT
                storage.add(step, session, place)
                session.commit()
            if more and store.has_one_writer:
                rest_after(started)
        with storage.connected(session) as connection:
            return store.reader(connection).unread(Selection(user_id))

    def _is_long(self, change: Change) -> bool:
        if (selection := _all_up_to(change)) is None:
            return False
        with self._storage.reading() as reader:
            return len(reader.unread_ids(selection, ROWS_PER_COMMIT)) == ROWS_PER_COMMIT

    @contextmanager
    def _slot(self, user_id: str) -> Iterator[None]:
        lock = self._storage.store.lock_of(user_id)
        with ExitStack() as held:
            for slots in (self._locks.setdefault(lock, _new_slots(1)), self._slots):
                _take(slots)
                held.callback(slots.give_back)
            yield


def _all_up_to(change: Change) -> Selection | None:
    """What "mark all read" marks. No other change of a user's can be long."""
    if isinstance(change, Mark) and change.selection.up_to is not None:
        return change.selection
    return None


def _new_slots(count: int) -> Slots:
    return Slots(count, seconds=WAIT_SECONDS, warning=_BUSY)


def _take(slots: Slots) -> None:
    if not slots.take():
        raise exc.TimeoutError("other changes are still waiting for the database")
