"""Create the forum's tables, and its sample bots"""

import sqlalchemy as sa
from alembic import op

from migrations.column_types import EXACT_TEXT

revision = "0003"
down_revision = "0002"

BOTS = ["Amber Bot", "Blue Bot", "Mint Bot", "Coral Bot", "Violet Bot", "Teal Bot"]
users = sa.table("users", sa.column("name", sa.String), sa.column("password_hash", sa.String))


def upgrade() -> None:
    op.create_table(
        "topics",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("author_id", sa.Integer(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("title", sa.String(100), nullable=False),
        **EXACT_TEXT,
    )
    op.create_table(
        "posts",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("topic_id", sa.Integer(), sa.ForeignKey("topics.id"), nullable=False),
        sa.Column("author_id", sa.Integer(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("text", sa.String(500), nullable=False),
        **EXACT_TEXT,
    )
    for name, table in [("followers", "topic"), ("likes", "post")]:
        op.create_table(
            name,
            sa.Column("user_id", sa.Integer(), sa.ForeignKey("users.id"), primary_key=True),
            sa.Column(f"{table}_id", sa.Integer(), sa.ForeignKey(f"{table}s.id"), primary_key=True),
        )
    op.bulk_insert(users, [{"name": name, "password_hash": ""} for name in BOTS])


def downgrade() -> None:
    for name in ("likes", "followers", "posts", "topics"):
        op.drop_table(name)
    op.execute(users.delete().where(users.c.name.in_(BOTS)))
