"""Turns SQLAlchemy Core into a driver's statement, once.

A *builder* is a function that takes a ``Sql`` and some hashable options, and returns a statement.
Its result is compiled at the first use, and kept. The text then runs on any kind of connection:
the session's, a bare driver's, or in one round trip with others. No ``schema_translate_map`` of
the host's can redirect it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.engine import Dialect
from sqlalchemy.sql.compiler import SQLCompiler

if TYPE_CHECKING:  # SQLAlchemy 1.4's classes take no subscript
    from typing_extensions import Unpack

    Expression = sa.ColumnElement[Any]
    Select = sa.Select[Unpack[tuple[Any, ...]]]
    _AnyType = sa.types.UserDefinedType[Any]
else:
    Expression, Select, _AnyType = sa.sql.ColumnElement, sa.sql.Select, sa.types.UserDefinedType

Statement = sa.sql.ClauseElement
Builder = Callable[..., Statement]


class _Encoded(_AnyType):
    def __init__(self, source: str, encode: Callable[[Any], object]) -> None:
        self.source = source
        self.encode = encode


def given(name: str) -> Expression:
    """The value that is passed under this name each time that the statement runs."""
    return sa.bindparam(name)


def encoded(name: str, form: str, encode: Callable[[Any], object]) -> Expression:
    """The given value, encoded in another ``form``, such as a list as JSON."""
    return sa.bindparam(f"{name}_as_{form}", type_=_Encoded(name, encode))


class Compiler(SQLCompiler):
    """Writes constants into the text, where a planner can match them to a partial index."""

    def visit_bindparam(self, bindparam: Any, *args: Any, **options: Any) -> Any:
        options["literal_binds"] = not bindparam.required
        return super().visit_bindparam(bindparam, *args, **options)  # type: ignore[no-untyped-call]


def dialect_with(stock: type[Dialect], compiler: type[SQLCompiler], paramstyle: str) -> Any:
    """It never connects, so it writes the same SQL for each driver and each version of a server."""
    dialect = stock(paramstyle=paramstyle)  # type: ignore[call-arg]
    dialect.statement_compiler = compiler
    return dialect


class Compiled:
    """A statement's text, and the way to line its values up."""

    def __init__(self, statement: Statement, dialect: Dialect, schema: str | None) -> None:
        in_schema: Any = {"schema_translate_map": {None: schema}, "render_schema_translate": True}
        compiled: Any = statement.compile(dialect=dialect, **(in_schema if schema else {}))
        self.text: str = compiled.string
        types = [(name, compiled.binds[name].type) for name in compiled.positiontup]
        self._parameters = [
            (type.source, type.encode) if isinstance(type, _Encoded) else (name, None)
            for name, type in types
        ]

    def bound(self, values: Mapping[str, Any]) -> tuple[str, tuple[Any, ...]]:
        bound = [
            encode(values[name]) if encode else values[name] for name, encode in self._parameters
        ]
        return self._spread(bound) if tuple in map(type, bound) else (self.text, tuple(bound))

    def _spread(self, bound: list[Any]) -> tuple[str, tuple[Any, ...]]:
        """Give each member of a tuple a placeholder. Old PyMySQL would escape one wrongly."""
        lists = [value if type(value) is tuple else (value,) for value in bound]
        marks = [f"({', '.join(['%s'] * len(v))})" if type(v) is tuple else "%s" for v in bound]
        return self.text.replace("%%", "%%%%") % tuple(marks), tuple(chain.from_iterable(lists))
