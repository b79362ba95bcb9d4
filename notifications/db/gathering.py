"""A writer for a database that takes several statements in one round trip."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable
from contextlib import closing
from typing import Any

from sqlalchemy.engine import Connection, CursorResult

from .sql import Sql
from .statements import Builder
from .writer import Writer

STATEMENTS_PER_TRIP = 20
# A trip's text is built in memory, so a statement with more than these goes alone.
MANY_VALUES = 500
MANY_CHARACTERS = 20_000

# A statement's text, and its values.
Bound = tuple[str, tuple[Any, ...]]


class GatheringWriter(Writer):
    """Gathers statements until a result is needed, so that a plain call takes one round trip."""

    def __init__(self, sql: Sql, connection: Connection, locked: set[str] | None) -> None:
        super().__init__(sql, connection, locked)
        self._gathered: list[Bound] = []
        self._is_full = False

    @abstractmethod
    def _run_together(self, statements: list[Bound]) -> CursorResult[Any]:
        """Return the result of the last."""

    def send(self, builder: Builder, /, *options: Hashable, **values: Any) -> None:
        self.gather(*self.sql.compiled(builder, options).bound(values))

    def count(self, builder: Builder, /, *options: Hashable, **values: Any) -> int:
        self.send(builder, *options, **values)
        with closing(self._run_gathered()) as result:
            return result.rowcount

    def gather(self, text: str, values: tuple[Any, ...] = ()) -> None:
        characters = sum(len(value) for value in values if isinstance(value, str))
        is_large = len(values) > MANY_VALUES or characters > MANY_CHARACTERS
        if is_large or self._is_full:
            self.flush()
        self._gathered.append((text, values))
        self._is_full = is_large or len(self._gathered) >= STATEMENTS_PER_TRIP

    def flush(self) -> None:
        if self._gathered:
            self._run_gathered().close()

    def finish(self) -> None:
        self.make_owed_check()  # which takes all the rest along
        self.flush()

    def _run_gathered(self) -> CursorResult[Any]:
        statements, self._gathered = self._gathered, []
        return self._run_together(statements)


def joined(statements: list[Bound]) -> Bound:
    text = "; ".join(text for text, _ in statements)
    return text, tuple(value for _, values in statements for value in values)
