"""One set of tables, and the way in which a transaction's changes are written to it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy.engine import Connection
from sqlalchemy.exc import OperationalError, StatementError

from ..errors import NotMigrated, log, summary
from ..tenants import Tenant
from .backend import Backend
from .changes import Change
from .declarations import Declarations
from .ids import id_floor
from .pools import connect_apart
from .reader import Reader
from .sql import Sql
from .writer import Removed

if TYPE_CHECKING:
    from ..feature import Feature

MAX_REST_SECONDS = 1
LOCK_PATIENCE_SECONDS = 60


@dataclass(eq=False)
class Store:
    backend: Backend
    sql: Sql
    features: tuple[Feature, ...]
    declarations: Declarations
    tenant: Tenant | None = None  # if the tables are that tenant's own
    is_migrated: bool = False  # as far as we know

    def reader(self, connection: Connection) -> Reader:
        """Reads inside the connection's transaction."""
        return Reader(self.sql, self.backend.run(connection))

    @contextmanager
    def borrow(self) -> Iterator[Reader]:
        """Reads on a connection of the host's pool, outside its session."""
        with self.backend.borrow() as run:
            if self._has_format(reader := Reader(self.sql, run)):
                yield reader
        if not self.is_migrated:  # outside the block, where an error would end the connection
            raise NotMigrated

    def require_migrated(self, reader: Reader) -> None:
        """Raise ``NotMigrated``, where our SQL would fail the host's transaction."""
        if not self._has_format(reader):
            raise NotMigrated

    def _has_format(self, reader: Reader) -> bool:
        self.is_migrated = self.is_migrated or self.backend.has_format(reader)
        return self.is_migrated

    def apply(
        self,
        connection: Connection,
        changes: Sequence[Change],
        *,
        committing: bool = True,
        owes_a_check: bool = False,
        removed: Removed | None = None,
    ) -> None:
        """Call it last in a transaction.

        An id is issued at the insert but seen at the commit. Holding each recipient's lock from
        one to the other makes a user's id order their commit order, so a cursor can't pass over a
        row that is yet to appear.

        ``committing`` is false in a transaction that outlives the session's commit, as a test's
        does. What is deleted is added to ``removed``, if that is given.
        """
        recipients = [change.recipients for change in changes]
        user_ids = None if None in recipients else set().union(*filter(None, recipients))
        reader, writer = (
            self.reader(connection),
            self.backend.writer(self.sql, connection, user_ids),
        )
        reader.owes_a_check = writer.owes_a_check = owes_a_check
        writer.features, writer.declarations = self.features, self.declarations
        writer.removed = removed
        try:
            if all(change.is_needless(reader) for change in changes):
                return
            if not committing:  # no rollback of ours would undo what is written before the check
                writer.make_owed_check()
            floor = id_floor() if any(change.issues_ids for change in changes) else None
            with self.backend.locked(writer, floor, committing=committing):
                if committing and not (self.backend.has_one_connection or self.tenant):
                    self.declarations.read(writer)
                for change in changes:
                    change.apply(writer)
                if payloads := writer.wakeups.payloads():
                    writer.wake(payloads)
        except StatementError as error:
            self._hide_users_text(error)
            raise

    def _hide_users_text(self, error: StatementError) -> None:
        """The host will log this error, and a driver's message may go on to quote our row."""
        error.params, error.hide_parameters = None, True
        # PostgreSQL checks the host's deferred constraints among our statements. Leave those.
        table = getattr(getattr(error.orig, "diag", None), "table_name", None)
        is_ours = table is None or table in [ours.name for ours in self.sql.tables.all]
        if is_ours and error.orig is not None and "\n" in str(error.orig):
            error.orig.args = (summary(error),)
            error.args = (error.args[0].partition("\n")[0],)

    def commit(self, changes: Sequence[Change]) -> None:
        """Apply them in a transaction of their own."""
        with self.backend.engine.begin() as connection:
            self.apply(connection, changes)
        self.committed(connection)

    def commit_chore(self, change: Change) -> None:
        """Commit work that nobody waits for. It gives way to other writers, and tries again."""
        deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
        while True:
            started = time.monotonic()
            try:
                with self.backend.connect_for_chore(locking=True) as connection:
                    self.apply(connection, [change])
                break
            except OperationalError as error:
                if not self.backend.gave_way(error) or started > deadline:
                    raise
                rest_after(started)
        self.committed(connection)

    def committed(self, connection: Connection) -> None:
        """This process has committed changes on a connection, which may since have closed."""
        self.backend.committed(connection)
        if self.declarations.news and not self.tenant:
            try:
                with connect_apart(self.backend.engine) as apart:
                    self.declarations.share(self.reader(apart))
            except Exception as error:  # the commit stands, and a later one tries again
                log.warning("Could not store the declared types: %s", summary(error))


def rest_after(started: float) -> None:
    """Sleep for as long as a commit took. Writers that retry, and don't queue, need a free lock."""
    time.sleep(min(time.monotonic() - started, MAX_REST_SECONDS))
