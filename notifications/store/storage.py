"""The store, as the application's current session reaches it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from sqlalchemy.engine import Connection

from ..errors import log
from ..host.database import Context, HostDatabase
from . import open_store, pending
from .base import Store
from .changes import Change
from .reads import Reader
from .tables import USE_A_PREFIX, Tables


class Storage:
    def __init__(self, database: HostDatabase, tables: Tables, context: Context) -> None:
        self.database = database
        self.tables = tables
        self.context = context
        self.observers: list[pending.OnCommit] = []
        # Lets a session that routes reads and writes apart pick the database that takes writes.
        self._a_write = tables.notifications.insert()

    @cached_property
    def store(self) -> Store:
        # Not before first use, as db.init_app and the host's models may come after ours.
        if name := self.tables.redefined():
            log.warning("The application has redefined the table %r. %s", name, USE_A_PREFIX)
        return open_store(self.database.engine, self.tables)

    def add(self, change: Change) -> None:
        """It takes effect when the session commits."""
        pending.add(self.database.session, self.store, change, self._committed)

    def connection(self) -> Connection:
        return self.database.session.connection(bind_arguments={"clause": self._a_write})

    def reader(self) -> Reader:
        return self.store.reader(self.connection())

    def joins_outer_transaction(self) -> bool:
        """True in a test that rolls back: no other connection can see what the session wrote."""
        return isinstance(self.database.session.get_bind(clause=self._a_write), Connection)

    def _committed(self, connection: Connection, changes: Sequence[Change]) -> None:
        for observer in self.observers:
            observer(connection, changes)
