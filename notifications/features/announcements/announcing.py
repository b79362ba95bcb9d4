"""Makes an announcement, and ends one. Neither takes longer for having more users."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import sqlalchemy as sa

from ... import validate
from ...db import pending
from ...db.changes import Change
from ...db.database import Database
from ...db.reader import Reader
from ...db.rules import Switches
from ...db.sql import Sql
from ...db.statements import Statement, given
from ...db.writer import Users, Writer
from ...errors import InvalidNotification
from ...inbox import read, send
from ...inbox.edit import Remove
from ...inbox.prune import Pruner
from ...inbox.selection import Selection
from ...inbox.shared import EVERYONE
from ...item import CONTENT_COLUMNS, Content, SharedRow, parse_time
from ...state import State
from ...tenants import prefix_of

MAX_LIVE = 100
LASTS = timedelta(days=30)
# Each process has to see that one has expired, to correct its streams' counts.
KEPT_AFTER_EXPIRY = timedelta(hours=1)


def announce(
    state: State, fields: Mapping[str, object], key: object, expires_at: object
) -> Announce:
    prefix, key = prefix_of(state.tenants.require()), validate.key(key)
    content = send.content_of(state.renderer, {**fields, "subject": None}, key, actor=None)
    now = datetime.now(timezone.utc)
    until = now + LASTS if expires_at is None else validate.moment("expires_at", expires_at)
    if until <= now:
        raise InvalidNotification("expires_at has passed, so nobody would see the announcement.")
    change = Announce(prefix, content, key, until)
    if _is_one_too_many(state.database, change):
        raise InvalidNotification(
            f"At most {MAX_LIVE} announcements can be live. End one with retract(key=)."
        )
    return change


def _is_one_too_many(database: Database, new: Announce) -> bool:
    with database.reading() as reader:
        keys = [each.key for each in stored(reader, new.prefix) if each.is_live]
    for change in [*pending.waiting(database.host.session, reader.sql, Announce, Remove), new]:
        if isinstance(change, Announce):
            if change.prefix == new.prefix and (change.key is None or change.key not in keys):
                keys.append(change.key)
            elif change is new:
                return False
        elif isinstance(change, Remove) and change.selection.prefix == new.prefix:
            keys = [key for key in keys if key is None or key != change.selection.key]
    return len(keys) > MAX_LIVE


@dataclass(frozen=True, slots=True)
class Announce(Change):
    issues_ids = True

    prefix: str  # that of its tenant
    content: Content
    key: str | None
    expires_at: datetime

    @property
    def recipients(self) -> Users:
        return None

    def apply(self, writer: Writer) -> None:
        others = stored(writer, self.prefix)
        if self.key is not None and any(each.is_live and each.key == self.key for each in others):
            return
        rules = writer.declarations.rules_of(str(self.content["type"]))
        switches = Switches.NONE if rules.required else rules.switches
        writer.send(_insert_item, key=self.key, **self.content)
        id = writer.value(_newest_id)
        writer.send(_insert, switches, id=id, prefix=self.prefix, expires_at=self.expires_at)
        _delete(writer, [each.id for each in others if each.is_long_over])
        writer.wakeups.announced.append((self.prefix, id))


def _insert_item(sql: Sql) -> Statement:
    # Not in ``key``, which is unique for a user, while each tenant has keys of its own.
    ours = {"user_id": EVERYONE, "created_at": sql.now, "last_key": given("key")}
    content = {name: given(name) for name in CONTENT_COLUMNS}
    insert: Statement = sql.insert(sql.tables.notifications).values(**ours, **content)
    return insert


def _newest_id(sql: Sql) -> Statement:
    return sa.select(sql.newest_id(sa.literal(EVERYONE)))


def _insert(sql: Sql, switches: Switches) -> Statement:
    insert: Statement = sql.insert(sql.tables.announcements).values(
        id=given("id"),
        prefix=given("prefix"),
        expires_at=sql.time("expires_at"),
        heeds_switch=switches is not Switches.NONE,
        heeds_main_switch=switches is Switches.ITS_OWN_AND_THE_MAIN,
    )
    return insert


@dataclass(frozen=True, slots=True)
class End(Change):
    """The receipts stay until ``prune``, as there may be one for every user."""

    prefix: str
    key: str

    @property
    def recipients(self) -> Users:
        return None

    def apply(self, writer: Writer) -> None:
        if ids := [each.id for each in stored(writer, self.prefix) if each.key == self.key]:
            if writer.removed is not None:  # under its prefix, by which its tenant is known
                found = read.with_users(writer, Selection(None, ids=ids))
                writer.removed += [(self.prefix, SharedRow(*row)) for _, row in found]
            _delete(writer, ids)
            writer.wakeups.all_inbox.append(self.prefix)


class Stored(NamedTuple):
    id: int
    key: str | None
    time_left: timedelta

    @property
    def is_live(self) -> bool:
        return self.time_left > timedelta()

    @property
    def is_long_over(self) -> bool:
        return self.time_left < -KEPT_AFTER_EXPIRY


def stored(reader: Reader, prefix: str | None) -> list[Stored]:
    """List one tenant's announcements, or with None everyone's."""
    rows = reader.query(_stored, prefix is not None, prefix=prefix)
    return [Stored(id, key, parse_time(until) - parse_time(now)) for id, key, until, now in rows]


def _stored(sql: Sql, of_one_tenant: bool) -> Statement:
    table, items = sql.tables.announcements, sql.tables.notifications
    rows = sa.select(table.c.id, items.c.last_key, sql.iso(table.c.expires_at), sql.iso(sql.now))
    # The item may be hidden by a tenant's row-level security, and then it is another tenant's.
    rows = sql.by(rows.join_from(table, items, items.c.id == table.c.id), "id")
    return rows.where(table.c.prefix == given("prefix")) if of_one_tenant else rows


def prefixes(reader: Reader) -> dict[int, str]:
    return dict(reader.query(_prefixes))


def _prefixes(sql: Sql) -> Statement:
    return sa.select(sql.tables.announcements.c.id, sql.tables.announcements.c.prefix)


def _delete(writer: Writer, ids: list[int]) -> None:
    for part in writer.in_parts(ids):
        for role in ("announcements", "notifications"):
            writer.send(_delete_rows, role, ids=part)


def _delete_rows(sql: Sql, role: str) -> Statement:
    table: sa.Table = getattr(sql.tables, role)
    return table.delete().where(sql.is_among(table.c.id, "ids"))


def prune(pruner: Pruner) -> None:
    with pruner.reading() as reader:
        ids = [each.id for each in stored(reader, None) if each.is_long_over]
    if ids:
        pruner.commit(_DeleteExpired(ids))


@dataclass
class _DeleteExpired(Change):
    ids: Sequence[int]

    @property
    def recipients(self) -> Users:
        return None

    def apply(self, writer: Writer) -> None:
        _delete(writer, list(self.ids))
