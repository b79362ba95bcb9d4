"""The way from the application's current session to its tenant's tables."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from sqlalchemy.engine import Connection, Engine
from sqlalchemy.exc import InvalidRequestError, PendingRollbackError, UnboundExecutionError
from sqlalchemy.orm import Session

from ..errors import ConfigurationError, UndeclaredTenant, log
from ..host import flushes, sessions
from ..host.database import Context, HostDatabase
from ..schema import USE_A_PREFIX, Tables
from ..tenants import Tenant, Tenants, has_own_tables
from . import open_backend, pending
from .backend import Backend
from .changes import Change
from .declarations import Declarations
from .home import Home
from .reader import Reader, the_check
from .sql import Sql
from .store import Store

if TYPE_CHECKING:
    from ..feature import Feature

TENANTS_REMEMBERED = 1000  # of those with tables of their own, each with its compiled statements


class Database:
    def __init__(
        self,
        host: HostDatabase,
        tables: Tables,
        context: Context,
        features: tuple[Feature, ...],
        declarations: Declarations,
        tenants: Tenants,
    ) -> None:
        self.host = host
        self.tables = tables
        self.context = context
        self.features = features
        self.declarations = declarations
        self.tenants = tenants
        self.observers: list[pending.Observer] = []
        self._a_write = tables.notifications.update()
        self._store_of = lru_cache(TENANTS_REMEMBERED)(self._new_store_of)

    @cached_property
    def backend(self) -> Backend:
        # Not before first use, as db.init_app and the host's models may come after ours.
        if name := self.tables.redefined():
            log.warning("The application has redefined the table %r. %s", name, USE_A_PREFIX)
        return open_backend(self.host.engine)

    @cached_property
    def home(self) -> Home:
        return Home(self.backend, self.tables, self.context, self._new_store)

    def current_store(self) -> Store:
        """The current tenant's tables, for work that uses no session."""
        tenant = self.tenants.current()
        return self._store_of(tenant) if has_own_tables(tenant) else self.home.store()

    def add(self, change: Change, session: Session | None = None, *, first: bool = False) -> None:
        """It takes effect when the session commits, in the current tenant's tables."""
        tenant, undone = self.tenants.current(), None
        if session is None:
            session = self.host.session
            # A call from an event belongs to the transaction that fired the event.
            if (other := flushes.busy_session()) not in (None, session):
                assert other is not None
                if self._can_stand_in(other, tenant):
                    session = other
                else:
                    undone = flushes.undone(other)
        if session.twophase:
            raise ConfigurationError(
                "Notifications can't join a two-phase commit: PostgreSQL can't prepare a NOTIFY.",
                fix="Remove twophase from session_options.",
            )
        try:
            connection = self._connection(session, tenant)
        except InvalidRequestError as error:
            ended = session.get_transaction()
            if isinstance(error, PendingRollbackError) or ended is None or ended.is_active:
                raise
            log.warning(
                "Discarded a notification call made after the commit, as from an after_commit "
                "listener. Make the call before the commit."
            )
            return
        if not pending.is_holding(session, connection):
            self.backend.check_connection(connection)
        store, owes_a_check = self._reach(session, connection, tenant)
        call = pending.Call(change, store, owes_a_check, undone, first)
        pending.add(session, connection, call, self.observers)

    def add_as_checked(self, change: Change, session: Session) -> None:
        """Add a change to the shared tables, for a request that has shown them to be its own."""
        connection = self._connection(session, self.tenants.current())
        self.backend.check_connection(connection)
        call = pending.Call(change, self.home.store(), owes_a_check=False)
        pending.add(session, connection, call, self.observers)

    @contextmanager
    def connected(self, session: Session | None = None) -> Iterator[Connection]:
        """The session's connection to the database that takes its writes. A replica may lag.

        Like a query, it may leave a transaction open.
        """
        session = session or self.host.session
        # With autobegin=False, the host expects no transaction that it didn't begin itself.
        with nullcontext() if sessions.begins_by_itself(session) else sessions.unnoticed(session):
            yield self._connection(session, self.tenants.current())

    @contextmanager
    def reading(self, session: Session | None = None, *, guarded: bool = False) -> Iterator[Reader]:
        """Use what is read only after the block, which raises if it was another tenant's.

        A ``guarded`` read that fails leaves the host's transaction usable.
        """
        session = session or self.host.session
        with self.connected(session) as connection:
            store, owes_a_check = self._reach(session, connection, self.tenants.current())
            reader = Reader(store.sql, self.backend.run(connection, guarded=guarded))
            reader.owes_a_check = owes_a_check
            yield reader
            reader.make_owed_check()

    def find_home(self) -> None:
        """Find the application's tables now, as the session may be enough to tell."""
        if not self.home.is_found:
            self.require_reachable()

    def require_reachable(self) -> None:
        """Raise now what a read through the session would."""
        with self.reading(guarded=True):
            pass

    def is_surely_home(self) -> bool:
        """Whether it is known, with no query, that the request's tables are the application's."""
        tenant, home = self.tenants.current(), self.home
        if has_own_tables(tenant) or not (home.is_found and home.reuses_connections):
            return False
        session = self.host.session_to_examine()
        bind = self._bind(session, tenant)
        if bind is not self.backend.engine:
            return False
        if self.tenants.are_declared:
            return True
        home.require_untranslated(bind.get_execution_options())
        return not (home.has_copies or session.in_transaction())

    def joins_outer_transaction(self) -> bool:
        """True in a test that rolls back: no other connection can see what the session wrote."""
        return isinstance(self._bind(self.host.session, self.tenants.current()), Connection)

    def require_shared_tables(self, feature: str) -> None:
        if has_own_tables(self.tenants.current()):
            raise ConfigurationError(
                f"Only the default database's tables can have {feature}, and this tenant has its "
                "own. Background work has no request to choose a tenant.",
                fix="Keep one set of tables, and have the tenant_loader return only the key.",
            )

    def _reach(
        self, session: Session, connection: Connection, tenant: Tenant | None
    ) -> tuple[Store, bool]:
        """The tables, and whether the next statement has to check that they are the session's."""
        home, are_declared = self.home, self.tenants.are_declared
        if has_own_tables(tenant):
            store = self._store_of(tenant)
        else:
            store = home.store_through(connection, may_be_steered=are_declared)
        if not store.is_migrated:
            store.require_migrated(store.reader(connection))
        if are_declared:
            return store, False
        home.require_untranslated(connection.get_execution_options())
        if home.has_copies:
            self._check_now(session, store)
        return store, not home.has_copies and store.sql.is_steered is not None

    def _check_now(self, session: Session, store: Store) -> None:
        """Check through ``session.execute``, so that any listener that steers it takes effect."""
        where = {"clause": self._a_write}
        with sessions.as_in_a_flush(session):
            result: Any = session.execute(the_check(store.sql), bind_arguments=where)
        if result.scalar():
            raise UndeclaredTenant
        self.home.require_untranslated(result.context.execution_options)

    def _bind(self, session: Session, tenant: Tenant | None) -> Engine | Connection:
        if tenant and tenant.engine is not None:
            return tenant.engine
        engine, bind = self.backend.engine, sessions.write_bind(session, self._a_write)
        if self.tenants.are_declared and not has_own_tables(tenant):
            # The session may be bound to the tenant's own database, and ours is the default.
            return bind if bind.engine.url == engine.url else engine
        return bind

    def _connection(self, session: Session, tenant: Tenant | None) -> Connection:
        bind = self._bind(session, tenant)
        url, ours = bind.engine.url, self.backend.engine.url
        if url is not ours and url.get_backend_name() != ours.get_backend_name():
            raise ConfigurationError(
                f"The session sends notifications to {url.drivername}://, but the default database "
                f"is {ours.drivername}://.",
                fix=f"Make the default database (SQLALCHEMY_DATABASE_URI) a {url.drivername}:// "
                "one too, and name any tenants with a @notifier.tenant_loader.",
            )
        return session.connection(bind_arguments={"bind": bind})

    def _can_stand_in(self, other: Session, tenant: Tenant | None) -> bool:
        """Whether another session writes our tables where the application's own would."""
        own = self.host.session
        try:
            if self._bind(other, tenant).engine.url != self._bind(own, tenant).engine.url:
                return False
        except UnboundExecutionError:
            return False
        if own.in_transaction() and own.is_active and not self.tenants.are_declared:
            self.require_reachable()  # the call is for this request's tenant, if it has one
        return True

    def _new_store(self, sql: Sql, tenant: Tenant | None = None) -> Store:
        sql.has_tenants = lambda: tenant is None and self.tenants.are_declared
        return Store(self.backend, sql, self.features, self.declarations, tenant)

    def _new_store_of(self, tenant: Tenant) -> Store:
        backend, schema = self.backend, tenant.schema or self.tables.schema
        if tenant.schema and not backend.has_schemas:
            raise ConfigurationError(
                f"{backend.product} has no schemas.", fix="Give the Tenant an engine instead."
            )
        return self._new_store(backend.sql_class(self.tables, schema, schema), tenant)
