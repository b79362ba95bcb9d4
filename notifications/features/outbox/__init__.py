"""The outbox: what waits to go out on a channel, and the runner that sends it.

``entries`` are written by the notifying commit, one for each call, recipient and channel. That
commit only inserts, so it can't conflict with a runner at any level of isolation. ``leases`` let
one runner at a time deliver a user's entries, and ``backlog`` reads what is due. ``chore`` is the
runner's loop, ``lane`` one channel's threads, and ``courier`` one attempt.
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
from . import entries, sweep


class Outbox(Feature):
    def before_storing(
        self, writer: Writer, call: Notify, user_ids: list[str]
    ) -> Callable[[], None] | None:
        if call.is_history or not call.rules(writer).channels:
            return None
        return entries.prepare(writer, call, user_ids)

    def before_marking(self, writer: Writer, selection: Selection, *, read: bool) -> None:
        if not read and writer.declarations.has_channels:  # what has been read is never sent
            entries.drop_settled(writer, selection.users or [])

    def forget(self, writer: Writer, user_id: str) -> None:
        for table in ("outbox", "leases"):
            writer.send(delete_users_rows, table, user_id=user_id)

    def export(self, reader: Reader, user_id: str) -> Export:
        user = Selection(user_id)
        return {
            "unsent": records(reader, "outbox", ["channel", "item_id", "queued_at"], user),
            "channels": records(reader, "leases", ["channel", "rests_until", "failure"], user),
        }

    def prune(self, pruner: Pruner) -> None:
        sweep.prune(pruner)

    def chore(self, state: State) -> Chore | None:
        if not state.callbacks.channels:
            return None
        from .wiring import outbox_chore_for_a_site  # a site with no channel imports none of it

        return outbox_chore_for_a_site(state)
