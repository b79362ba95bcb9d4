"""The store, as the application's current session reaches it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from sqlalchemy.engine import Connection, Engine
from sqlalchemy.exc import InvalidRequestError, PendingRollbackError, UnboundExecutionError
from sqlalchemy.orm import Session

from ..errors import ConfigurationError, log
from ..host import sessions
from ..host.database import Context, HostDatabase, is_in_memory
from . import open_store, pending
from .base import Store
from .changes import Change
from .place import Place
from .reads import Reader
from .tables import USE_A_PREFIX, Tables

SHARED_BY_TENANTS = (
    "schema_translate_map is not applied to notifications, so all tenants share one table, and "
    "users of two tenants who have the same id see each other's notifications."
)
QUALIFY_IDS = "Put the tenant in every user id, as in 'acme:1'."


class Storage:
    def __init__(self, database: HostDatabase, tables: Tables, context: Context) -> None:
        self.database = database
        self.tables = tables
        self.context = context
        self.observers: list[pending.OnCommit] = []
        self._a_write = tables.notifications.update()
        self._warned = False

    @cached_property
    def store(self) -> Store:
        # Not before first use, as db.init_app and the host's models may come after ours.
        if name := self.tables.redefined():
            log.warning("The application has redefined the table %r. %s", name, USE_A_PREFIX)
        return open_store(self.database.engine, self.tables)

    def add(
        self, change: Change, session: Session | None = None, place: Place | None = None
    ) -> None:
        """It takes effect when the session commits, in the tables that it reaches now."""
        store = self.store if place is None else self.store.at(place)
        session = session or self._calling_session()
        if session.twophase:
            raise ConfigurationError(
                "Notifications can't join a two-phase commit: PostgreSQL can't prepare a NOTIFY.",
                fix="Remove twophase from session_options.",
            )
        try:
            connection = self._connection(session)
        except InvalidRequestError as error:
            ended = session.get_transaction()
            if isinstance(error, PendingRollbackError) or ended is None or ended.is_active:
                raise
            log.warning(
                "Discarded a notification call made after the commit, as from an after_commit "
                "listener. Make the call before the commit."
            )
            return
        pending.add(session, connection, store, change, self._committed)

    @contextmanager
    def connected(self, session: Session | None = None) -> Iterator[Connection]:
        """The session's connection to the database that takes its writes. A replica may lag."""
        session = session or self.database.session
        # With autobegin=False, the host expects no transaction that it didn't begin itself.
        own = None if session.autobegin or session.in_transaction() else session.begin()
        try:
            yield self._connection(session)
        finally:
            if own is not None:
                own.close()  # a commit or a rollback would expire the host's objects

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self.connected() as connection:
            yield self.store.reader(connection)

    def locate(self) -> Place:
        with self.connected() as connection:
            return self.store.locate(connection)

    def is_unused_and_plain(self) -> bool:
        """Whether it is certain, with no query, that the session reaches the listener's tables.

        Ask before anything else of ours touches the session.
        """
        if self.database.has_session():
            return False
        session, engine = self.database.session, self.store.engine
        return (
            self._bind(session) is engine
            and not session.in_transaction()
            and not sessions.has_hooks(session, engine)
            and not self.is_translated(engine)
        )

    def joins_outer_transaction(self) -> bool:
        """True in a test that rolls back: no other connection can see what the session wrote."""
        return isinstance(self._bind(self.database.session), Connection)

    def is_translated(self, bind: Engine | Connection) -> bool:
        translated = bind.get_execution_options().get("schema_translate_map") or {}
        schema = self.tables.notifications.schema
        return bool(translated.get(schema, schema) != schema)

    def _bind(self, session: Session) -> Engine | Connection:
        return sessions.write_bind(session, self._a_write)

    def _connection(self, session: Session) -> Connection:
        connection = session.connection(bind_arguments={"bind": self._bind(session)})
        self.store.require_same_kind(connection)
        if not self._warned and self.is_translated(connection):
            self._warned = True
            log.warning("%s %s", SHARED_BY_TENANTS, QUALIFY_IDS)
        return connection

    def _calling_session(self) -> Session:
        """A call from a model's event belongs to the transaction that fired the event."""
        own, other = self.database.session, sessions.busy_session()
        if other is None or other is own:
            return own
        try:
            theirs, ours = self._bind(other).engine, self._bind(own).engine
        except UnboundExecutionError:
            return own
        same = theirs.pool is ours.pool or (theirs.url == ours.url and not is_in_memory(ours))
        return other if same else own

    def _committed(self, connection: Connection, changes: Sequence[Change]) -> None:
        for observer in self.observers:
            observer(connection, changes)
