"""Holds changes on a session until it commits, and drops those that it rolls back.

They are applied from the *connection's* commit event. That comes after every listener and flush
of the host, so the host sees its session as it would without us, a call made from one of those
listeners is in time, and a commit with nothing pending runs none of this.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from sqlalchemy import event
from sqlalchemy.engine import Connection
from sqlalchemy.orm import Session, SessionTransaction

from .. import validate
from ..errors import log
from .base import Store
from .changes import Change, Lock

# In a session's info: a _Pending for each connection, as get_bind may give each tenant its own.
_KEY = "sse_notifications"

OnCommit = Callable[[Connection, Sequence[Change]], None]


def add(
    session: Session, connection: Connection, store: Store, change: Change, on_commit: OnCommit
) -> None:
    if connection not in session.info.get(_KEY, ()):
        store.check_connection(connection)
        session.info.setdefault(_KEY, {})[connection] = _Pending(store, connection, on_commit)
    session.info[_KEY][connection].add(change, session.get_nested_transaction())


class _Pending:
    """The changes of one outermost transaction on one connection."""

    def __init__(self, store: Store, connection: Connection, on_commit: OnCommit) -> None:
        self.store = store
        self.connection = connection
        self.on_commit = on_commit
        self.changes: list[Change] = []
        # For the first changes, the store that names the tables which they were meant for.
        self.pinned: list[Store] = []
        self.applied: list[Change] = []
        self.recipients = 0
        # For each open savepoint, the number of changes and recipients before it.
        self.savepoints: dict[SessionTransaction, tuple[int, int]] = {}
        self.abandoned = 0  # changes in savepoints that were closed with no rollback
        event.listen(connection, "commit", self.apply)
        if store.switches_tables is not None:
            event.listen(connection, "before_cursor_execute", self._before_statement)

    def add(self, change: Change, savepoint: SessionTransaction | None) -> None:
        if self.recipients + change.size > validate.MAX_RECIPIENTS:
            raise validate.too_many_recipients()
        while savepoint is not None and savepoint not in self.savepoints:
            if savepoint.nested:
                self.savepoints[savepoint] = (len(self.changes), self.recipients)
            savepoint = savepoint.parent
        self.changes.append(change)
        self.recipients += change.size

    def discard(self, savepoint: SessionTransaction | None) -> int:
        """What was added since the savepoint began; with None, everything."""
        before = len(self.changes)
        kept, self.recipients = (
            (0, 0)
            if savepoint is None
            else self.savepoints.get(savepoint, (before, self.recipients))
        )
        del self.changes[kept:], self.pinned[kept:]
        return before - len(self.changes)

    def _before_statement(
        self, connection: Connection, cursor: object, statement: str, *rest: object
    ) -> None:
        """A host that moves on to the next tenant must not take the last one's calls along."""
        loose, pattern = len(self.changes) - len(self.pinned), self.store.switches_tables
        if loose and pattern is not None and pattern.search(statement):
            self.pinned += [self.store.at(self.store.locate(connection))] * loose

    def apply(self, connection: Connection, committing: bool = True) -> None:
        changes, stores, self.changes, self.pinned = self.changes, self.pinned, [], []
        self.savepoints.clear()
        stores += [self.store] * (len(changes) - len(stores))
        runs = groupby(zip(stores, changes, strict=True), key=lambda pair: pair[0])
        work = [(store, [change for _, change in run]) for store, run in runs]
        if len(work) > 1:  # all locks at once, or two such commits could take them in any order
            work.insert(0, (self.store, [Lock(change.recipients) for change in changes]))
        try:
            for store, run in work:
                store.apply(connection, run, committing=committing)
        except BaseException:
            # SQLAlchemy takes a failed commit to have ended the transaction. Make that so, or
            # the host's writes and our locks would go back to the pool still open.
            if committing and not connection.invalidated:
                try:
                    connection.connection.rollback()
                except Exception:
                    connection.invalidate()
            raise
        self.applied += changes

    def close(self) -> None:
        if not self.connection.closed:
            event.remove(self.connection, "commit", self.apply)
            if self.store.switches_tables is not None:
                event.remove(self.connection, "before_cursor_execute", self._before_statement)
        # The connection's listeners refer back to this object: don't leave that to the collector.
        del self.connection


def _of(session: Session) -> Iterable[_Pending]:
    return session.info[_KEY].values() if _KEY in session.info else ()


@event.listens_for(Session, "after_commit")
def _after_commit(session: Session) -> None:
    for pending in _of(session):
        if savepoint := session.get_nested_transaction():
            pending.savepoints.pop(savepoint, None)  # released: its changes are now its parent's
            continue
        # A session that joined an outer transaction, as in a test, never commits the connection.
        if pending.connection.in_transaction():
            pending.apply(pending.connection, committing=False)
        if pending.applied:
            pending.store.committed()
            pending.on_commit(pending.connection, pending.applied)


@event.listens_for(Session, "after_rollback")
def _after_rollback(session: Session) -> None:
    for pending in _of(session):
        pending.abandoned = 0  # a rollback first closes the savepoints inside it
        pending.discard(session.get_nested_transaction())


@event.listens_for(Session, "after_transaction_end")
def _after_transaction_end(session: Session, transaction: SessionTransaction) -> None:
    for pending in _of(session):
        if transaction in pending.savepoints:
            pending.abandoned += pending.discard(transaction)
            del pending.savepoints[transaction]
        elif transaction.parent is None:
            if discarded := len(pending.changes) + pending.abandoned:
                log.warning(
                    "Discarded %d notification call(s): the session ended with no commit. "
                    "Call db.session.commit() after notify() and the other changes.",
                    discarded,
                )
            pending.close()
    if transaction.parent is None:
        session.info.pop(_KEY, None)
