"""How work that has no request reaches the tables."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from ..host import sessions
from ..inbox.read import Reader
from .changes import Change
from .database import Storage
from .store import Store, rest_after


class Access(Protocol):
    def reading(self) -> AbstractContextManager[Reader]: ...

    def commit(self, change: Change) -> None: ...


class HomeAccess:
    """By the tables' full names: a pooled connection may have its last request's tenant."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._at_home: Store | None = None

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self._home() as store, store.borrow() as reader:
            yield reader

    def commit(self, change: Change) -> None:
        started = time.monotonic()
        with self._home() as store:
            store.commit_chore(change)
        if store.has_one_writer:
            rest_after(started)

    @contextmanager
    def _home(self) -> Iterator[Store]:
        store = self._at_home = self._at_home or self._store.at(self._store.home())
        try:
            yield store
        except Exception:
            self._at_home = None  # after a failure it is looked for again
            raise


class SessionAccess:
    """For tests, whose rows no other connection may see."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self._storage.reading() as reader:
            yield reader

    def commit(self, change: Change) -> None:
        session = self._storage.database.session
        sessions.begin(session)
        self._storage.add(change)
        session.commit()
