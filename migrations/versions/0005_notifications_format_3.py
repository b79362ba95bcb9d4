"""Bring the notifications' tables to format 3"""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

from migrations.column_types import MYSQL, OPTIONS, TIME, exact, exact_text, long

revision = "0005"
down_revision = "0004"

DEVICE_COLUMNS: dict[str, Any] = {
    "is_paused": sa.Boolean(),
    "failure": long(),
    "refusals": sa.Integer(),
    "last_urgent_id": sa.BigInteger(),
}
ARCHIVE = "sse_notifications_archive"
# By name: the columns, and the condition.
ARCHIVE_INDEXES = {
    "user_id_id": ("user_id id", ""),
    "type": ("user_id type id", ""),
    "subject": ("user_id subject", "subject IS NOT NULL"),
    "all_subjects": ("subject", "length(subject) > 0"),
    "key": ("key user_id", '"key" IS NOT NULL'),
    "group": ("group_id", '"group_id" IS NOT NULL'),
    "actor": ("actor_id", '"actor_id" IS NOT NULL'),
    "due": ("snoozed_until id", '"snoozed_until" IS NOT NULL'),
}
# On MySQL these were bytes.
COMPARED = {
    "notifications": "user_id type key subject group_id actor_id last_key",
    "sse_notifications_calls": "group_id user_id key type subject actor_id",
    "sse_notifications_schedule": "batch user_id key type subject actor_id",
    "sse_notifications_preferences": "user_id type channel",
    "sse_notifications_mutes": "user_id subject actor_a actor_b actor_c",
    "sse_notifications_outbox": "user_id channel group_id type subject",
    "sse_notifications_leases": "user_id channel holder",
    "sse_notifications_devices": "id user_id",
}
LENGTHS = {"type": 64, "channel": 64, "id": 64, "group_id": 32, "batch": 32, "holder": 32}


def convert(to: Callable[[int], sa.String]) -> None:
    connection = op.get_bind()
    if connection.dialect.name not in MYSQL:
        return
    for table, names in COMPARED.items():
        for column in sa.inspect(connection).get_columns(table):
            if (name := column["name"]) in names.split():
                type_ = to(LENGTHS.get(name, 255))
                op.alter_column(table, name, type_=type_, existing_nullable=column["nullable"])


def create_the_archive() -> None:
    op.create_table(
        ARCHIVE,
        sa.Column("id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("user_id", exact_text(255), nullable=False),
        sa.Column("type", exact_text(64), nullable=False),
        sa.Column("title", sa.String(500), nullable=False),
        sa.Column("body", long(10_000)),
        sa.Column("url", long(2048)),
        sa.Column("data", long(16_384), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("read_at", TIME),
        sa.Column(
            "subject", exact_text(255).with_variant(sa.String(255, collation="C"), "postgresql")
        ),
        sa.Column("group_id", exact_text(32)),
        sa.Column("count", sa.Integer()),
        sa.Column("actor_count", sa.Integer()),
        sa.Column("actors", long()),
        sa.Column("acted", sa.String(64)),
        sa.Column("key", exact_text(255)),
        sa.Column("actor_id", exact_text(255)),
        sa.Column("unrendered", long()),
        sa.Column("last_key", exact_text(255)),
        sa.Column("archived_at", TIME, nullable=False),
        sa.Column("snoozed_until", TIME),
        sa.Column("was_unread", sa.Boolean(), nullable=False),
        **OPTIONS,
    )
    for name, (columns, condition) in ARCHIVE_INDEXES.items():
        where = sa.text(condition) if condition else None
        op.create_index(
            f"idx_notifications_archive_{name}",
            ARCHIVE,
            columns.split(),
            postgresql_where=where,
            sqlite_where=where,
        )


def upgrade() -> None:
    convert(exact_text)
    create_the_archive()
    op.add_column("notifications", sa.Column("is_quiet", sa.Boolean()))
    op.add_column("sse_notifications_outbox", sa.Column("is_urgent", sa.Boolean()))
    op.add_column("sse_notifications_leases", sa.Column("rests_until", TIME))
    for name, type_ in DEVICE_COLUMNS.items():
        op.add_column("sse_notifications_devices", sa.Column(name, type_))
    op.create_table(
        "sse_notifications_clicks",
        sa.Column("item_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("holder", exact_text(32), nullable=False),
        sa.Column("busy_until", TIME, nullable=False),
        **OPTIONS,
    )
    op.create_table(
        "sse_notifications_types",
        sa.Column("name", exact_text(64), primary_key=True),
        sa.Column("rules", long(), nullable=False),
        **OPTIONS,
    )
    op.create_index(
        "idx_notifications_mutes_newest",
        "sse_notifications_mutes",
        ["user_id", "created_at", "subject"],
    )


def downgrade() -> None:
    op.drop_index("idx_notifications_mutes_newest", "sse_notifications_mutes")
    op.drop_table("sse_notifications_types")
    op.drop_table("sse_notifications_clicks")
    for name in DEVICE_COLUMNS:
        op.drop_column("sse_notifications_devices", name)
    op.drop_column("sse_notifications_leases", "rests_until")
    op.drop_column("sse_notifications_outbox", "is_urgent")
    op.drop_column("notifications", "is_quiet")
    op.drop_table(ARCHIVE)
    convert(exact)
