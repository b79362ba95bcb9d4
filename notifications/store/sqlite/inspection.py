"""What can be wrong with a SQLite database."""

from __future__ import annotations

import re
from collections.abc import Iterator

import sqlalchemy as sa

from ...host.database import is_in_memory
from ..inspection import Fault, Inspector


class SQLiteInspector(Inspector):
    good_storage = "The journal mode is WAL."

    def id_faults(self) -> Iterator[Fault]:
        query = sa.text("SELECT sql FROM sqlite_master WHERE name = :name COLLATE NOCASE")
        for table in (self._tables.notifications, self._tables.wakeups):
            definition = self._connection.scalar(query, {"name": table.name}) or ""
            if not re.search(r"\bAUTOINCREMENT\b", definition, re.IGNORECASE):
                yield Fault(
                    f"The table {table.name} has no AUTOINCREMENT, so a deleted id is reissued.",
                    f"Rebuild it in a migration: with op.batch_alter_table('{table.name}', "
                    "recreate='always', table_kwargs={'sqlite_autoincrement': True}): pass",
                )

    def storage_faults(self) -> Iterator[Fault]:
        mode = self._connection.exec_driver_sql("PRAGMA journal_mode").scalar()
        if is_in_memory(self._connection.engine):
            yield Fault(
                "The database is in memory, so no other process sees it.",
                "Outside tests, name a file in SQLALCHEMY_DATABASE_URI.",
                harmless=True,
            )
        elif mode != "wal":
            yield Fault(
                f"The journal mode is {mode}, in which readers and writers wait for each other.",
                "Run once on the database: PRAGMA journal_mode = WAL",
                harmless=True,
            )
