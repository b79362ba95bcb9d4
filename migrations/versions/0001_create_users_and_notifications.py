"""Create users and notifications"""

import sqlalchemy as sa
from alembic import op

from migrations.column_types import EXACT_TEXT, OPTIONS, SHORT_USER_ID, TIME, exact, long

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "notifications",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("user_id", exact(255), nullable=False),
        sa.Column("type", exact(64), nullable=False),
        sa.Column("title", sa.String(length=500), nullable=False),
        sa.Column("body", long(10000), nullable=True),
        sa.Column("url", long(2048), nullable=True),
        sa.Column("data", long(16384), nullable=False),
        sa.Column("key", exact(255), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("read_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
        **OPTIONS,
    )
    with op.batch_alter_table("notifications", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("idx_notifications_key"),
            ["user_id", "key"],
            unique=True,
            postgresql_where=sa.text('"key" IS NOT NULL'),
            sqlite_where=sa.text('"key" IS NOT NULL'),
        )
        batch_op.create_index(
            batch_op.f("idx_notifications_type"), ["user_id", "type", "id"], unique=False
        )
        batch_op.create_index(
            batch_op.f("idx_notifications_unread"),
            ["user_id", "id"],
            unique=False,
            postgresql_where=sa.text("read_at IS NULL"),
            sqlite_where=sa.text("read_at IS NULL"),
            **SHORT_USER_ID,
        )
        batch_op.create_index(
            batch_op.f("idx_notifications_user_id_id"), ["user_id", "id"], unique=False
        )

    op.create_table(
        "notifications_doorbell",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("payload", long(8000), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
        **OPTIONS,
    )
    op.create_table(
        "users",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(length=40), nullable=False),
        sa.Column("password_hash", sa.String(length=255), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        **EXACT_TEXT,
    )


def downgrade() -> None:
    op.drop_table("users")
    op.drop_table("notifications_doorbell")
    with op.batch_alter_table("notifications", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("idx_notifications_user_id_id"))
        batch_op.drop_index(
            batch_op.f("idx_notifications_unread"),
            postgresql_where=sa.text("read_at IS NULL"),
            sqlite_where=sa.text("read_at IS NULL"),
        )
        batch_op.drop_index(batch_op.f("idx_notifications_type"))
        batch_op.drop_index(
            batch_op.f("idx_notifications_key"),
            postgresql_where=sa.text('"key" IS NOT NULL'),
            sqlite_where=sa.text('"key" IS NOT NULL'),
        )

    op.drop_table("notifications")
