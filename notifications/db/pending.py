"""Holds changes on a session until it commits, and drops those that it rolls back.

They are applied from the *connection's* commit event. That comes after every listener and flush
of the host, so the host sees its session as it would without us, a call made from one of those
listeners is in time, and a commit with nothing pending runs none of this.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import event
from sqlalchemy.engine import Connection
from sqlalchemy.orm import Session, SessionTransaction

from .. import validate
from ..errors import log
from . import ids, rollbacks
from .changes import Change, Lock
from .sql import Sql
from .store import Store
from .writer import Removed

# In a session's info: a _Pending for each connection, as each tenant may have its own.
_KEY = "sse_notifications"


@dataclass(slots=True)
class Applied:
    """The changes that a commit made to one set of tables."""

    store: Store
    changes: list[Change]
    # For observers only: what they deleted, and the newest id before them in a tenant's own tables.
    removed: Removed
    newest_id: int | None = None


Observer = Callable[[Connection, Applied], None]


@dataclass(slots=True)
class Call:
    change: Change
    store: Store
    owes_a_check: bool  # see Reader
    # If another session's event made it: whether that session has rolled back.
    undone: Callable[[], bool] | None = None
    first: bool = False  # it is applied before the others
    is_rolled_back: bool = False  # with a savepoint of the connection's


def is_holding(session: Session, connection: Connection) -> bool:
    return connection in session.info.get(_KEY, ())


def add(session: Session, connection: Connection, call: Call, observers: list[Observer]) -> None:
    if not is_holding(session, connection):
        session.info.setdefault(_KEY, {})[connection] = _Pending(connection, observers)
    session.info[_KEY][connection].add(call, session.get_nested_transaction())


def count_waiting(session: Session, tally: object) -> int:
    """The session holds at most this many changes with this tally. It costs nothing to ask."""
    return sum(pending.tallies[tally] for pending in _of(session))


def waiting(session: Session, sql: Sql, *kinds: type) -> list[Change]:
    """List the changes of these kinds that the session holds for one set of tables."""
    holders = [each for each in _of(session) if any(issubclass(k, kinds) for k in each.kinds)]
    calls = [call for pending in holders for call in pending.wanted()]
    return [c.change for c in calls if c.store.sql is sql and isinstance(c.change, kinds)]


class _Pending:
    """The calls of one outermost transaction on one connection."""

    def __init__(self, connection: Connection, observers: list[Observer]) -> None:
        self.connection = connection
        self.observers = observers
        self.calls: list[Call] = []
        self.applied: list[Applied] = []
        self.recipients = 0
        self.tallies: Counter[object] = Counter()
        self.kinds: set[type[Change]] = set()
        # For each open savepoint, the number of calls and recipients before it.
        self.savepoints: dict[SessionTransaction, tuple[int, int]] = {}
        self.connection_savepoints: _ConnectionSavepoints | None = None
        self.abandoned = 0  # calls in savepoints that were closed with no rollback
        self.silent_rollbacks = rollbacks.count(connection)
        event.listen(connection, "commit", self.apply)

    def add(self, call: Call, savepoint: SessionTransaction | None) -> None:
        self._drop_if_rolled_back()
        if self.recipients + call.change.size > validate.MAX_RECIPIENTS:
            raise validate.too_many_recipients()
        while savepoint is not None and savepoint not in self.savepoints:
            if savepoint.nested:
                self.savepoints[savepoint] = (len(self.calls), self.recipients)
            savepoint = savepoint.parent
        if self.connection_savepoints is None and self.connection.in_nested_transaction():
            self.connection_savepoints = _ConnectionSavepoints(self.connection)
        if self.connection_savepoints is not None:
            self.connection_savepoints.calls.append(call)
        self.calls.append(call)
        self.recipients += call.change.size
        self.tallies[call.change.tally] += 1
        self.kinds.add(type(call.change))

    def discard(self, savepoint: SessionTransaction | None) -> int:
        """What was added since the savepoint began; with None, everything."""
        before = len(self.calls)
        kept, self.recipients = (
            (0, 0)
            if savepoint is None
            else self.savepoints.get(savepoint, (before, self.recipients))
        )
        del self.calls[kept:]
        return before - len(self.calls)

    def _drop_if_rolled_back(self) -> None:
        count = rollbacks.count(self.connection)
        if count != self.silent_rollbacks:
            self.silent_rollbacks = count
            self.discard(None)
            self.savepoints.clear()

    def wanted(self) -> list[Call]:
        return [call for call in self.made() if not call.is_rolled_back]

    def made(self) -> list[Call]:
        return [call for call in self.calls if not (call.undone and call.undone())]

    def apply(self, connection: Connection, committing: bool = True) -> None:
        self._drop_if_rolled_back()
        calls, self.calls = self.wanted(), []
        self.savepoints.clear()
        calls.sort(key=lambda call: not call.first)
        changes = [call.change for call in calls]
        runs = groupby(calls, key=lambda call: call.store)
        work = [(store, [call.change for call in run]) for store, run in runs]
        if len(work) > 1:  # all locks at once, or two such commits could take them in any order
            work.insert(0, (calls[0].store, [Lock(change.recipients) for change in changes]))
        parts = [Applied(store, run, []) for store, run in work]
        try:
            for part in parts:
                if self.observers and part.store.tenant:
                    part.newest_id = ids.highest(part.store.reader(connection))
                part.store.apply(
                    connection,
                    part.changes,
                    committing=committing,
                    owes_a_check=calls[0].owes_a_check,
                    removed=part.removed if self.observers else None,
                )
        except BaseException:
            # SQLAlchemy takes a failed commit to have ended the transaction. Make that so, or
            # the host's writes and our locks would go back to the pool still open.
            if committing and not connection.invalidated:
                try:
                    connection.connection.rollback()
                except Exception:
                    connection.invalidate()
            raise
        self.applied += parts

    def close(self) -> None:
        if not self.connection.closed:
            event.remove(self.connection, "commit", self.apply)
            if self.connection_savepoints is not None:
                self.connection_savepoints.close(self.connection)
        # The connection's listeners refer back to this object: don't leave that to the collector.
        del self.connection


class _ConnectionSavepoints:
    """Follows the savepoints that the host makes on the connection, of which no session hears.

    It is made at the first call inside one, as no savepoint can undo a call that came before it.
    """

    def __init__(self, connection: Connection) -> None:
        self.calls: list[Call] = []
        self._starts: list[int] = []  # of those that began since: the number of calls before each
        self._listeners: dict[str, Callable[..., object]] = {
            "savepoint": self._begin,
            "release_savepoint": self._end,
            "rollback_savepoint": self._roll_back,
        }
        for name, listener in self._listeners.items():
            event.listen(connection, name, listener)

    def close(self, connection: Connection) -> None:
        for name, listener in self._listeners.items():
            event.remove(connection, name, listener)

    def _begin(self, *args: object) -> None:
        self._starts.append(len(self.calls))

    def _end(self, *args: object) -> int:
        return self._starts.pop() if self._starts else 0

    def _roll_back(self, *args: object) -> None:
        start = self._end()
        for call in self.calls[start:]:
            call.is_rolled_back = True
        del self.calls[start:]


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
            pending.applied[-1].store.committed(pending.connection)
            for observer in pending.observers:
                for part in pending.applied:
                    observer(pending.connection, part)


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
            if discarded := len(pending.made()) + pending.abandoned:
                log.warning(
                    "Discarded %d notification call(s): the session ended with no commit. "
                    "Call db.session.commit() after notify() and the other changes.",
                    discarded,
                )
            pending.close()
    if transaction.parent is None:
        session.info.pop(_KEY, None)
