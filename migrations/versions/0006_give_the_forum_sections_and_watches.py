"""Put the forum's topics in sections, and turn their followers into watchers"""

from datetime import datetime, timezone

import sqlalchemy as sa
from alembic import op

from migrations.column_types import TIME

revision = "0006"
down_revision = "0005"

LOUNGE = "section:lounge/"  # where all the topics so far are
OURS = ("archive", "calls", "schedule", "mutes", "outbox")
WITH_SUBJECTS = ["notifications", *(f"sse_notifications_{name}" for name in OURS)]

followers = sa.table("followers", sa.column("user_id"), sa.column("topic_id"))
watches = sa.table(
    "sse_notifications_watches",
    sa.column("user_id"),
    sa.column("subject"),
    sa.column("created_at", TIME),
)


def upgrade() -> None:
    section = sa.Column("section", sa.String(20), nullable=False, server_default="lounge")
    op.add_column("topics", section)
    for name in WITH_SUBJECTS:
        table = sa.table(name, subject := sa.column("subject", sa.String))
        op.execute(table.update().where(subject.like("topic:%")).values(subject=LOUNGE + subject))
    now = datetime.now(timezone.utc)
    rows = [
        {"user_id": str(user_id), "subject": f"{LOUNGE}topic:{topic_id}", "created_at": now}
        for user_id, topic_id in op.get_bind().execute(followers.select())
    ]
    op.bulk_insert(watches, rows)
    op.drop_table("followers")


def downgrade() -> None:
    """Who watched what is not carried back."""
    op.create_table(
        "followers",
        sa.Column("user_id", sa.Integer(), sa.ForeignKey("users.id"), primary_key=True),
        sa.Column("topic_id", sa.Integer(), sa.ForeignKey("topics.id"), primary_key=True),
    )
    for name in WITH_SUBJECTS:
        table = sa.table(name, subject := sa.column("subject", sa.String))
        shorter = sa.func.substr(subject, len(LOUNGE) + 1)
        op.execute(table.update().where(subject.like(f"{LOUNGE}%")).values(subject=shorter))
    op.drop_column("topics", "section")
