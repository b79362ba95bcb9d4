"""A user's switches and muted subjects."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import NamedTuple

from ..features.outbox import entries
from ..inbox.read import Reader
from ..inbox.selection import Selection, Where, covering, has_prefix
from ..schema import NAMED_ACTORS
from .changes import Change
from .rules import Switches
from .sql import Sql
from .writer import Users, Writer

INBOX = "inbox"
# The newest items of a subject, among which one has given a mute its label.
LABEL_SOURCES = 100


@dataclass(frozen=True, slots=True)
class _UsersChoice(Change):
    user_id: str

    @property
    def recipients(self) -> Users:
        return [self.user_id]

    def _write(self, writer: Writer, statement: str, **params: object) -> None:
        writer.send(statement, {"user": self.user_id, **params})
        writer.wakeups.inbox.append(self.user_id)  # so that their other tabs read again


@dataclass(frozen=True, slots=True)
class SetPreference(_UsersChoice):
    type: str | None
    channel: str
    enabled: bool

    def apply(self, writer: Writer) -> None:
        sql = writer.sql
        self._write(
            writer,
            f"INSERT INTO {sql.preferences} (user_id, type, channel, enabled) "
            "VALUES (:user, :type, :channel, :enabled) "
            + sql.or_update("user_id, type, channel", "enabled"),
            type=self.type or "",
            channel=self.channel,
            enabled=self.enabled,
        )
        if not self.enabled:
            channel = None if self.channel == INBOX else self.channel
            entries.drop_unwanted(writer, Selection(self.user_id, type=self.type), channel)


@dataclass(frozen=True, slots=True)
class Mute(_UsersChoice):
    subject: str
    label: str | None

    @property
    def tally(self) -> object:
        return Mute, self.user_id

    def apply(self, writer: Writer) -> None:
        sql = writer.sql
        actors = [*self._named_actors(writer.reader), *[None] * len(NAMED_ACTORS)]
        values = {"label": self.label, **dict(zip(NAMED_ACTORS, actors, strict=False))}
        # With no label, a repeat keeps the one that the mute has.
        changed = ["subject"] if self.label is None else list(values)
        self._write(
            writer,
            f"INSERT INTO {sql.mutes} (user_id, subject, created_at, {', '.join(values)}) "
            f"VALUES (:user, :subject, {sql.now}, {', '.join(f':{name}' for name in values)}) "
            + sql.or_update("user_id, subject", *changed),
            subject=self.subject,
            **values,
        )
        entries.drop_unwanted(writer, Selection(self.user_id, subject=self.subject))

    def _named_actors(self, reader: Reader) -> list[str]:
        """Those whose names are in the label. It has to go when one of them is forgotten."""
        if self.label is None:
            return []
        rows, _ = reader.page(Selection(self.user_id, subject=self.subject), limit=LABEL_SOURCES)
        actors = [actor for row in rows for actor in json.loads(row.actors or "[]")]
        named = [actor["id"] for actor in actors if actor["name"] and actor["name"] in self.label]
        return list(dict.fromkeys(named))


@dataclass(frozen=True, slots=True)
class Unmute(_UsersChoice):
    subject: str

    def apply(self, writer: Writer) -> None:
        statement = f"DELETE FROM {writer.sql.mutes} WHERE user_id = :user AND subject = :subject"
        self._write(writer, statement, subject=self.subject)


def forget(writer: Writer, user_id: str) -> None:
    sql, params = writer.sql, {"user": user_id}
    for table in (sql.preferences, sql.mutes):
        writer.send(f"DELETE FROM {table} WHERE user_id = :user", params)


def forget_actor(writer: Writer, actor_id: str, prefix: str) -> None:
    """Clear the labels that name them, among the mutes of their tenant's users."""
    cleared = ", ".join(f"{column} = NULL" for column in ("label", *NAMED_ACTORS))
    named = " OR ".join(f"{column} = :actor" for column in NAMED_ACTORS)
    writer.send(
        f"UPDATE {writer.sql.mutes} SET {cleared} WHERE ({named}) AND {has_prefix(prefix)}",
        {"actor": actor_id, "prefix": prefix},
    )


