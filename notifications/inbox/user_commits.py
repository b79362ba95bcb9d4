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

from ..db.changes import Change
from ..db.database import Database
from ..db.pools import share_of
from ..db.store import rest_after
from ..host import sessions
from ..slots import Slots
from ..tenants import has_own_tables
from . import read
from .edit import Mark
from .selection import Selection

ROWS_PER_COMMIT = 1000
WAIT_SECONDS = 30.0

_BUSY = "Requests waited %g seconds to change an inbox. Look for a long write to the database."


class UserCommits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._slots = _new_slots(share_of(database.backend.engine))
        self._blocks = _new_slots(share_of(database.backend.engine))
        # One request at a time waits for each database lock, to leave slots for the rest.
        self._locks: dict[int, Slots] = {}

    def admit(self) -> Slots | None:
        """Call it before the login is checked, and give back what it returns as the request ends.

        Inside the host's ``with session.begin()``, a request can't let go of its connection, so
        it has to wait before it takes one.
        """
        host = self._database.host
        if not (host.has_session() and sessions.is_in_with_block(host.session)):
            return None
        _take(self._blocks)
        return self._blocks

    def save(self, user_id: str, change: Change) -> int:
        """Make a user's change, and return their unread count."""
        database, backend = self._database, self._database.backend
        session = database.host.session
        hosts_to_commit = sessions.is_in_with_block(session)
        had_transaction = session.in_transaction()
        # A commit ends any role or policy that the host has set for a tenant's own tables.
        can_move = not has_own_tables(database.tenants.current())
        if can_move and hosts_to_commit and self._is_long(change):
            with database.connected() as connection:
                apart = backend.allows_another_writer(connection)
            if apart and not database.joins_outer_transaction():
                with closing(Session(backend.engine)) as own:
                    return self._save_in_steps(own, user_id, change)
        sessions.begin(session)
        if can_move and not hosts_to_commit:
            database.require_reachable()  # while the session is still as the request has set it
            session.commit()  # which frees its connection
            unread = self._save_in_steps(session, user_id, change)
        else:
            with database.reading() as reader:
                after = change.unread_after(reader)
                unread = read.unread(reader, Selection(user_id)) if after is None else after
            database.add(change)
            if not hosts_to_commit:
                session.commit()
        if had_transaction:
            sessions.begin(session)  # for a teardown function to commit
        return unread

    def commit(self, user_id: str, changes: Sequence[Change]) -> None:
        """Commit to the shared tables in a transaction of its own, once the session's is over."""
        with self._slot(user_id) if self._database.backend.has_one_writer else nullcontext():
            self._database.home.store().commit(changes)

    def _save_in_steps(self, session: Session, user_id: str, change: Change) -> int:
        database = self._database
        left, more = _all_up_to(change), True
        while more:
            with self._slot(user_id):
                started, step, more = time.monotonic(), change, False
                sessions.begin(session)
                if left is not None:
                    # Newest first, so that what arrives meanwhile can't keep it going.
                    with database.connected(session) as connection:
                        reader = database.home.store().reader(connection)
                        ids = read.unread_ids(reader, left, ROWS_PER_COMMIT)
                    step = Mark(Selection(user_id, ids=ids), read=True)
                    left = replace(left, up_to=min(ids, default=1) - 1)
                    more = len(ids) == ROWS_PER_COMMIT
                database.add_as_checked(step, session)
                session.commit()
            if more and database.backend.has_one_writer:
                rest_after(started)
        with database.connected(session) as connection:
            return read.unread(database.home.store().reader(connection), Selection(user_id))

    def _is_long(self, change: Change) -> bool:
        if (selection := _all_up_to(change)) is None:
            return False
        with self._database.reading() as reader:
            return len(read.unread_ids(reader, selection, ROWS_PER_COMMIT)) == ROWS_PER_COMMIT

    @contextmanager
    def _slot(self, user_id: str) -> Iterator[None]:
        lock = self._database.backend.lock_of(user_id)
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
