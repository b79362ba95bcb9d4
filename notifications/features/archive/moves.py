"""Moves items to the archive and back, for Python calls and routes alike."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ... import validate
from ...db.changes import UsersChange
from ...db.reader import Reader
from ...db.sql import MAX_UNREAD, Sql
from ...db.statements import Statement
from ...db.writer import Writer
from ...inbox import read
from ...inbox.edit import Mark, delete_rows
from ...inbox.selection import Selection, Shape, by_index, where
from ..announcements import receipts


def archive(user_id: str, ids: object) -> PutAway:
    return PutAway(user_id, validate.ids(ids))


def unarchive(user_id: str, ids: object, *, as_it_was: bool = False) -> PutBack:
    return PutBack(user_id, validate.ids(ids), as_it_was)


@dataclass(frozen=True, slots=True)
class PutAway(UsersChange):
    """Of an item that is archived already, it only changes whether and when it returns."""

    ids: list[int]
    until: datetime | None = None

    def unread_after(self, reader: Reader) -> int:
        chosen = Selection(self.user_id, ids=self.ids)
        return read.unread_if(reader, chosen, as_unread=False, announcements_too=not self.until)

    def apply(self, writer: Writer) -> None:
        chosen = Selection(self.user_id, ids=self.ids)
        archived, snoozes = replace(chosen, archived=True), self.until is not None
        values = {**vars(chosen), "until": self.until}
        changed = writer.count(_set_return, archived.shape, snoozes, **values)
        writer.send(_copy_to_the_archive, chosen.shape, snoozes, **values)
        changed += writer.count(delete_rows, chosen.shape, **values)
        if changed < len(self.ids) and not snoozes:
            changed += receipts.archive(writer, chosen)
        if changed:
            writer.wakeups.inbox.append(self.user_id)


@dataclass(frozen=True, slots=True)
class PutBack(UsersChange):
    ids: list[int]
    as_it_was: bool  # for Undo: one that was unread is so again

    def unread_after(self, reader: Reader) -> int:
        unread = read.unread(reader, Selection(self.user_id))
        own = self._to_mark_unread(reader)
        if self.as_it_was and len(own) < len(self.ids):
            unread += sum(each.was_unread for each in receipts.among(reader, self._selection))
        return min(unread + len(own), MAX_UNREAD)

    def apply(self, writer: Writer) -> None:
        chosen, unread = self._selection, self._to_mark_unread(writer)
        writer.send(_copy_to_the_inbox, chosen.shape, **vars(chosen))
        moved = writer.count(delete_rows, chosen.shape, **vars(chosen))
        if moved < len(self.ids):
            moved += receipts.unarchive(writer, chosen, as_it_was=self.as_it_was)
        if moved:
            # A stream that has opened meanwhile may have a lower position, and counts only to that.
            writer.wakeups.new.append(self.user_id)
            writer.wakeups.inbox.append(self.user_id)
        if unread:
            Mark(Selection(self.user_id, ids=unread), read=False).apply(writer)

    @property
    def _selection(self) -> Selection:
        return Selection(self.user_id, ids=self.ids, archived=True)

    def _to_mark_unread(self, reader: Reader) -> list[int]:
        if not self.as_it_was:
            return []
        chosen = self._selection
        return [id for (id,) in reader.query(_were_unread, chosen.shape, **vars(chosen))]


def columns_of_both(sql: Sql, source: sa.Table) -> dict[str, Any]:
    """The source's columns that the other table has too, by name."""
    inbox, archive = sql.tables.notifications, sql.tables.archive
    return {column.key: source.c[column.key] for column in inbox.c if column.key in archive.c}


def copy_across(sql: Sql, shape: Shape, values: dict[str, Any]) -> Statement:
    """Insert these values of the chosen items into the other table."""
    rows = by_index(sql, sa.select(*values.values()).where(where(sql, shape)), shape)
    insert: sa.sql.Insert = sql.insert(sql.tables.of_items("archived" not in shape))
    return insert.from_select(list(values), rows)


def _set_return(sql: Sql, shape: Shape, snoozes: bool) -> Statement:
    these = sql.tables.archive.update().where(where(sql, shape))
    until = sql.time("until") if snoozes else sa.null()
    return by_index(sql, these, shape).values(snoozed_until=until)


def _copy_to_the_archive(sql: Sql, shape: Shape, snoozes: bool) -> Statement:
    inbox = sql.tables.notifications
    values = columns_of_both(sql, inbox) | {
        "read_at": sa.func.coalesce(inbox.c.read_at, sql.now),
        "was_unread": inbox.c.read_at.is_(None),
        "archived_at": sql.now,
    }
    if snoozes:
        values["snoozed_until"] = sql.time("until")
    return copy_across(sql, shape, values)


def _copy_to_the_inbox(sql: Sql, shape: Shape) -> Statement:
    archive = sql.tables.archive
    values = columns_of_both(sql, archive) | {"is_quiet": sa.true()}
    return sql.or_skip_taken_keys(copy_across(sql, shape, values))


def _were_unread(sql: Sql, shape: Shape) -> Statement:
    item = sql.tables.archive.c
    return by_index(sql, sa.select(item.id).where(where(sql, shape), item.was_unread), shape)