def has_turned_off(sql: Sql, user: str, switches: Switches) -> str:
    """The condition that this user has the inbox off for the parameter ``type``."""
    types = ":type" if switches is Switches.ITS_OWN else ":type, ''"
    return sql.has_row(
        f"{sql.preferences} WHERE user_id = {user} AND type IN ({types}) "
        f"AND channel = '{INBOX}' AND NOT enabled"
    )


def has_muted(sql: Sql, user: str, subject: str) -> Where:
    above = sql.is_among(sql.subject, ":covering", "text")
    condition = sql.has_row(f"{sql.mutes} WHERE user_id = {user} AND {above}")
    return condition, {"covering": sql.pack(covering(subject))}


def is_muted(reader: Reader, user_id: str, subject: str) -> bool:
    condition, params = has_muted(reader.sql, ":user", subject)
    [(muted,)] = reader.query(f"SELECT {condition}", {"user": user_id, **params})
    return bool(muted)


def switches(reader: Reader, user_id: str) -> dict[tuple[str | None, str], bool]:
    """Those that the user has set, by type and channel."""
    rows = reader.query(
        f"SELECT type, channel, enabled FROM {reader.sql.preferences} WHERE user_id = :user",
        {"user": user_id},
    )
    return {(type or None, channel): bool(enabled) for type, channel, enabled in rows}


def muted_subjects(reader: Reader, user_id: str) -> set[str]:
    statement = f"SELECT subject FROM {reader.sql.mutes} WHERE user_id = :user"
    return {subject for (subject,) in reader.query(statement, {"user": user_id})}


class Muted(NamedTuple):
    created_at: datetime
    subject: str
    label: str | None


def mutes(
    reader: Reader, user_id: str, limit: int, before: tuple[datetime, str] | None
) -> list[Muted]:
    """Newest first. ``before`` is the time and the subject of the last page's last."""
    sql, older = reader.sql, ""
    params: dict[str, object] = {"user": user_id}
    if before is not None:
        older = f"AND created_at <= :time AND (created_at < :time OR {sql.subject} < :subject)"
        params |= {"time": sql.pack_time(before[0]), "subject": before[1]}
    rows = reader.query(
        f"SELECT created_at, subject, label FROM {sql.mutes} WHERE user_id = :user {older} "
        f"ORDER BY created_at DESC, subject DESC {sql.limit(limit)}",
        params,
    )
    return [Muted(_exact_time(time), subject, label) for time, subject, label in rows]


def _exact_time(value: datetime | str) -> datetime:
    """As a driver gives it. ``Sql.iso`` would cut it to milliseconds."""
    time = datetime.fromisoformat(value) if isinstance(value, str) else value
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


def mutes_over(reader: Reader, user_id: str, item_ids: list[int]) -> list[str]:
    """The muted subjects that cover any of these items of the user's."""
    sql, chosen = reader.sql, Selection(user_id, ids=item_ids)
    condition, params = chosen.where(sql)
    rows = reader.query(f"SELECT subject FROM {chosen.table(sql)} WHERE {condition}", params)
    above = {each for (subject,) in rows if subject for each in covering(subject)}
    found = reader.query(
        f"SELECT subject FROM {sql.mutes} "
        f"WHERE user_id = :user AND {sql.is_among(sql.subject, ':above', 'text')}",
        {"user": user_id, "above": sql.pack(sorted(above))},
    )
    return sorted(subject for (subject,) in found)


def count_mutes(reader: Reader, user_id: str) -> int:
    statement = f"SELECT count(*) FROM {reader.sql.mutes} WHERE user_id = :user"
    [(count,)] = reader.query(statement, {"user": user_id})
    return int(count)
