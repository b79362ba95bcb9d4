"""The schema, on the host's metadata. Stock types only, so migrations import nothing of ours."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..errors import ConfigurationError
from ..item import FIELDS, GIVEN_FIELDS, Field, Kind
from ..validate import KEY_LENGTH, USER_ID_LENGTH

USE_A_PREFIX = "Give this package's tables other names: Notifications(..., table_prefix='app_')."


@dataclass(frozen=True)
class Tables:
    notifications: sa.Table
    wakeups: sa.Table
    own_columns: frozenset[sa.Column[Any]]

    @property
    def all(self) -> tuple[sa.Table, ...]:
        return self.notifications, self.wakeups

    def redefined(self) -> str | None:
        """The name of a table of ours whose columns a later model has replaced with its own.

        SQLAlchemy refuses such a model, but suggests extend_existing, which merges the two.
        """
        replaced = (c.table for c in self.own_columns if c.table.columns.get(c.name) is not c)
        return next((table.name for table in replaced), None)


def define_tables(metadata: sa.MetaData, prefix: str) -> Tables:
    # PostgreSQL cuts names at 63 bytes.
    if not isinstance(prefix, str) or not re.fullmatch(r"([a-z_][a-z0-9_]{0,23})?", prefix):
        raise ConfigurationError(
            "table_prefix must be up to 24 lower-case letters, digits and underscores, "
            f"such as 'app_', not {prefix!r}."
        )
    # An application factory may build the extension many times on one db.
    defined: dict[str, Tables] = metadata.info.setdefault("sse_notifications", {})
    if prefix not in defined:
        names = (f"{prefix}notifications", f"{prefix}notifications_doorbell")
        for table in metadata.tables.values():
            if table.name in names and table.schema == metadata.schema:
                raise ConfigurationError(
                    f"The application has its own table {table.name!r}.", fix=USE_A_PREFIX
                )
        defined[prefix] = _define(metadata, prefix)
    return defined[prefix]


def _define(metadata: sa.MetaData, prefix: str) -> Tables:
    def primary_key() -> sa.Column[int]:
        # SQLite only counts up a column declared as INTEGER.
        type_ = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
        return sa.Column("id", type_, primary_key=True)

    def column(field: Field[Any]) -> sa.Column[Any]:
        type_ = sa.DateTime(timezone=True) if field.kind is Kind.TIME else sa.String(field.length)
        return sa.Column(field.name, type_, nullable=field.nullable)

    def index(
        name: str, *columns: str, where: str = "", unique: bool = False, format: int = 1
    ) -> sa.Index:
        condition = sa.text(where) if where else None
        return sa.Index(
            sa.schema.conv(f"{prefix}idx_notifications_{name}"),
            *columns,
            unique=unique,
            info={"format": format},
            **({"postgresql_where": condition, "sqlite_where": condition} if where else {}),  # type: ignore[arg-type]
        )

    notifications = sa.Table(
        f"{prefix}notifications",
        metadata,
        primary_key(),
        sa.Column("user_id", sa.String(USER_ID_LENGTH), nullable=False),
        *[column(field) for field in GIVEN_FIELDS],
        sa.Column("key", sa.String(KEY_LENGTH)),
        *[column(field) for field in FIELDS if not field.check and field.kind is not Kind.ID],
        index("user_id_id", "user_id", "id"),
        index("unread", "user_id", "id", where="read_at IS NULL"),
        index("type", "user_id", "type", "id"),
        index("unread_type", "user_id", "type", "id", where="read_at IS NULL", format=2),
        index("key", "user_id", "key", where='"key" IS NOT NULL', unique=True),
        # Without it SQLite reuses a deleted top id, which a client may hold as its cursor.
        sqlite_autoincrement=True,
    )
    # Only a polled database fills it. It exists on all, so that one migration serves all.
    wakeups = sa.Table(
        f"{prefix}notifications_doorbell",
        metadata,
        primary_key(),
        sa.Column("payload", sa.String(8000), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sqlite_autoincrement=True,
    )
    return Tables(notifications, wakeups, frozenset([*notifications.columns, *wakeups.columns]))
