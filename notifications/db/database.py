"""The store, as the application's current session reaches it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from weakref import WeakKeyDictionary

from sqlalchemy import literal, select
from sqlalchemy.engine import Connection, Engine
from sqlalchemy.exc import InvalidRequestError, PendingRollbackError, UnboundExecutionError
from sqlalchemy.orm import Session, SessionTransaction

from ..errors import ConfigurationError, log
from ..host import sessions
from ..host.database import Context, HostDatabase
from ..inbox.read import Reader
from ..schema import USE_A_PREFIX, Tables
from ..tenants import Tenants, has_own_tables
from . import open_store, pending
from .changes import Change
from .declarations import Declarations
from .place import Place
from .store import Store

SHARED_BY_TENANTS = (
    "schema_translate_map is not applied to notifications, so all tenants share one table, and "
    "users of two tenants who have the same id see each other's notifications."
)
DECLARE_TENANTS = "Name the current tenant with @notifier.tenant_loader."


class Storage:
    def __init__(
        self,
        database: HostDatabase,
        tables: Tables,
        context: Context,
        declarations: Declarations,
        tenants: Tenants,
    ) -> None:
        self.database = database
        self.tables = tables
        self.context = context
        self.observers: list[pending.Observer] = []
        self.declarations = declarations
        self.tenants = tenants
        self._shared_store: Store | None = None
        self._a_write = tables.notifications.update()
        self._warned = False
        self._home: Place | None = None
        self._same_tables: WeakKeyDictionary[SessionTransaction, bool] = WeakKeyDictionary()

    @cached_property
    def store(self) -> Store:
        # Not before first use, as db.init_app and the host's models may come after ours.
        if name := self.tables.redefined():
            log.warning("The application has redefined the table %r. %s", name, USE_A_PREFIX)
        store = open_store(self.database.engine, self.tables)
        store.declarations = self.declarations
        return store

    def current_store(self) -> Store:
        """The store whose SQL names the current tenant's tables, however the session is steered."""
        if not self.tenants.are_declared:
            return self.store
        if (tenant := self.tenants.current()) and has_own_tables(tenant):
            return self.store.of_one_tenant(tenant)
        if not self.store.has_schemas:
            return self.store
        if self._shared_store is None:
            home = self.store.home()
            if home.schema is None:  # there are no tables yet, so look again next time
                return self.store
            self._shared_store = self.store.at(home)
        return self._shared_store

    def add(
        self,
        change: Change,
        session: Session | None = None,
        place: Place | None = None,
        *,
        first: bool = False,
    ) -> None:
        """It takes effect when the session commits, in the tables that it reaches now."""
        store = self.current_store() if place is None else self.store.at(place)
        undone = None
        if session is None:
            session = self.database.session
            # A call from an event belongs to the transaction that fired the event.
            other = sessions.busy_session()
            if other is not None and other is not session:
                if self._reaches_the_same_tables(other):
                    session = other
                else:
                    undone = sessions.undone(other)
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
        is_settled = place is not None or self.tenants.are_declared
        call = pending.Call(change, store if is_settled else None, undone, first)
        if store.is_fresh(connection) and sessions.has_statement_hooks(session, connection.engine):
            call.store = store  # no tenant is chosen yet, so the first choice is no switch
        else:
            self._let_hooks_choose_a_tenant(session, connection)
        if not store.is_known_to_be_migrated(connection):
            self._let_hooks_choose_a_tenant(session, connection)
            store.require_migrated(connection)
        pending.add(session, connection, store, call, self.observers)

    @contextmanager
    def connected(
        self, session: Session | None = None, *, unnoticed: bool = False
    ) -> Iterator[Connection]:
        """The session's connection to the database that takes its writes. A replica may lag.

        Like a query, it may leave a transaction open, unless it has to go ``unnoticed``.
        """
        session = session or self.database.session
        # With autobegin=False, the host expects no transaction that it didn't begin itself.
        ours_to_end = (
            unnoticed or not sessions.begins_by_itself(session)
        ) and not session.in_transaction()
        own = session.begin() if ours_to_end else None
        try:
            connection = self._connection(session)
            self._let_hooks_choose_a_tenant(session, connection)
            yield connection
        finally:
            if own is not None:
                own.close()  # a commit or a rollback would expire the host's objects

    @contextmanager
    def reading(self, place: Place | None = None) -> Iterator[Reader]:
        with self.connected() as connection:
            store = self.current_store() if place is None else self.store.at(place)
            store.require_migrated(connection)
            yield store.reader(connection)

    def is_at_home(self) -> bool:
        """Whether the session reaches the tables that a process reaches with no request."""
        if self.tenants.are_declared:
            return not has_own_tables(self.tenants.current())
        if self.joins_outer_transaction():
            return True  # a test, whose tables no other connection may see
        here = self.locate()
        if not self.database.has_default:
            return False
        if self._home is None or not here.is_heard_by(self._home):
            self._home = self.store.home()  # a place changes when its server restarts
        return here.is_heard_by(self._home)

    def locate(self, session: Session | None = None) -> Place:
        with self.connected(session, unnoticed=True) as connection:
            return self.current_store().locate(connection)

    def is_unused_and_plain(self) -> bool:
        """Whether it is certain, with no query, that the session reaches the listener's tables.

        Ask before anything else of ours touches the session.
        """
        if self.database.has_session() or has_own_tables(self.tenants.current()):
            return False
        session, engine = self.database.session_to_examine(), self.store.engine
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
        """Whether the host seems to have undeclared tenants, by a schema_translate_map."""
        if self.tenants.are_declared:
            return False
        translated = bind.get_execution_options().get("schema_translate_map") or {}
        schema = self.tables.notifications.schema
        return bool(translated.get(schema, schema) != schema)

    def _let_hooks_choose_a_tenant(self, session: Session, connection: Connection) -> None:
        hooked = sessions.has_hooks_for_constructs(session, connection.engine)
        if hooked and self.store.may_be_fresh(connection):
            with sessions.as_in_a_flush(session):
                one = select(literal(1))
                session.execute(one, bind_arguments={"clause": self._a_write})

    def _bind(self, session: Session) -> Engine | Connection:
        tenant = self.tenants.current()
        if tenant and tenant.engine is not None:
            return tenant.engine
        bind = sessions.write_bind(session, self._a_write)
        if self.tenants.are_declared and not has_own_tables(tenant):
            # The session may be bound to the tenant's own database, and ours is the default.
            return bind if bind.engine.url == self.store.engine.url else self.store.engine
        return bind

    def _connection(self, session: Session) -> Connection:
        connection = session.connection(bind_arguments={"bind": self._bind(session)})
        self.store.require_same_kind(connection)
        if not self._warned and self.is_translated(connection):
            self._warned = True
            log.warning("%s %s", SHARED_BY_TENANTS, DECLARE_TENANTS)
        return connection

    def _reaches_the_same_tables(self, other: Session) -> bool:
        """As ``db.session`` does. It is asked once for each of the other's transactions."""
        transaction = other.get_transaction()
        try:
            same_url = self._bind(other).engine.url == self._bind(self.database.session).engine.url
        except UnboundExecutionError:
            return False
        if transaction is None or not same_url:
            return False
        if transaction not in self._same_tables:
            self._same_tables[transaction] = self.locate(other).is_heard_by(self.locate())
        return self._same_tables[transaction]
