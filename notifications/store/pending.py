"""Holds changes on a session until it commits, and drops those that it rolls back.

They are applied from the *connection's* commit event. That comes after every listener and flush
of the host, so the host sees its session as it would without us, a call made from one of those
listeners is in time, and a commit with nothing pending runs none of this.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlalchemy import event
from sqlalchemy.engine import Connection
from sqlalchemy.exc import InvalidRequestError, PendingRollbackError
from sqlalchemy.orm import Session, SessionTransaction

from .. import validate
from ..errors import ConfigurationError, log
from .base import Store
from .changes import Change

_KEY = "sse_notifications"

OnCommit = Callable[[Connection, Sequence[Change]], None]


def add(session: Session, store: Store, change: Change, on_commit: OnCommit) -> None:
    if session.twophase:
        raise ConfigurationError(
            "Notifications can't join a two-phase commit, as PostgreSQL can't prepare a NOTIFY.",
            fix="Remove twophase from session_options.",
        )
    try:
        connection = session.connection(
            bind_arguments={"clause": store.tables.notifications.insert()}
        )
    except InvalidRequestError as error:
        transaction = session.get_transaction()
        if isinstance(error, PendingRollbackError) or transaction is None or transaction.is_active:
            raise
        log.warning(
            "Discarded a notification call made after the commit, as from an after_commit "
            "listener. Make the call before the commit."
        )
        return
    if _KEY not in session.info:
        store.check_connection(connection)
        session.info[_KEY] = _Pending(store, connection, on_commit)
    session.info[_KEY].add(change, session.get_nested_transaction())


class _Pending:
    """The changes of one outermost transaction."""

    def __init__(self, store: Store, connection: Connection, on_commit: OnCommit) -> None:
        self.store = store
        self.connection = connection
        self.on_commit = on_commit
        self.changes: list[Change] = []
        self.applied: list[Change] = []
        self.recipients = 0
        # For each open savepoint, the number of changes and recipients before it.
        self.savepoints: dict[SessionTransaction, tuple[int, int]] = {}
        self.abandoned = 0  # changes in savepoints that were closed with no rollback
        event.listen(connection, "commit", self.apply)

    def add(self, change: Change, savepoint: SessionTransaction | None) -> None:
        if self.recipients + change.size > validate.MAX_RECIPIENTS:
            raise validate.too_many_recipients()
        while savepoint is not None and savepoint not in self.savepoints:
            if savepoint.nested:
                self.savepoints[savepoint] = (len(self.changes), self.recipients)
            savepoint = savepoint.parent
        self.changes.append(change)
        self.recipients += change.size

    def discard(self, savepoint: SessionTransaction) -> int:
        before = len(self.changes)
        kept, self.recipients = self.savepoints.get(savepoint, (before, self.recipients))
        del self.changes[kept:]
        return before - len(self.changes)

    def apply(self, connection: Connection, committing: bool = True) -> None:
        changes, self.changes = self.changes, []
        self.savepoints.clear()
        if not changes:
            return
        try:
            self.store.apply(connection, changes, committing=committing)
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


@event.listens_for(Session, "after_commit")
def _after_commit(session: Session) -> None:
    pending: _Pending | None = session.info.get(_KEY)
    if pending is None:
        return
    if savepoint := session.get_nested_transaction():
        pending.savepoints.pop(savepoint, None)  # released: its changes are now its parent's
        return
    # A session that joined an outer transaction, as in a test, never commits the connection.
    if pending.connection.in_transaction():
        pending.apply(pending.connection, committing=False)
    if pending.applied:
        pending.store.committed()
        pending.on_commit(pending.connection, pending.applied)


@event.listens_for(Session, "after_rollback")
def _after_rollback(session: Session) -> None:
    pending: _Pending | None = session.info.get(_KEY)
    if pending is None:
        return
    pending.abandoned = 0  # a rollback first closes the savepoints inside it
    if savepoint := session.get_nested_transaction():
        pending.discard(savepoint)
    else:
        pending.changes.clear()


@event.listens_for(Session, "after_transaction_end")
def _after_transaction_end(session: Session, transaction: SessionTransaction) -> None:
    pending: _Pending | None = session.info.get(_KEY)
    if pending is None:
        return
    if transaction in pending.savepoints:
        pending.abandoned += pending.discard(transaction)
        del pending.savepoints[transaction]
    elif transaction.parent is None:
        del session.info[_KEY]
        if discarded := len(pending.changes) + pending.abandoned:
            log.warning(
                "Discarded %d notification call(s): the session ended with no commit. "
                "Call db.session.commit() after notify() and the other changes.",
                discarded,
            )
        if not pending.connection.closed:
            event.remove(pending.connection, "commit", pending.apply)
        # The connection's listener refers back to this object: don't leave that to the collector.
        del pending.connection
