"""What can be wrong with a SQLite database."""

from __future__ import annotations

from collections.abc import Iterator

from ...host.database import is_in_memory
from ..inspection import Fault, Inspector


class SQLiteInspector(Inspector):
    good_storage = "The journal mode is WAL."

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
