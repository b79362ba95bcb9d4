"""What SQLAlchemy's sessions know of the host's habits, and have no public way to tell."""

from __future__ import annotations

import weakref
from contextvars import ContextVar
from typing import Any

from sqlalchemy import event
from sqlalchemy.engine import Connection, Engine
from sqlalchemy.orm import Session, SessionTransaction
from sqlalchemy.pool import QueuePool
from sqlalchemy.sql import Update

# The sessions that were last seen flushing or committing here, innermost last.
_seen: ContextVar[tuple[weakref.ref[Session], ...]] = ContextVar("busy_sessions", default=())
_committing: weakref.WeakSet[Session] = weakref.WeakSet()


def write_bind(session: Session, update: Update) -> Engine | Connection:
    """Where the session would send this statement in a flush.

    A ``get_bind`` that spares a replica knows a write by its class, or by ``_flushing``, as the
    recipe in SQLAlchemy's manual does.
    """
    flushing, session._flushing = session._flushing, True
    try:
        return session.get_bind(clause=update)
    finally:
        session._flushing = flushing


def begin(session: Session) -> None:
    """For a session with ``autobegin=False``."""
    if not session.in_transaction():
        session.begin()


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
        or on_engine.before_cursor_execute
        or on_dialect.do_execute
        or type(session).connection is not Session.connection
    )


def busy_session() -> Session | None:
    """The session whose flush or commit is running the current code, through an event."""
    return next(filter(_is_busy, (ref() for ref in reversed(_seen.get()))), None)


def _is_busy(session: Session | None) -> bool:
    return session is not None and (session._flushing or session in _committing)


# Each goes before the host's own listeners, which may notify.
@event.listens_for(Session, "before_flush", insert=True)
def _before_flush(session: Session, *rest: object) -> None:
    outer = [ref for ref in _seen.get() if ref() is not session and _is_busy(ref())]
    _seen.set((*outer, weakref.ref(session)))


@event.listens_for(Session, "before_commit", insert=True)
def _before_commit(session: Session) -> None:
    _committing.add(session)
    _before_flush(session)


@event.listens_for(Session, "after_commit", insert=True)
@event.listens_for(Session, "after_rollback", insert=True)
def _after_commit_or_rollback(session: Session) -> None:
    _committing.discard(session)


@event.listens_for(Session, "after_transaction_end")
def _after_transaction_end(session: Session, transaction: SessionTransaction) -> None:
    if transaction.parent is None:  # closed after a listener of the host's had raised
        _committing.discard(session)
