"""Commits the changes that a user's own request makes, at little cost to everyone else.

Such a request holds no lock for long, and no connection while it waits for others of its kind.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext

from sqlalchemy import exc
from sqlalchemy.orm import Session

from ..host import sessions
from ..slots import Slots
from .base import rest_after
from .changes import Disconnect, Mark, Remove
from .place import Place
from .storage import Storage
from .writes import Selection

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

    def save(self, change: Mark | Remove) -> int:
        """Make the change, and return its user's unread count."""
        storage = self._storage
        session = storage.database.session
        hosts_to_commit = sessions.is_in_with_block(session)
        had_transaction = session.in_transaction()
        with storage.connected() as connection:
            # A commit ends what the host has set for this request's tenant, so name the tables.
            place = storage.store.locate(connection)
            movable = place.shared and place.open_to_all
            apart = hosts_to_commit and movable and self._is_long(change)
            apart = apart and storage.store.allows_another_writer(connection)
        if apart and not storage.joins_outer_transaction():
            with closing(Session(place.engine)) as own:
                return self._save_in_steps(own, place, change)
        sessions.begin(session)
        if hosts_to_commit or not movable:
            unread = self._unread_after(change)
            storage.add(change)
            if not hosts_to_commit:
                session.commit()
        else:
            session.commit()  # which frees its connection
            unread = self._save_in_steps(session, place, change)
        if had_transaction:
            sessions.begin(session)  # for a teardown function to commit
        return unread

    def commit(self, place: Place | None, change: Disconnect) -> None:
        """In a transaction of its own, once the session's is over."""
        store = self._storage.store
        with self._slot(change.user_id) if store.has_one_writer else nullcontext():
            (store if place is None else store.at(place)).commit([change])

    def _save_in_steps(self, session: Session, place: Place, change: Mark | Remove) -> int:
        storage, user_id = self._storage, change.selection.user_id
        store = storage.store.at(place)
        up_to, more = change.selection.up_to, True
        while more:
            with self._slot(user_id):
                started, step, more = time.monotonic(), change, False
                sessions.begin(session)
                if up_to is not None:
                    # Newest first, so that what arrives meanwhile can't keep it going.
                    with storage.connected(session) as connection:
                        ids = store.reader(connection).unread_ids(user_id, up_to, ROWS_PER_COMMIT)
                    step = Mark(Selection(user_id, ids=ids), read=True)
                    up_to, more = min(ids, default=1) - 1, len(ids) == ROWS_PER_COMMIT
                storage.add(step, session, place)
                session.commit()
            if more and store.has_one_writer:
                rest_after(started)
        with storage.connected(session) as connection:
            return store.reader(connection).unread(user_id)

    def _is_long(self, change: Mark | Remove) -> bool:
        user_id, up_to = change.selection.user_id, change.selection.up_to
        with self._storage.reading() as reader:
            ids = [] if up_to is None else reader.unread_ids(user_id, up_to, ROWS_PER_COMMIT)
        return len(ids) == ROWS_PER_COMMIT

    def _unread_after(self, change: Mark | Remove) -> int:
        """For a change that is applied when we can no longer ask."""
        chosen = change.selection
        with self._storage.reading() as reader:
            if chosen.ids is None:
                return reader.unread(chosen.user_id, above=chosen.up_to)
            as_unread = isinstance(change, Mark) and not change.read
            return reader.unread_with(chosen.user_id, chosen.ids, as_unread=as_unread)

    @contextmanager
    def _slot(self, user_id: str) -> Iterator[None]:
        lock = self._storage.store.lock_of(user_id)
        with ExitStack() as held:
            for slots in (self._locks.setdefault(lock, _new_slots(1)), self._slots):
                _take(slots)
                held.callback(slots.give_back)
            yield


def _new_slots(count: int) -> Slots:
    return Slots(count, seconds=WAIT_SECONDS, warning=_BUSY)


def _take(slots: Slots) -> None:
    if not slots.take():
        raise exc.TimeoutError("other changes are still waiting for the database")
