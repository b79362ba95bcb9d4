"""Compares a live database with what the package relies on, and changes nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection
from sqlalchemy.schema import CreateColumn, CreateTable

from ..errors import UPGRADE
from .sql import Query, Sql
from .tables import is_added

_MIGRATE = "Run 'flask db migrate' and 'flask db upgrade', or db.create_all()."
_NOT_UPGRADED = (
    "The database is from an older release. All of that release works, but subjects, actors, "
    "declared types, preferences and schedules are refused."
)


@dataclass(frozen=True)
class Fault:
    what: str
    fix: str
    harmless: bool = False  # everything works, only less well


class Inspector(ABC):
    good_storage: str  # what is known when ``storage_faults`` finds none
    has_format_1 = True  # whether an older release ran on this kind of database

    def __init__(self, connection: Connection, sql: Sql, query: Query) -> None:
        self._connection = connection
        self._tables = sql.tables
        self._sql = sql
        self._query = query
        self._schema = sa.inspect(connection)  # it remembers what it has read

    def table_faults(self) -> list[Fault]:
        tables = self._tables
        faults = [fault for table in tables.all for fault in self._column_faults(table)]
        if faults := faults or list(self._privilege_faults(tables.notifications)):
            return faults
        if self._missing_columns():
            return [Fault(_NOT_UPGRADED, UPGRADE, harmless=True)]
        return list(self._added_table_faults())

    def _columns(self, table: sa.Table) -> dict[str, Any]:
        """None at all, if the table doesn't exist."""
        if not self._schema.has_table(table.name, table.schema):
            return {}
        return {each["name"]: each for each in self._schema.get_columns(table.name, table.schema)}

    def _missing_columns(self) -> list[sa.Column[Any]]:
        return [c for c in self._tables.added_columns if c.name not in self._columns(c.table)]

    def _column_faults(self, table: sa.Table) -> Iterator[Fault]:
        found = self._columns(table)
        released = [column for column in table.c if not self._may_lack(column)]
        if released and not found:
            yield Fault(f"The table {table.fullname} does not exist.", _MIGRATE)
            return
        if missing := [column.name for column in released if column.name not in found]:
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

    def _may_lack(self, part: sa.Column[Any] | sa.Index) -> bool:
        """Whether all that was released works without it."""
        return self.has_format_1 and (part.table in self._tables.added or is_added(part))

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
        is_upgraded = not self._missing_columns()  # if not, ``table_faults`` has said so
        for index, actual in self._indexes():
            create = self._creation(index)
            if actual is None and self._may_lack(index):
                if is_upgraded:
                    yield Fault(
                        f"The index {index.name} is newer than this database, and some queries "
                        "are slow without it.",
                        f"Run 'flask notifications upgrade', or run: {create}",
                        harmless=True,
                    )
            elif actual is None:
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
        return next(self._column_faults(table), None) if self._columns(table) else None

    def upgrade_steps(self) -> list[str]:
        """The statements that would add all that is missing. Each stands by itself."""
        steps, dialect = [], self._connection.dialect
        for table in self._tables.all:
            if not self._columns(table):
                steps.append(" ".join(str(CreateTable(table).compile(dialect=dialect)).split()))
        for column in self._missing_columns():
            if self._columns(column.table):
                definition = CreateColumn(column).compile(dialect=dialect)
                steps.append(f"ALTER TABLE {self._sql.names[column.table]} ADD {definition}")
        for index, actual in self._indexes():
            is_unusable = actual is not None and self._is_unusable(index)
            if is_unusable:
                drop = str(sa.schema.DropIndex(index).compile(dialect=dialect)).strip()
                steps.append(self._without_stopping_writers(drop))
            if actual is None or is_unusable:
                steps.append(self._creation(index))
        return steps

    def connection_faults(self) -> Iterator[Fault]:
        """The versions of the database and its driver, and what stands between them."""
        return iter(())

    @abstractmethod
    def id_faults(self) -> Iterator[Fault]:
        """A client's cursor is an id, so each new id has to be above all that were ever issued."""

    @abstractmethod
    def storage_faults(self) -> Iterator[Fault]:
        """How the database as a whole keeps its data."""

    def _privilege_faults(self, table: sa.Table) -> Iterator[Fault]:
        return iter(())

    def _added_table_faults(self) -> Iterator[Fault]:
        """What keeps the tables of format 2 from being used, although they exist."""
        return iter(())

    def _creation(self, index: sa.Index) -> str:
        statement = sa.schema.CreateIndex(index).compile(self._connection)
        return self._without_stopping_writers(str(statement))

    def _without_stopping_writers(self, index_statement: str) -> str:
        return index_statement

    def _is_unusable(self, index: sa.Index) -> bool:
        """Whether an index that exists serves no query."""
        return False
