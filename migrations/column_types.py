"""Variants for MySQL that the migrations share. Autogenerate writes them out for each column."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

MYSQL = ("mysql", "mariadb")
OPTIONS: dict[str, Any] = {
    f"{name}_{option}": value
    for name in MYSQL
    for option, value in {"engine": "InnoDB", "charset": "utf8mb4", "row_format": "DYNAMIC"}.items()
}
EXACT_TEXT: dict[str, Any] = {f"{name}_collate": "utf8mb4_bin" for name in MYSQL}
SHORT_USER_ID: dict[str, Any] = {f"{name}_length": {"user_id": 1} for name in MYSQL}
TIME = sa.DateTime(timezone=True).with_variant(mysql.DATETIME(fsp=6), *MYSQL)


def exact(length: int) -> sa.String:
    return sa.String(length).with_variant(mysql.VARBINARY(4 * length), *MYSQL)


def exact_text(length: int) -> sa.String:
    """Each server runs only the comment that names its own collation."""
    collation = "/*M! utf8mb4_nopad_bin */ /*!80017 utf8mb4_0900_bin */"
    return sa.String(length).with_variant(sa.String(length, collation=collation), *MYSQL)


def long(length: int | None = None) -> sa.String:
    usual = sa.Text() if length is None else sa.String(length)
    return usual.with_variant(mysql.MEDIUMTEXT(), *MYSQL)
