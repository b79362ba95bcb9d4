"""Announcements: one stored item that is in every inbox, until it expires.

``announcing`` makes and ends them, and ``receipts`` notes what each user does with one. The core
reads them beside a user's own items, in ``inbox/shared.py``.
"""

from __future__ import annotations

from ...db.reader import Reader
from ...db.writer import Writer
from ...feature import Feature
from ...inbox.edit import delete_users_rows
from ...inbox.export import Export, records
from ...inbox.prune import Pruner
from ...inbox.selection import Selection
from . import announcing, receipts


class Announcements(Feature):
    def mark(self, writer: Writer, selection: Selection, *, read: bool) -> int:
        return receipts.mark(writer, selection, read=read)

    def remove(self, writer: Writer, selection: Selection) -> None:
        if selection.users is None and selection.key is not None:
            announcing.End(selection.prefix or "", selection.key).apply(writer)
        elif selection.ids or selection.key:
            receipts.remove(writer, selection)

    def forget(self, writer: Writer, user_id: str) -> None:
        writer.send(delete_users_rows, "receipts", user_id=user_id)

    def export(self, reader: Reader, user_id: str) -> Export:
        names = ["item_id", "read_at", "archived_at", "is_removed"]
        return {"announcements": records(reader, "receipts", names, Selection(user_id))}

    def prune(self, pruner: Pruner) -> None:
        announcing.prune(pruner)
        receipts.prune(pruner)
