"""Groups: one notification that stands for many calls.

The inbox's table holds only what users see, so lists and counts know nothing of groups. The calls
are in a table beside it. All of this runs under the recipients' locks, which makes it exact.
"""

from __future__ import annotations

import sqlalchemy as sa

from ...db.reader import Reader
from ...db.sql import Sql
from ...db.statements import Expression, Statement
from ...db.writer import Writer
from ...feature import Feature
from ...inbox.edit import marking
from ...inbox.export import CONTENT, Export, Record, records
from ...inbox.prune import Pruner
from ...inbox.selection import Selection, Shape, by_index, table_of, where
from ...inbox.send import Notify, has_key
from . import pruning
from .calls import delete_calls, has_item
from .merge import merge
from .take_back import take_back


class Groups(Feature):
    def holds_key(self, sql: Sql, user: Expression) -> Expression:
        """A call counts only while its item exists. The host's own SQL may delete that."""
        calls = sql.tables.calls
        return has_key(sql, calls, user, has_item(sql, calls.c.group_id))

    def store(self, writer: Writer, call: Notify, user_ids: list[str]) -> bool:
        if call.replace or call.is_history or not call.rules(writer).group:
            return False
        if wanted := call.those_who_get_it(writer, user_ids):
            merge(writer, call, wanted)
        return True

    def mark(self, writer: Writer, selection: Selection, *, read: bool) -> int:
        if selection.key is None:
            return 0
        groups = [id for (id,) in writer.query(_of_calls, selection.shape, **vars(selection))]
        return writer.count(_mark, read, groups=groups) if groups else 0

    def before_deleting(self, writer: Writer, selection: Selection) -> None:
        if not selection.is_of_calls:
            groups = [id for (id,) in writer.query(_of_items, selection.shape, **vars(selection))]
            for part in writer.in_parts(groups):
                writer.send(delete_calls, groups=part)

    def remove(self, writer: Writer, selection: Selection) -> None:
        if selection.is_of_calls:
            take_back(writer, selection)

    def export(self, reader: Reader, user_id: str) -> Export:
        calls = []
        for items in (Selection(user_id), Selection(user_id, archived=True)):
            groups = [id for (id,) in reader.query(_of_items, items.shape, **vars(items))]
            for start in range(0, len(groups), reader.sql.most_rows):
                chosen = Selection(None, group_ids=groups[start : start + reader.sql.most_rows])
                calls += records(reader, "calls", ["group_id", *CONTENT, "key"], chosen)
        return {"grouped": calls}

    def export_caused(self, reader: Reader, chosen: Selection) -> list[Record]:
        return records(reader, "calls", CONTENT, chosen)

    def prune(self, pruner: Pruner) -> None:
        pruning.prune(pruner)


def _of_calls(sql: Sql, shape: Shape) -> Statement:
    return sa.select(sql.tables.calls.c.group_id).where(where(sql, shape, sql.tables.calls))


def _of_items(sql: Sql, shape: Shape) -> Statement:
    item = table_of(sql, shape).c
    # By its count, as a condition on group_id would invite the index of every user's groups.
    groups = sa.select(item.group_id).where(where(sql, shape), item["count"].is_not(None))
    return by_index(sql, groups, shape)


def _mark(sql: Sql, read: bool) -> Statement:
    return marking(sql, sql.is_among(sql.tables.notifications.c.group_id, "groups"), read)
