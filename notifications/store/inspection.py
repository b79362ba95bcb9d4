"""Compares a live database with what the package relies on, and changes nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from .sql import Sql
from .tables import Tables

_MIGRATE = "Run 'flask db migrate' and 'flask db upgrade', or db.create_all()."


@dataclass(frozen=True)
class Fault:
    what: str
    fix: str
    harmless: bool = False  # everything works, only less well


class Inspector(ABC):
    good_storage: str  # what is known when ``storage_faults`` finds none

    def __init__(self, connection: Connection, tables: Tables, sql: Sql) -> None:
        self._connection = connection
        self._tables = tables
        self._sql = sql

    def table_faults(self) -> list[Fault]:
        faults = [fault for table in self._tables.all for fault in self._column_faults(table)]
        return faults or list(self._privilege_faults())

    def _column_faults(self, table: sa.Table) -> Iterator[Fault]:
        schema = sa.inspect(self._connection)
        if not schema.has_table(table.name, table.schema):
            yield Fault(f"The table {table.fullname} does not exist.", _MIGRATE)
            return
        found = {c["name"]: c for c in schema.get_columns(table.name, table.schema)}
        if missing := [column.name for column in table.columns if column.name not in found]:
            yield Fault(
                f"The table {table.fullname} has no column {', '.join(missing)}.",
                "If that table is the application's own, give ours other names with "
                "Notifications(..., table_prefix='app_'). Otherwise add what is missing.",
            )
            return
        for name, column in found.items():
            filled = column["default"] or "identity" in column or "computed" in column
            if name not in table.columns and not column["nullable"] and not filled:
                yield Fault(
                    f"{table.fullname}.{name} is required, and notifications don't fill it.",
                    "Drop the column, give it a default, or allow NULL.",
                )

    def index_faults(self) -> Iterator[Fault]:
        table, schema = self._tables.notifications, sa.inspect(self._connection)
        found = {index["name"]: index for index in schema.get_indexes(table.name, table.schema)}
        for index in sorted(table.indexes, key=lambda index: str(index.name)):
            create = self._creation(index)
            actual = found.get(index.name)
            if actual is None and index.info.get("format", 1) > 1:
                yield Fault(
                    f"The index {index.name} is newer than this database, and lists by type are "
                    "slow without it.",
                    f"Run 'flask db migrate' and 'flask db upgrade', or run: {create}",
                    harmless=True,
                )
            elif actual is None:
                yield Fault(f"The index {index.name} does not exist.", f"Run: {create}")
            elif unusable := self._unusable(str(index.name)):
                yield unusable
            elif (actual["column_names"], bool(actual["unique"])) != (
                index.columns.keys(),
                index.unique,
            ):
                yield Fault(
                    f"The index {index.name} is not the one that notifications need.",
                    f"Drop it, and run: {create}",
                )

    def connection_faults(self) -> Iterator[Fault]:
        """The versions of the database and its driver, and what stands between them."""
        return iter(())

    @abstractmethod
    def id_faults(self) -> Iterator[Fault]:
        """A client's cursor is an id, so each new id has to be above all that were ever issued."""

    @abstractmethod
    def storage_faults(self) -> Iterator[Fault]:
        """How the database as a whole keeps its data."""

    def _privilege_faults(self) -> Iterator[Fault]:
        return iter(())

    def _creation(self, index: sa.Index) -> str:
        return str(sa.schema.CreateIndex(index).compile(self._connection))

    def _unusable(self, index: str) -> Fault | None:
        """For an index that exists, yet serves no query."""
        return None
