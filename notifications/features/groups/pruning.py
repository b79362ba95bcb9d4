"""Prunes the calls that ``prune`` doesn't reach through their items."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from ...db.changes import Change
from ...db.sql import Sql
from ...db.statements import Expression, Statement, given
from ...db.writer import Users, Writer
from ...inbox.prune import Pruner
from ...inbox.selection import has_prefix
from .calls import delete_calls, has_item
from .take_back import take_out


def prune(pruner: Pruner) -> None:
    for groups in pruner.walk(_whether_each_has_its_item):
        if strays := [group_id for group_id, is_in_use in groups if not is_in_use]:
            pruner.commit(_DeleteStrays(strays))
        # Each call renews its item's date, so a busy group that nobody reads never gets old.
        if pruner.include_unread:
            old = pruner.read(_old_calls, groups=[group_id for group_id, _ in groups])
            for owners in _in_batches(list(old), pruner.size):
                pruner.commit(_TakeOutOld(owners, pruner.cutoff))


def _in_batches(groups: list[tuple[str, str, int]], size: int) -> Iterator[dict[str, str]]:
    """Give the user of each group, for as many at a time as have about this many old calls."""
    owners, room = {}, size
    for group_id, user_id, calls in groups:
        owners[group_id], room = user_id, room - calls
        if room <= 0:
            yield owners
            owners, room = {}, size
    if owners:
        yield owners


@dataclass
class _DeleteStrays(Change):
    """Deletes the calls of groups that are gone. Nobody else writes those, so it locks no user."""

    group_ids: list[str]

    @property
    def recipients(self) -> Users:
        return ()

    def apply(self, writer: Writer) -> None:
        writer.send(delete_calls, groups=self.group_ids)


@dataclass
class _TakeOutOld(Change):
    owners: dict[str, str]  # the user of each group
    cutoff: datetime

    @property
    def recipients(self) -> Users:
        return self.owners.values()

    def apply(self, writer: Writer) -> None:
        take_out(writer, _are_old, None, groups=list(self.owners), cutoff=self.cutoff)


def _whether_each_has_its_item(sql: Sql) -> Statement:
    id = sql.tables.calls.c.group_id
    ids = sa.select(id).distinct().where(id > given("after")).order_by(id).limit(given("size"))
    batch = ids.subquery().c.group_id
    return sa.select(batch, has_item(sql, batch)).order_by(batch)


def _old_calls(sql: Sql) -> Statement:
    """Only in the inbox: what is archived ages as a whole, and what is snoozed is kept."""
    inbox, call = sql.tables.notifications, sql.tables.calls.c
    old = sa.select(call.group_id, call.user_id, sa.func.count())
    old = old.where(_are_old(sql), has_prefix(call.user_id)).group_by(call.group_id, call.user_id)
    is_listed = sql.has_row(inbox, inbox.c.group_id == call.group_id, by="group")
    return old.having((sa.func.count(call.called_at) > 0) & is_listed)


def _are_old(sql: Sql, option: None = None) -> Expression:
    """A call of format 2 has no time. It goes with the first call after it that has got old."""
    call = sql.tables.calls.c
    is_old = call.called_at.is_(None) | (call.called_at < sql.time("cutoff"))
    return sql.is_among(call.group_id, "groups") & is_old
