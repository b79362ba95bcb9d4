"""Notes what one user does with the announcements. All of it runs under that user's lock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from ...db.changes import Change
from ...db.reader import Reader
from ...db.sql import Sql, insert_from
from ...db.statements import Expression, Statement, given
from ...db.writer import Users, Writer
from ...inbox import shared
from ...inbox.prune import Pruner
from ...inbox.selection import Selection
from ...inbox.shared import Shared


def among(reader: Reader, chosen: Selection) -> list[Shared]:
    announced = shared.look_up(reader, chosen.user_id) if shared.may_be_in(chosen) else []
    return [each for each in announced if each.is_in(chosen)]


def mark(writer: Writer, chosen: Selection, *, read: bool) -> int:
    changed = [each for each in among(writer, chosen) if each.is_unread == read]
    return _note(writer, chosen.user_id, changed, read_at=read)


def archive(writer: Writer, chosen: Selection) -> int:
    found = among(writer, chosen)
    unread, read = [each for each in found if each.is_unread], [e for e in found if e.read_at]
    _note(writer, chosen.user_id, unread, archived_at=True, read_at=True, was_unread=True)
    _note(writer, chosen.user_id, read, archived_at=True, was_unread=False)
    return len(found)


def unarchive(writer: Writer, chosen: Selection, *, as_it_was: bool) -> int:
    found = among(writer, chosen)
    _note(writer, chosen.user_id, found, archived_at=False)
    _note(writer, chosen.user_id, [e for e in found if as_it_was and e.was_unread], read_at=False)
    return len(found)


def remove(writer: Writer, chosen: Selection) -> None:
    if chosen.user_id is None:  # as for ``replace``, which is about the users' own items
        return
    kinds = chosen, replace(chosen, archived=True)
    found = [each for each in shared.look_up(writer, chosen.user_id) if any(map(each.is_in, kinds))]
    if writer.removed is not None:
        writer.removed += [(chosen.user_id, row) for row in shared.rows_of(writer, found).values()]
    if _note(writer, chosen.user_id, found, is_removed=True):
        writer.wakeups.inbox.append(chosen.user_id)


def keep_as_they_are(writer: Writer, user_id: str) -> None:
    """Call it before an inbox switch changes, which is only for what comes later."""
    untouched = [each for each in shared.look_up(writer, user_id) if not each.has_receipt]
    for is_removed in (False, True):
        these = [each for each in untouched if bool(each.is_removed) == is_removed]
        _note(writer, user_id, these, is_removed=is_removed)


def _note(writer: Writer, user_id: str | None, announced: Sequence[Shared], **new: bool) -> int:
    """Set these columns of the user's receipts. For a time, True is now and False is none."""
    if announced:
        rows = [{"id": each.id} for each in announced]
        writer.send(_upsert, tuple(new.items()), user_id=user_id, rows=rows)
    return len(announced)


def _upsert(sql: Sql, new: tuple[tuple[str, bool], ...]) -> Statement:
    rows = sql.records("rows", id="bigint")
    values = {"user_id": given("user_id"), "item_id": rows.c.id}
    for name, is_set in {"was_unread": False, "is_removed": False, **dict(new)}.items():
        time = sql.now if is_set else sa.cast(sa.null(), sa.DateTime(timezone=True))
        values[name] = time if name.endswith("_at") else sa.literal(is_set)
    return sql.or_update(insert_from(sql.insert(sql.tables.receipts), values, rows), *dict(new))


def prune(pruner: Pruner) -> None:
    for rows in pruner.walk(_users_with_strays):
        pruner.commit(_DeleteStrays([user_id for (user_id,) in rows]))


def _is_stray(sql: Sql) -> Expression:
    announcements = sql.tables.announcements
    return ~sql.has_row(announcements, announcements.c.id == sql.tables.receipts.c.item_id)


def _users_with_strays(sql: Sql) -> Statement:
    user = sql.tables.receipts.c.user_id
    users = sa.select(user).distinct().where(user > given("after"), _is_stray(sql))
    return users.order_by(user).limit(given("size"))


@dataclass
class _DeleteStrays(Change):
    """Deletes the receipts of announcements that are gone."""

    user_ids: list[str]

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        for user_ids in writer.in_parts(self.user_ids):
            writer.send(_delete_strays, user_ids=user_ids)


def _delete_strays(sql: Sql) -> Statement:
    receipts = sql.tables.receipts
    return receipts.delete().where(sql.is_among(receipts.c.user_id, "user_ids"), _is_stray(sql))
