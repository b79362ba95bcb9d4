"""Tells, by SQLAlchemy's events, which session is flushing or committing in the current code."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

from sqlalchemy import event
from sqlalchemy.orm import Session, SessionTransaction


class _Work(NamedTuple):
    """A flush or a commit, which lasts for as long as its transaction is active."""

    transaction: weakref.ref[SessionTransaction]
    is_before_a_flush: bool
    handling: int  # the id of the exception that was being handled as it began


_works: ContextVar[tuple[_Work, ...]] = ContextVar("sse_notifications_works", default=())
# For each transaction that `undone` was asked to watch, whether it has committed.
_committed: weakref.WeakKeyDictionary[SessionTransaction, bool] = weakref.WeakKeyDictionary()


def busy_session() -> Session | None:
    # No event tells that a listener has failed a commit. Whoever handles its error is outside it.
    handling = id(sys.exc_info()[1])
    for work in reversed(_works.get()):
        transaction = work.transaction()
        if transaction is None or not transaction.is_active:
            continue
        is_a_flush = transaction.parent is not None and not transaction.nested
        if is_a_flush or handling == work.handling:
            return transaction.session
    return None


def undone(session: Session) -> Callable[[], bool]:
    """Gives a function that tells whether what the session is doing now has been rolled back."""
    watched = []
    transaction = _innermost(session)
    while transaction is not None:
        if transaction.nested or transaction.parent is None:
            watched.append(transaction)
            _committed.setdefault(transaction, False)
        transaction = transaction.parent
    return lambda: any(not (each.is_active or _committed[each]) for each in watched)


def _innermost(session: Session) -> SessionTransaction | None:
    return session.get_nested_transaction() or session.get_transaction()


def _begin(transaction: SessionTransaction | None, *, is_before_a_flush: bool = False) -> None:
    if transaction is None:
        return
    others = [
        work
        for work in _works.get()
        if (other := work.transaction()) and other.is_active
        if not (work.is_before_a_flush and other.session is transaction.session)
    ]
    _works.set((*others, _Work(weakref.ref(transaction), is_before_a_flush, id(sys.exc_info()[1]))))


# Each comes before the host's own listeners, which may make the call.
@event.listens_for(Session, "before_flush", insert=True)
def _before_flush(session: Session, *rest: object) -> None:
    _begin(_innermost(session), is_before_a_flush=True)


@event.listens_for(Session, "after_transaction_create", insert=True)
def _after_transaction_create(session: Session, transaction: SessionTransaction) -> None:
    if transaction.parent is not None and not transaction.nested:  # that of a flush
        _begin(transaction)


@event.listens_for(Session, "before_commit", insert=True)
def _before_commit(session: Session) -> None:
    _begin(_innermost(session))


@event.listens_for(Session, "after_commit", insert=True)
def _after_commit(session: Session) -> None:
    if _committed and (transaction := _innermost(session)) and transaction in _committed:
        _committed[transaction] = True
