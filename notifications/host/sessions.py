"""What SQLAlchemy's sessions know of the host's habits, and have no public way to tell."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import event
from sqlalchemy.engine import Connection, Engine
from sqlalchemy.orm import Session, SessionTransaction
from sqlalchemy.pool import QueuePool
from sqlalchemy.sql import Update

# For each transaction that `undone` was asked to watch, whether it has committed.
_committed: weakref.WeakKeyDictionary[SessionTransaction, bool] = weakref.WeakKeyDictionary()


def write_bind(session: Session, update: Update) -> Engine | Connection:
    """Where the session would send this statement in a flush."""
    with as_in_a_flush(session):
        return session.get_bind(clause=update)


@contextmanager
def as_in_a_flush(session: Session) -> Iterator[None]:
    """A ``get_bind`` that spares a replica knows a write by its class, or by ``_flushing``, as the
    recipe in SQLAlchemy's manual does. Nothing is flushed meanwhile.
    """
    flushing, session._flushing = session._flushing, True
    try:
        yield
    finally:
        session._flushing = flushing


def begin(session: Session) -> None:
    """For a session with ``autobegin=False``."""
    if not session.in_transaction():
        session.begin()


def begins_by_itself(session: Session) -> bool:
    """SQLAlchemy 1.4 has ``autocommit`` where later releases have ``autobegin``."""
    return getattr(session, "autobegin", not getattr(session, "autocommit", False))


def before_return_to_pool(connection: Connection, function: Callable[[Any], None]) -> None:
    """Call it with the driver's connection, as SQLAlchemy does to reset an isolation level."""
    pooled: Any = connection.connection
    if pooled._connection_record is not None:
        pooled._connection_record.finalize_callback.append(function)


def is_in_with_block(session: Session) -> bool:
    """Inside ``with session.begin()``, a commit of ours would end the host's use of the session."""
    return session._trans_context_manager is not None


def has_hooks(session: Session, engine: Engine) -> bool:
    """Whether host code can run, and so pick a tenant, before a new session's first query."""
    on_session: Any = session.dispatch
    on_engine: Any = engine.dispatch
    on_pool: Any = engine.pool.dispatch
    on_dialect: Any = engine.dialect.dispatch
    return bool(
        # A pool that keeps nothing connects anew for each request, perhaps to another database.
        type(engine.pool) is not QueuePool
        or on_session.after_transaction_create
        or on_session.after_begin
        or on_pool.checkout
        or on_engine.engine_connect
        or on_engine.begin
        or has_statement_hooks(session, engine)
        or on_dialect.do_execute
        or type(session).connection is not Session.connection
    )


def has_statement_hooks(session: Session, engine: Engine) -> bool:
    """Whether host code may pick a tenant only as a statement is about to run."""
    on_engine: Any = engine.dispatch
    return bool(on_engine.before_cursor_execute or has_hooks_for_constructs(session, engine))


def has_hooks_for_constructs(session: Session, engine: Engine) -> bool:
    """These never see our own statements, which are text."""
    on_session: Any = session.dispatch
    on_engine: Any = engine.dispatch
    return bool(on_session.do_orm_execute or on_engine.before_execute)


def busy_session() -> Session | None:
    """The session whose flush or commit is running the current code, through an event.

    By the stack, as no event tells that a commit has failed. It also costs other flushes nothing.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name in ("flush", "commit"):
            owner = frame.f_locals.get("self")
            if isinstance(owner, SessionTransaction) and owner.is_active:
                return owner.session
            if isinstance(owner, Session) and owner._flushing and owner.is_active:
                return owner
        frame = frame.f_back
    return None


def undone(session: Session) -> Callable[[], bool]:
    """Gives a function that tells whether what the session is doing now has been rolled back."""
    watched = []
    transaction = session.get_nested_transaction() or session.get_transaction()
    while transaction is not None:
        if transaction.nested or transaction.parent is None:
            watched.append(transaction)
            _committed.setdefault(transaction, False)
        transaction = transaction.parent
    return lambda: any(not (each.is_active or _committed[each]) for each in watched)


@event.listens_for(Session, "after_commit", insert=True)  # the host's own may commit db.session
def _after_commit(session: Session) -> None:
    if _committed:
        transaction = session.get_nested_transaction() or session.get_transaction()
        if transaction is not None and transaction in _committed:
            _committed[transaction] = True
