"""Which notifications a change or a read is about."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..db.sql import Sql

# A condition, and its parameters.
Where = tuple[str, dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Selection:
    """Some of one user's notifications; with no condition, all of them. None is every user."""

    user_id: str | None
    ids: list[int] | None = None
    up_to: int | None = None
    key: str | None = None
    type: str | None = None
    subject: str | None = None  # and all that it covers
    actor_id: str | None = None
    prefix: str = ""  # that of one tenant's users

    @property
    def users(self) -> list[str] | None:
        return None if self.user_id is None else [self.user_id]

    def table(self, sql: Sql, *, unread_only: bool = False) -> str:
        """The inbox's table, to be read by the index that is the short way to these rows."""
        if self.user_id is None:
            return sql.table
        if self.ids is not None:
            return sql.table_by(None)
        if self.key is not None:
            return sql.table_by("key")
        if self.subject is not None:
            return sql.table_by("subject")
        if unread_only:
            return sql.table_by("unread" if self.type is None else "unread_type")
        return sql.table_by("user_id_id" if self.type is None else "type")

    def where(self, sql: Sql) -> Where:
        """Without ids, it also suits the tables of calls and of the schedule."""
        ids, subject = self.ids, self.subject
        conditions = [
            ("user_id = :user", "user", self.user_id),
            (sql.is_among("id", ":ids", "bigint"), "ids", None if ids is None else sql.pack(ids)),
            ("id <= :up_to", "up_to", self.up_to),
            (f"{sql.key} = :key", "key", self.key),
            ("type = :type", "type", self.type),
            ("actor_id = :actor", "actor", self.actor_id),
        ]
        texts = [text for text, _, value in conditions if value is not None]
        params = {name: value for _, name, value in conditions}
        if self.prefix:
            texts.append(has_prefix(self.prefix))
            params["prefix"] = self.prefix
        if subject is not None:
            # One range of an index, as "0" comes right after "/". No character is a wildcard.
            column = sql.subject
            texts.append(f"{column} >= :subject AND {column} < :beyond")
            texts.append(f"({column} = :subject OR {column} >= :below)")
            params.update(subject=subject, below=f"{subject}/", beyond=f"{subject}0")
        if self.user_id is None and self.actor_id is None:
            # The condition of an index across users.
            texts.append(f"length({sql.key if subject is None else 'subject'}) > 0")
        return " AND ".join(texts), params


def has_prefix(prefix: str) -> str:
    """The condition that a row's user has the parameter ``prefix``, which may be empty."""
    return f"substr(user_id, 1, {len(prefix)}) = :prefix"


def covering(subject: str) -> list[str]:
    """The subjects that cover this one: itself, and each that it is below."""
    parts = subject.split("/")
    return ["/".join(parts[: count + 1]) for count in range(len(parts))]
