"""Keep the demo's mail, and the language to write it in."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.mysql import MEDIUMBLOB

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("users", sa.Column("language", sa.String(8)))
    op.create_table(
        "mails",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("address", sa.String(255), nullable=False, index=True),
        sa.Column(
            "source", sa.LargeBinary().with_variant(MEDIUMBLOB, "mysql", "mariadb"), nullable=False
        ),
    )


def downgrade() -> None:
    op.drop_table("mails")
    op.drop_column("users", "language")
