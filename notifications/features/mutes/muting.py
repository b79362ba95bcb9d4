"""Mutes and unmutes a subject, for Python calls and routes alike."""

from __future__ import annotations

import json
from dataclasses import dataclass

from ... import validate
from ...db.database import Database
from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Statement, given
from ...db.writer import Writer
from ...errors import InvalidNotification
from ...inbox.read import newest_rows
from ...inbox.selection import Selection
from ...schema import NAMED_ACTORS
from ..outbox import settling
from . import rules

# The newest items of a subject, among which one has given a mute its label.
LABEL_SOURCES = 100


def mute(database: Database, user_id: str, subject: object, label: object) -> Mute:
    text = None if label is None else validate.body("label", label, validate.TITLE_LENGTH)
    change = Mute(user_id, validate.subject(subject), text or None)
    if rules.is_one_too_many(database, change):
        raise InvalidNotification(f"A user can mute at most {rules.MOST:,} subjects. Unmute one.")
    return change


def unmute(user_id: str, subject: object) -> rules.DropRule:
    return rules.DropRule(user_id, "mutes", validate.subject(subject))


@dataclass(frozen=True, slots=True)
class Mute(rules.AddRule):
    role = "mutes"

    label: str | None

    def apply(self, writer: Writer) -> None:
        actors = [*self._named_actors(writer), *[None] * len(NAMED_ACTORS)]
        values = {"label": self.label, **dict(zip(NAMED_ACTORS, actors, strict=False))}
        has_label = self.label is not None
        writer.send(_insert, has_label, user_id=self.user_id, subject=self.subject, **values)
        writer.wakeups.inbox.append(self.user_id)  # so that their other tabs read again
        settling.settle_unwanted(writer, Selection(self.user_id, subject=self.subject))

    def _named_actors(self, reader: Reader) -> list[str]:
        """Find the actors whom the label names. It has to go when one of them is forgotten."""
        if self.label is None:
            return []
        rows = newest_rows(reader, Selection(self.user_id, subject=self.subject), LABEL_SOURCES)
        actors = [actor for row in rows for actor in json.loads(row.actors or "[]")]
        named = [actor["id"] for actor in actors if actor["name"] and actor["name"] in self.label]
        return list(dict.fromkeys(named))


def _insert(sql: Sql, has_label: bool) -> Statement:
    label = ["label", *NAMED_ACTORS]
    values = {name: given(name) for name in ["user_id", "subject", *label]}
    insert = sql.insert(sql.tables.mutes).values(created_at=sql.now, **values)
    # With no label, a repeat keeps the one that the mute has.
    return sql.or_update(insert, *label) if has_label else sql.or_skip(insert)
