"""The types of our columns. Each is a stock type, with a variant where a database needs one."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

# SQLAlchemy knows MariaDB by either name, as the URL has it.
MYSQL = ("mysql", "mariadb")
_A_MYSQL = mysql.dialect()
# A table's own, so that the database's defaults don't matter.
OPTIONS: dict[str, Any] = {
    f"{name}_{option}": value
    for name in MYSQL
    for option, value in {"engine": "InnoDB", "charset": "utf8mb4", "row_format": "DYNAMIC"}.items()
}
# MySQL counts 4 bytes for each character of a VARCHAR against the 64 KB that a row may have.
_LONGEST_VARCHAR = 500

# The collations that compare every character, trailing spaces too. Neither server has the other's,
# and a mysql:// URL may reach either, so each is in a comment that only its own server runs.
EXACT_COLLATIONS = ("utf8mb4_nopad_bin", "utf8mb4_0900_bin")
EXACT = "/*M! {} */ /*!80017 {} */".format(*EXACT_COLLATIONS)
# Alembic doesn't compare what is in brackets. Without them it would find a change at every run.
_EXACT_IN_A_MIGRATION = f"/* (MariaDB, */ {EXACT} /* MySQL) */"


def exact(length: int) -> TypeEngine[Any]:
    """Text that is compared. To MySQL's usual collations, "Ann", "ann" and "ann " are one user."""
    theirs = sa.String(length, collation=_EXACT_IN_A_MIGRATION)
    return _on_mysql(sa.String(length), theirs)


def is_exact(column: sa.Column[Any]) -> bool:
    return EXACT in column.type.compile(_A_MYSQL)


def ordered(length: int) -> TypeEngine[Any]:
    """Exact text in byte order, where all that a subject covers is one range."""
    return exact(length).with_variant(sa.String(length, collation="C"), "postgresql")


def text(length: int | None = None) -> TypeEngine[Any]:
    if length is not None and length <= _LONGEST_VARCHAR:
        return sa.String(length)
    return _on_mysql(sa.Text() if length is None else sa.String(length), mysql.MEDIUMTEXT())


def time() -> TypeEngine[Any]:
    return _on_mysql(sa.DateTime(timezone=True), mysql.DATETIME(fsp=6))


def _on_mysql(usual: TypeEngine[Any], theirs: TypeEngine[Any]) -> TypeEngine[Any]:
    for name in MYSQL:
        usual = usual.with_variant(theirs, name)
    return usual
