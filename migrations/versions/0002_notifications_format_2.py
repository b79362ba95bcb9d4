"""Bring the notifications' tables to format 2"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

SUBJECT = sa.String(255).with_variant(sa.String(255, collation="C"), "postgresql")
COLUMNS: dict[str, Any] = {
    "subject": SUBJECT,
    "group_id": sa.String(32),
    "count": sa.Integer(),
    "actor_count": sa.Integer(),
    "actors": sa.Text(),
    "acted": sa.String(64),
    "actor_id": sa.String(255),
    "unrendered": sa.Text(),
    "last_key": sa.String(255),
}
# By table and name: the columns, and the condition.
INDEXES = {
    "notifications": {
        "unread_type": ("user_id type id", "read_at IS NULL"),
        "subject": ("user_id subject read_at type", 'subject IS NOT NULL OR "count" IS NOT NULL'),
        "all_subjects": ("subject", "length(subject) > 0"),
        "all_keys": ("key", 'length("key") > 0'),
        "group": ("group_id", '"group_id" IS NOT NULL'),
        "actor": ("actor_id", '"actor_id" IS NOT NULL'),
    },
    "sse_notifications_calls": {
        "calls_key": ("key user_id", '"key" IS NOT NULL'),
        "calls_actor": ("actor_id group_id follows", '"actor_id" IS NOT NULL'),
    },
    "sse_notifications_schedule": {
        "schedule_due": ("deliver_at id", ""),
        "schedule_user": ("user_id", ""),
        "schedule_key": ("key user_id", '"key" IS NOT NULL'),
        "schedule_subject": ("subject", '"subject" IS NOT NULL'),
        "schedule_actor": ("actor_id", '"actor_id" IS NOT NULL'),
    },
    "sse_notifications_mutes": {
        f"mutes_actor_{n}": (f"actor_{n}", f'"actor_{n}" IS NOT NULL') for n in "abc"
    },
}


def one_call() -> list[sa.Column[Any]]:
    return [
        sa.Column("user_id", sa.String(255), nullable=False),
        sa.Column("key", sa.String(255)),
        sa.Column("type", sa.String(64), nullable=False),
        sa.Column("title", sa.String(500), nullable=False),
        sa.Column("body", sa.Text()),
        sa.Column("url", sa.Text()),
        sa.Column("data", sa.Text(), nullable=False),
        sa.Column("subject", SUBJECT),
        sa.Column("actors", sa.Text()),
        sa.Column("actor_id", sa.String(255)),
        sa.Column("unrendered", sa.Text()),
    ]


def upgrade() -> None:
    for name, type_ in COLUMNS.items():
        op.add_column("notifications", sa.Column(name, type_))
    op.create_table(
        "sse_notifications_calls",
        sa.Column("group_id", sa.String(32), primary_key=True),
        sa.Column("follows", sa.BigInteger(), primary_key=True, autoincrement=False),
        *one_call(),
    )
    op.create_table(
        "sse_notifications_schedule",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("deliver_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("batch", sa.String(32), nullable=False),
        *one_call(),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sse_notifications_preferences",
        sa.Column("user_id", sa.String(255), primary_key=True),
        sa.Column("type", sa.String(64), primary_key=True),
        sa.Column("channel", sa.String(64), primary_key=True),
        sa.Column("enabled", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "sse_notifications_mutes",
        sa.Column("user_id", sa.String(255), primary_key=True),
        sa.Column("subject", SUBJECT, primary_key=True),
        sa.Column("label", sa.String(500)),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        *[sa.Column(f"actor_{n}", sa.String(255)) for n in "abc"],
    )
    for table, indexes in INDEXES.items():
        for name, (columns, condition) in indexes.items():
            where = sa.text(condition) if condition else None
            op.create_index(
                f"idx_notifications_{name}",
                table,
                columns.split(),
                postgresql_where=where,
                sqlite_where=where,
            )


def downgrade() -> None:
    for table in ("mutes", "preferences", "schedule", "calls"):
        op.drop_table(f"sse_notifications_{table}")
    for name in INDEXES["notifications"]:
        op.drop_index(f"idx_notifications_{name}", "notifications")
    for name in COLUMNS:
        op.drop_column("notifications", name)
