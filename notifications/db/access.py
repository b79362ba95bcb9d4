"""How work that has no request reaches the tables."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager
from typing import Protocol

from ..host import sessions
from .changes import Change
from .database import Database
from .reader import Reader
from .store import rest_after


class Access(Protocol):
    def reading(self) -> AbstractContextManager[Reader]: ...

    def commit(self, change: Change) -> None: ...


class PoolAccess:
    """Takes a connection from the host's pool for each step."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def reading(self) -> AbstractContextManager[Reader]:
        return self._database.home.store().borrow()

    def commit(self, change: Change) -> None:
        started = time.monotonic()
        self._database.home.store().commit_chore(change)
        if self._database.backend.has_one_writer:
            rest_after(started)


class SessionAccess:
    """Uses the host's session, for tests, whose rows no other connection may see."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def reading(self) -> AbstractContextManager[Reader]:
        return self._database.reading()

    def commit(self, change: Change) -> None:
        session = self._database.host.session
        sessions.begin(session)
        self._database.add(change)
        session.commit()
