"""Compares a live database with what the package relies on, and changes nothing.

It uses SQLAlchemy's inspector, as a host may have no Alembic.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection
from sqlalchemy.schema import CreateColumn, CreateTable

from ..errors import UPGRADE
from ..schema import Tables
from .reader import Reader
from .sql import Sql

if TYPE_CHECKING:
    from .backend import Backend

# Every release's inbox has had these. A table that lacks one is the application's own.
_MARKS_OF_OURS = {"id", "user_id", "type", "title", "body", "url", "data", "key", "read_at"}


@dataclass(frozen=True)
class Fault:
    what: str
    fix: str
    harmless: bool = False  # everything works, only less well


class Inspector(ABC):
    good_storage: str  # what is known when ``storage_faults`` finds none

    def __init__(self, connection: Connection, reader: Reader, tables: Tables) -> None:
        self._connection = connection
        self._reader = reader
        self._tables = tables.in_schema(reader.sql.schema)  # with the host's naming convention
        self._quote = connection.dialect.identifier_preparer.quote
        self._name = connection.dialect.identifier_preparer.format_table
        self._schema = sa.inspect(connection)  # it remembers what it has read

    def table_faults(self) -> list[Fault]:
        if clash := self.clash():
            return [clash]
        checks = [
            self._missing_parts(),
            (fault for table in self._tables.all for fault in self._foreign_column_faults(table)),
            (fault for table in self._tables.all for fault in self._privilege_faults(table)),
            self._placement_faults(),
        ]
        return next(filter(None, map(list, checks)), [])

    def _columns(self, table: sa.Table) -> dict[str, Any]:
        """Read the table's columns by name. There are none if it doesn't exist."""
        if not self._schema.has_table(table.name, table.schema):
            return {}
        return {each["name"]: each for each in self._schema.get_columns(table.name, table.schema)}

    def _missing_columns(self, table: sa.Table) -> list[sa.Column[Any]]:
        return [column for column in table.columns if column.name not in self._columns(table)]

    def _missing_parts(self) -> Iterator[Fault]:
        tables = self._tables.all
        if absent := [table.fullname for table in tables if not self._columns(table)]:
            yield Fault(f"There is no table {', '.join(absent)}.", UPGRADE)
        for table in filter(self._columns, tables):
            if missing := [column.name for column in self._missing_columns(table)]:
                what = f"The table {table.fullname} has no column {', '.join(missing)}."
                yield Fault(what, UPGRADE)
            elif any(self._conversions(table)):
                yield Fault(f"The table {table.fullname} has columns of an older type.", UPGRADE)

    def _foreign_column_faults(self, table: sa.Table) -> Iterator[Fault]:
        ours = {column.name for column in table.columns}
        for name, column in self._columns(table).items():
            filled = column["default"] or "identity" in column or "computed" in column
            if name not in ours and not column["nullable"] and not filled:
                yield Fault(
                    f"{table.fullname}.{name} is required, and notifications don't fill it.",
                    "Drop the column, give it a default, or allow NULL.",
                )

    def _indexes(self) -> Iterator[tuple[sa.Index, Any]]:
        """Each of ours, and what the database has under its name."""
        for table in self._tables.all:
            found = (
                self._schema.get_indexes(table.name, table.schema) if self._columns(table) else []
            )
            by_name = {index["name"]: index for index in found}
            for index in sorted(table.indexes, key=lambda index: str(index.name)):
                yield index, by_name.get(index.name)

    def index_faults(self) -> Iterator[Fault]:
        for index, actual in self._indexes():
            create = self._creation(index)
            if actual is None:
                yield Fault(f"The index {index.name} does not exist.", f"Run: {create}")
            elif self._is_unusable(index):
                yield Fault(
                    f"The index {index.name} is marked invalid.",
                    f"Run: REINDEX INDEX CONCURRENTLY {index.name}",
                )
            elif (actual["column_names"], bool(actual["unique"])) != (
                index.columns.keys(),
                index.unique,
            ):
                yield Fault(
                    f"The index {index.name} is not the one that notifications need.",
                    f"Drop it, and run: {create}",
                )

    def clash(self) -> Fault | None:
        """What an upgrade can't mend: the table exists, but is not one that we made."""
        table = self._tables.notifications
        found = self._columns(table)
        if found and (missing := sorted(_MARKS_OF_OURS - found.keys())):
            return Fault(
                f"The table {table.fullname} has no column {', '.join(missing)}.",
                "If that table is the application's own, give ours other names with "
                "Notifications(..., table_prefix='app_'). Otherwise add what is missing.",
            )
        return None

    def upgrade_steps(self) -> list[str]:
        """The statements that would add all that is missing. Each stands by itself."""
        steps, dialect = [], self._connection.dialect
        for table in self._tables.all:
            if not self._columns(table):
                steps.append(self._ddl(CreateTable(table)))
                continue
            for column in self._missing_columns(table):
                definition = CreateColumn(column).compile(dialect=dialect)
                steps.append(f"ALTER TABLE {self._name(table)} ADD {definition}")
            steps += self._conversions(table)
        for index, actual in self._indexes():
            is_unusable = actual is not None and self._is_unusable(index)
            if is_unusable:
                steps.append(self._ddl(sa.schema.DropIndex(index)))
            if actual is None or is_unusable:
                steps.append(self._creation(index))
        return steps

    @classmethod
    def change_schema(cls, backend: Backend, sql: Sql, statement: str) -> None:
        """Run one of those steps. It may fail in a way that ``Backend.gave_way`` knows."""
        with backend.connect_for_chore(locking=True) as connection:
            connection.exec_driver_sql(statement)

    def connection_faults(self) -> Iterator[Fault]:
        """The versions of the database and its driver, and what stands between them."""
        return iter(())

    def id_faults(self) -> Iterator[Fault]:
        """A client's cursor is an id, so each new id has to be above all that were ever issued."""
        return iter(())

    @abstractmethod
    def storage_faults(self) -> Iterator[Fault]:
        """How the database as a whole keeps its data."""

    def _privilege_faults(self, table: sa.Table) -> Iterator[Fault]:
        return iter(())

    def _placement_faults(self) -> Iterator[Fault]:
        """What keeps the tables from being used together, although they exist."""
        return iter(())

    def _conversions(self, table: sa.Table) -> Iterator[str]:
        """The statements that give the table's columns the types of this format."""
        return iter(())

    def _creation(self, index: sa.Index) -> str:
        return self._ddl(sa.schema.CreateIndex(index))

    def _ddl(self, statement: Any) -> str:
        return " ".join(str(statement.compile(dialect=self._connection.dialect)).split())

    def _is_unusable(self, index: sa.Index) -> bool:
        """Whether an index that exists serves no query."""
        return False
