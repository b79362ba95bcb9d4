"""What one application owns. It lives in ``app.extensions``."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from flask import current_app
from sqlalchemy.engine import Connection
from sqlalchemy.orm import Session
from sqlalchemy.pool import QueuePool

from .delivery.hub import Hub
from .errors import ConfigurationError, log, summary
from .host.database import HostDatabase
from .meter import Meter
from .openings import Openings, Request
from .settings import Settings
from .store import open_store, pending
from .store.base import Store
from .store.changes import Change
from .store.reads import Opening, Reader
from .store.tables import USE_A_PREFIX, Tables

NAME = "sse_notifications"

UserLoader = Callable[[], object]


@dataclass
class Process:
    """What can't cross a fork, or be made before gevent has patched ``threading``."""

    hub: Hub
    openings: Openings


class State:
    def __init__(
        self,
        database: HostDatabase,
        tables: Tables,
        settings: Settings,
        meter: Meter,
        get_user_loader: Callable[[], UserLoader | None],
    ) -> None:
        self.database = database
        self.tables = tables
        self.settings = settings
        self.meter = meter
        self.get_user_loader = get_user_loader
        self.observers: list[pending.OnCommit] = []
        self._processes: dict[int, Process] = {}
        self._failing = False

    @cached_property
    def store(self) -> Store:
        # Not before first use, as db.init_app and the host's models may come after ours.
        if name := self.tables.redefined():
            log.warning("The application has redefined the table %r. %s", name, USE_A_PREFIX)
        return open_store(self.database.engine, self.tables)

    @property
    def process(self) -> Process:
        pid = os.getpid()
        if pid not in self._processes:
            store, settings = self.store, self.settings
            new_feed = partial(store.feed, settings.listen_uri)
            hub = Hub(new_feed, self._feed_lost, settings, self.meter)
            self._processes.setdefault(pid, Process(hub, self._new_openings()))
        return self._processes[pid]

    def _new_openings(self) -> Openings:
        pool = self.store.engine.pool
        share = max(1, pool.size() // 2) if isinstance(pool, QueuePool) else 2
        return Openings(self._read_openings, self.settings.max_openings or share)

    def _feed_lost(self) -> None:
        self.store.feed_lost()
        # A user loader that is stuck on a half-open connection will never give its turn back.
        self.process.openings = self._new_openings()

    @property
    def session(self) -> Session:
        return self.database.session

    def joins_outer_transaction(self) -> bool:
        """True in a test that rolls back: no other connection can see what the session wrote."""
        return isinstance(
            self.session.get_bind(clause=self.tables.notifications.insert()), Connection
        )

    def change(self, change: Change) -> None:
        pending.add(self.session, self.store, change, self._committed)

    def connection(self) -> Connection:
        return self.session.connection(
            bind_arguments={"clause": self.tables.notifications.insert()}
        )

    def reader(self) -> Reader:
        return self.store.reader(self.connection())

    def read_opening(self, user_id: str, cursor: int | None) -> Opening | None:
        """None if the database can't answer now. It needs no Flask context."""
        return self.process.openings.read(user_id, cursor)

    def _read_openings(self, requests: Sequence[Request]) -> list[Opening] | None:
        try:
            with self.store.borrow() as reader:
                openings = reader.openings(requests, self.settings.replay_limit)
        except Exception as error:
            self.report_failure(error)
            return None
        self._failing = False
        return openings

    def report_failure(self, error: BaseException) -> None:
        """Log once for an outage, not once for each of thousands of clients."""
        if not self._failing:
            self._failing = True
            log.warning(
                "Streams can't open, and their clients will retry: %s. "
                "If this lasts, run 'flask notifications doctor'.",
                summary(error).rstrip("."),
            )

    def _committed(self, connection: Connection, changes: Sequence[Change]) -> None:
        for observer in self.observers:
            observer(connection, changes)


def current_state() -> State:
    try:
        state: State = current_app.extensions[NAME]
    except KeyError:
        raise ConfigurationError(
            "This application has no notifications. Call notifier.init_app(app)."
        ) from None
    return state
