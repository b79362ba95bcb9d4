"""What SQLAlchemy's sessions know of the host's habits, and have no public way to tell."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.engine import Connection, Engine
from sqlalchemy.orm import Session
from sqlalchemy.sql import Update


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
    """Begin a transaction if there is none, which a session with ``autobegin=False`` needs."""
    if not session.in_transaction():
        session.begin()


def begins_by_itself(session: Session) -> bool:
    """SQLAlchemy 1.4 has ``autocommit`` where later releases have ``autobegin``."""
    return getattr(session, "autobegin", not getattr(session, "autocommit", False))


def is_in_with_block(session: Session) -> bool:
    """Inside ``with session.begin()``, a commit of ours would end the host's use of the session."""
    return session._trans_context_manager is not None


@contextmanager
def unnoticed(session: Session) -> Iterator[None]:
    """If the session has no transaction, it has none after this block."""
    own = None if session.in_transaction() else session.begin()
    try:
        yield
    finally:
        if own is not None:
            own.close()  # a commit or a rollback would expire the host's objects
