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
ORDERED = exact_text(255).with_variant(sa.String(255, collation="C"), "postgresql")
ARCHIVE = "sse_notifications_archive"
WATCHES = "sse_notifications_watches"
ANNOUNCEMENTS = "sse_notifications_announcements"
RECEIPTS = "sse_notifications_receipts"
DELIVERIES = "sse_notifications_deliveries"
TIMINGS = "sse_notifications_timings"
OUTBOX = "sse_notifications_outbox"
OUTBOX_COLUMNS: dict[str, Any] = {
    "skips_delay": sa.Boolean(),
    "is_urgent": sa.Boolean(),
    "held_until": TIME,
    "held_for": sa.String(16),
    "settled_at": TIME,
    "outcome": sa.String(16),
    "detail": long(),
}
# Each has only the rows whose first column is set.
OUTBOX_INDEXES = {
    "due_at": "skips_delay channel waits_from",
    "urgent": "is_urgent channel waits_from",
    "settled": "settled_at",
}
# By name: the columns, and the condition.
ARCHIVE_INDEXES = {
    "user_id_id": ("user_id id", ""),
    "type": ("user_id type id", ""),
    "subject": ("user_id subject", "subject IS NOT NULL"),
    "no_subject": ("user_id id", "subject IS NULL"),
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
        sa.Column("subject", ORDERED),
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
        create_index(f"archive_{name}", ARCHIVE, columns, condition)


def create_the_audiences() -> None:
    op.create_table(
        WATCHES,
        sa.Column("user_id", ORDERED, primary_key=True),
        sa.Column("subject", ORDERED, primary_key=True),
        sa.Column("created_at", TIME, nullable=False),
        **OPTIONS,
    )
    create_index("watches_newest", WATCHES, "user_id created_at subject")
    create_index("watches_subject", WATCHES, "subject user_id")
    op.create_table(
        ANNOUNCEMENTS,
        sa.Column("id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("prefix", exact_text(255), nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("heeds_switch", sa.Boolean(), nullable=False),
        sa.Column("heeds_main_switch", sa.Boolean(), nullable=False),
        **OPTIONS,
    )
    create_index("announcements_prefix", ANNOUNCEMENTS, "prefix id")
    op.create_table(
        RECEIPTS,
        sa.Column("user_id", exact_text(255), primary_key=True),
        sa.Column("item_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("read_at", TIME),
        sa.Column("archived_at", TIME),
        sa.Column("was_unread", sa.Boolean(), nullable=False),
        sa.Column("is_removed", sa.Boolean(), nullable=False),
        **OPTIONS,
    )


def create_timing_and_the_log() -> None:
    for name, type_ in OUTBOX_COLUMNS.items():
        op.add_column(OUTBOX, sa.Column(name, type_))
    for name, columns in OUTBOX_INDEXES.items():
        create_index(f"outbox_{name}", OUTBOX, columns, f'"{columns.split()[0]}" IS NOT NULL')
    op.create_table(
        DELIVERIES,
        sa.Column("user_id", exact_text(255), primary_key=True),
        sa.Column("item_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("channel", exact_text(64), primary_key=True),
        sa.Column("outcome", sa.String(16), nullable=False),
        sa.Column("settled_at", TIME, nullable=False),
        sa.Column("detail", long()),
        **OPTIONS,
    )
    create_index("deliveries_user", DELIVERIES, "user_id settled_at")
    create_index("deliveries_time", DELIVERIES, "settled_at")
    op.create_table(
        TIMINGS,
        sa.Column("user_id", exact_text(255), primary_key=True),
        sa.Column("channel", exact_text(64), primary_key=True),
        sa.Column("every", sa.String(4)),
        sa.Column("weekday", sa.Integer()),
        sa.Column("starts", sa.String(8)),
        sa.Column("ends", sa.String(8)),
        sa.Column("timezone", sa.String(64)),
        sa.Column("counts_from", TIME, nullable=False),
        **OPTIONS,
    )


def create_index(name: str, table: str, columns: str, condition: str = "") -> None:
    where = sa.text(condition) if condition else None
    options: dict[str, Any] = {"postgresql_where": where, "sqlite_where": where}
    if name.endswith("no_subject"):  # MySQL has no use for these, so there they are cut short
        options |= {f"{dialect}_length": {"user_id": 1} for dialect in MYSQL}
    op.create_index(f"idx_notifications_{name}", table, columns.split(), **options)


def upgrade() -> None:
    convert(exact_text)
    create_the_archive()
    create_the_audiences()
    op.add_column("notifications", sa.Column("is_quiet", sa.Boolean()))
    create_timing_and_the_log()
    op.add_column("sse_notifications_calls", sa.Column("called_at", TIME))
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
    create_index("mutes_newest", "sse_notifications_mutes", "user_id created_at subject")
    create_index("mutes_all_subjects", "sse_notifications_mutes", "subject", "length(subject) > 0")
    create_index("no_subject", "notifications", "user_id id", "subject IS NULL")


def downgrade() -> None:
    op.drop_index("idx_notifications_no_subject", "notifications")
    op.drop_index("idx_notifications_mutes_all_subjects", "sse_notifications_mutes")
    op.drop_index("idx_notifications_mutes_newest", "sse_notifications_mutes")
    op.drop_table("sse_notifications_types")
    op.drop_table("sse_notifications_clicks")
    for name in DEVICE_COLUMNS:
        op.drop_column("sse_notifications_devices", name)
    op.drop_column("sse_notifications_calls", "called_at")
    op.drop_column("sse_notifications_leases", "rests_until")
    for name in OUTBOX_INDEXES:
        op.drop_index(f"idx_notifications_outbox_{name}", OUTBOX)
    for name in OUTBOX_COLUMNS:
        op.drop_column(OUTBOX, name)
    op.drop_column("notifications", "is_quiet")
    for table in (ARCHIVE, WATCHES, ANNOUNCEMENTS, RECEIPTS, DELIVERIES, TIMINGS):
        op.drop_table(table)
    convert(exact)
