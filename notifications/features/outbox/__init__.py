"""The outbox: what waits to go out on a channel, and the runner that sends it.

``entries`` are written by the notifying commit, one for each call, recipient and channel. That
commit only inserts, so it can't conflict with a runner at any level of isolation. ``backlog`` finds
whose entries to look at, ``waiting`` says whether they are due, and ``leases`` let one runner at a
time deliver them. ``chore`` is the runner's loop, ``lane`` one channel's threads, and ``courier``
one attempt, which ``results`` records. ``settling`` ends the entries that need no delivery. ``log``
writes each outcome down, and ``deliveries`` reads them, with a ``forecast`` for what still waits.
"""

from __future__ import annotations

from collections.abc import Callable

from ...db.reader import Reader
from ...db.writer import Writer
from ...feature import Feature
from ...inbox.edit import delete_users_rows
from ...inbox.export import Export, records
from ...inbox.prune import Pruner
from ...inbox.selection import Selection
from ...inbox.send import Notify
from ...runner import Chore
from ...state import State
from . import entries, settling, sweep


class Outbox(Feature):
    def before_storing(
        self, writer: Writer, call: Notify, user_ids: list[str]
    ) -> Callable[[], None] | None:
        if call.is_history or not call.rules(writer).channels:
            return None
        if call.is_whole_item:  # its old row, which shows that it was read, is about to go
            settling.settle_needless(writer, user_ids)
        return entries.prepare(writer, call, user_ids)

    def before_marking(self, writer: Writer, selection: Selection, *, read: bool) -> None:
        if not read and writer.declarations.has_channels:  # what has been read is never sent
            settling.settle_needless(writer, selection.users or [])

    def before_deleting(self, writer: Writer, selection: Selection) -> None:
        if selection.user_id and writer.declarations.has_channels:  # while it shows what was read
            settling.settle_needless(writer, [selection.user_id])

    def forget(self, writer: Writer, user_id: str) -> None:
        for table in ("outbox", "leases", "deliveries"):
            writer.send(delete_users_rows, table, user_id=user_id)

    def export(self, reader: Reader, user_id: str) -> Export:
        user, line = Selection(user_id), ["item_id", "channel", "outcome", "settled_at", "detail"]
        return {
            "unsent": records(
                reader, "outbox", ["channel", "item_id", "queued_at", "outcome"], user
            ),
            "deliveries": records(reader, "deliveries", line, user),
            "channels": records(reader, "leases", ["channel", "rests_until", "failure"], user),
        }

    def prune(self, pruner: Pruner) -> None:
        sweep.prune(pruner)

    def chore(self, state: State) -> Chore | None:
        if not state.callbacks.channels:
            return None
        from .wiring import outbox_chore_for_a_site  # a site with no channel imports none of it

        return outbox_chore_for_a_site(state)
