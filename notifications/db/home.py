"""The application's own tables: the ones that a new connection reaches with no request.

They are found once, and every statement then names them in full. So a session that the host steers
elsewhere can't take a statement along. But with no tenant loader, it would see the items of these
tables' user 1 as its own user 1's. So such a session is refused:

- one on another database, or with another ``schema_translate_map``, with no query;
- one with another ``search_path`` or ``USE``, by a column of a statement that runs anyway;
- where the database has copies of the tables, by a query at each call, as a job may steer its
  session back before it commits.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from sqlalchemy.engine import Connection
from sqlalchemy.pool import QueuePool

from ..errors import NotMigrated, UndeclaredTenant
from ..host.database import Context, with_no_request
from ..schema import Tables
from .backend import Backend, Location
from .pools import connect_apart
from .reader import Reader
from .sql import Sql
from .store import Store


class Home:
    def __init__(
        self, backend: Backend, tables: Tables, context: Context, new_store: Callable[[Sql], Store]
    ) -> None:
        self.has_copies = False
        self._backend = backend
        self._tables = tables
        self._context = context
        self._new_store = new_store
        self._store: Store | None = None
        self._addresses: set[Hashable] = set()  # those that are known to be of its database
        self._engines_schema = self._translated(backend.engine.get_execution_options())

    @property
    def is_found(self) -> bool:
        return self._store is not None

    @property
    def reuses_connections(self) -> bool:
        """Another kind of pool may connect anew for each request, and so to another database."""
        return isinstance(self._backend.engine.pool, QueuePool)

    def store(self) -> Store:
        return self._store or self._settle(*self._locate_with_no_request())

    def store_through(self, connection: Connection, *, may_be_steered: bool) -> Store:
        """Return the store, and refuse a session's connection that is to another database."""
        address = self._backend.address(connection.connection.driver_connection)
        if self._store is not None and address in self._addresses:
            return self._store
        named, here = home_named, home = self.locate(connection)
        is_pooled = self.reuses_connections and connection.engine.pool is self._backend.engine.pool
        # Where there is only one set of tables, no second connection has to be asked.
        if self._store or may_be_steered or here.has_copies or not is_pooled:
            home_named, home = self._locate_with_no_request()
        if here.database != home.database or (here.exists and not home.exists and here.has_copies):
            raise UndeclaredTenant
        self._addresses.add(address)
        # A test may have made the tables in a transaction that no other connection sees.
        found = (home_named, home) if home.exists else (named, here)
        return self._store or self._settle(*found)

    def require_untranslated(self, options: Mapping[str, Any]) -> None:
        if self._translated(options) not in (self._engines_schema, self.store().sql.schema):
            raise UndeclaredTenant

    def locate(self, connection: Connection) -> tuple[str | None, Location]:
        """The schema by which the host's statements name the tables, and where that leads.

        That is the one which a map on the whole engine gives, unless only the plain name has them.
        """
        run, found = self._backend.run(connection), []
        for named in dict.fromkeys([self._engines_schema, self._tables.schema]):
            sql = self._backend.sql_class(self._tables, None, named)
            found.append((named, self._backend.locate(Reader(sql, run), connection.engine)))
        return next((each for each in found if each[1].exists), found[0])

    def _translated(self, options: Mapping[str, Any]) -> str | None:
        own = self._tables.schema
        translated: str | None = (options.get("schema_translate_map") or {}).get(own, own)
        return translated

    def _locate_with_no_request(self) -> tuple[str | None, Location]:
        def locate() -> tuple[str | None, Location]:
            with connect_apart(engine, autocommit=False) as connection:
                return self.locate(connection)

        engine, own = self._backend.engine, self._tables.schema
        if self._backend.has_one_connection:
            return own, Location(f"pool {id(engine.pool)}", own, exists=True, has_copies=False)
        return with_no_request(self._context, locate)

    def _settle(self, named: str | None, location: Location) -> Store:
        if not location.exists:
            raise NotMigrated
        if location.is_filtered:
            raise UndeclaredTenant(
                "A view or row-level security may show each tenant other notifications.",
                fix="Have a @notifier.tenant_loader return Tenant(key, "
                f"schema={location.schema!r}).",
            )
        self.has_copies = location.has_copies
        self._store = self._new_store(self._backend.sql_class(self._tables, location.schema, named))
        return self._store
