"""Bring the notifications' tables to format 2"""

from typing import Any

import sqlalchemy as sa
from alembic import op

from migrations.column_types import OPTIONS, SHORT_USER_ID, TIME, exact, long

revision = "0002"
down_revision = "0001"

SUBJECT = exact(255).with_variant(sa.String(255, collation="C"), "postgresql")
COLUMNS: dict[str, Any] = {
    "subject": SUBJECT,
    "group_id": exact(32),
    "count": sa.Integer(),
    "actor_count": sa.Integer(),
    "actors": long(),
    "acted": sa.String(64),
    "actor_id": exact(255),
    "unrendered": long(),
    "last_key": exact(255),
}
# By table and name: the columns, and the condition.
INDEXES = {
    "notifications": {
        "unread_type": ("user_id type id", "read_at IS NULL"),
        "read_at": ("user_id read_at id type", "1 = 0"),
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
    "sse_notifications_outbox": {"outbox_due": ("channel waits_from", "")},
    "sse_notifications_devices": {"devices_user": ("user_id", "")},
}


def one_call() -> list[sa.Column[Any]]:
    return [
        sa.Column("user_id", exact(255), nullable=False),
        sa.Column("key", exact(255)),
        sa.Column("type", exact(64), nullable=False),
        sa.Column("title", sa.String(500), nullable=False),
        sa.Column("body", long()),
        sa.Column("url", long()),
        sa.Column("data", long(), nullable=False),
        sa.Column("subject", SUBJECT),
        sa.Column("actors", long()),
        sa.Column("actor_id", exact(255)),
        sa.Column("unrendered", long()),
    ]


def upgrade() -> None:
    for name, type_ in COLUMNS.items():
        op.add_column("notifications", sa.Column(name, type_))
    op.create_table(
        "sse_notifications_calls",
        sa.Column("group_id", exact(32), primary_key=True),
        sa.Column("follows", sa.BigInteger(), primary_key=True, autoincrement=False),
        *one_call(),
        **OPTIONS,
    )
    op.create_table(
        "sse_notifications_schedule",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("deliver_at", TIME, nullable=False),
        sa.Column("batch", exact(32), nullable=False),
        *one_call(),
        sqlite_autoincrement=True,
        **OPTIONS,
    )
    op.create_table(
        "sse_notifications_preferences",
        sa.Column("user_id", exact(255), primary_key=True),
        sa.Column("type", exact(64), primary_key=True),
        sa.Column("channel", exact(64), primary_key=True),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        **OPTIONS,
    )
    op.create_table(
        "sse_notifications_mutes",
        sa.Column("user_id", exact(255), primary_key=True),
        sa.Column("subject", SUBJECT, primary_key=True),
        sa.Column("label", sa.String(500)),
        sa.Column("created_at", TIME, nullable=False),
        *[sa.Column(f"actor_{n}", exact(255)) for n in "abc"],
        **OPTIONS,
    )
    op.create_table(
        "sse_notifications_outbox",
        sa.Column("user_id", exact(255), primary_key=True),
        sa.Column("channel", exact(64), primary_key=True),
        sa.Column("item_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("group_id", exact(32)),
        sa.Column("follows", sa.BigInteger()),
        sa.Column("type", exact(64), nullable=False),
        sa.Column("subject", SUBJECT),
        sa.Column("required", sa.Boolean(), nullable=False),
        sa.Column("queued_at", TIME, nullable=False),
        sa.Column("waits_from", TIME, nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("first_failed_at", TIME),
        **OPTIONS,
    )
    op.create_table(
        "sse_notifications_leases",
        sa.Column("user_id", exact(255), primary_key=True),
        sa.Column("channel", exact(64), primary_key=True),
        sa.Column("busy_until", TIME, nullable=False),
        sa.Column("holder", exact(32)),
        sa.Column("failure", long()),
        **OPTIONS,
    )
    op.create_table(
        "sse_notifications_devices",
        sa.Column("id", exact(64), primary_key=True),
        sa.Column("user_id", exact(255), nullable=False),
        sa.Column("endpoint", long()),
        sa.Column("p256dh", sa.String(87), nullable=False),
        sa.Column("auth", sa.String(22), nullable=False),
        sa.Column("used_at", TIME, nullable=False),
        sa.Column("took", sa.BigInteger()),
        **OPTIONS,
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
                **(SHORT_USER_ID if name == "unread_type" else {}),
            )


def downgrade() -> None:
    for table in ("devices", "leases", "outbox", "mutes", "preferences", "schedule", "calls"):
        op.drop_table(f"sse_notifications_{table}")
    for name in INDEXES["notifications"]:
        op.drop_index(f"idx_notifications_{name}", "notifications")
    for name in COLUMNS:
        op.drop_column("notifications", name)
