"""The forum's own tables. The notifications' are added to `db` by the extension."""

from __future__ import annotations

import sqlalchemy as sa
from flask import url_for
from flask_babel import lazy_gettext as _l
from flask_login import UserMixin
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy.dialects.mysql import MEDIUMBLOB
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

db = SQLAlchemy()

SECTIONS = {"lounge": _l("Lounge"), "help": _l("Help desk")}
AVATARS = {"Amber Bot": "amber.svg", "Blue Bot": "blue.svg", "Mint Bot": "mint.svg"}
# MySQL's default for a table may hold no emoji, and may take "zoe" and "zoë" for one name.
EXACT_TEXT = {"mysql_collate": "utf8mb4_bin", "mariadb_collate": "utf8mb4_bin"}


LIKES = sa.Table(
    "likes",
    db.metadata,
    sa.Column("user_id", sa.ForeignKey("users.id"), primary_key=True),
    sa.Column("post_id", sa.ForeignKey("posts.id"), primary_key=True),
)


class User(UserMixin, db.Model):  # type: ignore[misc, name-defined]
    __tablename__ = "users"
    __table_args__ = EXACT_TEXT

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(sa.String(40), unique=True)
    password_hash: Mapped[str] = mapped_column(sa.String(255))
    language: Mapped[str | None] = mapped_column(sa.String(8))  # for email and push

    @property
    def email(self) -> str:
        return f"user{self.id}@example.com"

    @hybrid_property
    def is_bot(self) -> bool:
        return self.password_hash == ""

    @property
    def avatar_url(self) -> str | None:
        file = AVATARS.get(self.name)
        return file and url_for("static", filename=file)


class Topic(db.Model):  # type: ignore[misc, name-defined]
    __tablename__ = "topics"
    __table_args__ = EXACT_TEXT

    id: Mapped[int] = mapped_column(primary_key=True)
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    section: Mapped[str] = mapped_column(sa.String(20), server_default="lounge")
    title: Mapped[str] = mapped_column(sa.String(100))

    posts: Mapped[list[Post]] = relationship(back_populates="topic", order_by="Post.id")

    @property
    def subject(self) -> str:
        """Below its section's, so that watching or muting the section covers the topic."""
        return f"section:{self.section}/topic:{self.id}"

    @property
    def url(self) -> str:
        return url_for("forum.topic", id=self.id)


class Post(db.Model):  # type: ignore[misc, name-defined]
    __tablename__ = "posts"
    __table_args__ = EXACT_TEXT

    id: Mapped[int] = mapped_column(primary_key=True)
    topic_id: Mapped[int] = mapped_column(sa.ForeignKey("topics.id"))
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    text: Mapped[str] = mapped_column(sa.String(500))

    topic: Mapped[Topic] = relationship(back_populates="posts")
    author: Mapped[User] = relationship()
    likers: Mapped[set[User]] = relationship(secondary=LIKES)

    @property
    def subject(self) -> str:
        """Below its topic's, so that visiting or muting the topic covers the post."""
        return f"{self.topic.subject}/post:{self.id}"

    @property
    def url(self) -> str:
        # With a query, so that the link also loads the post on a page that is already open.
        return url_for("forum.topic", id=self.topic_id, post=self.id, _anchor=f"post-{self.id}")


class Mail(db.Model):  # type: ignore[misc, name-defined]
    __tablename__ = "mails"

    id: Mapped[int] = mapped_column(primary_key=True)
    address: Mapped[str] = mapped_column(sa.String(255), index=True)
    source: Mapped[bytes] = mapped_column(
        sa.LargeBinary().with_variant(MEDIUMBLOB, "mysql", "mariadb")
    )
