"""Removing notifications, wherever they are: in an inbox, in a group, or in the schedule."""

from __future__ import annotations

from dataclasses import dataclass

from ..features import groups
from ..features.outbox import entries
from ..inbox.read import Reader
from ..inbox.selection import Selection
from . import preferences
from .changes import Change
from .writer import Users, Writer


@dataclass(frozen=True, slots=True)
class Remove(Change):
    selection: Selection

    @property
    def recipients(self) -> Users:
        return self.selection.users

    def unread_after(self, reader: Reader, user_id: str) -> int:
        return reader.unread_with(self.selection, as_unread=False)

    def apply(self, writer: Writer) -> None:
        sql, chosen = writer.sql, self.selection
        where = condition, params = writer.where(chosen)
        # A key or an actor is one call's, so it takes back that call and not its whole group.
        by_call = chosen.key is not None or chosen.actor_id is not None
        users = chosen.users or [
            user_id
            for (user_id,) in writer.query(
                f"SELECT user_id FROM {sql.table} WHERE {condition}", params
            )
        ]
        if writer.delete(where, groups_in=None if by_call else chosen.table(sql)):
            writer.wakeups.inbox += users
        if chosen.ids is None:
            writer.send(f"DELETE FROM {sql.schedule} WHERE {condition}", params)
            if by_call:
                groups.take_back(writer, where)


@dataclass(frozen=True, slots=True)
class Forget(Change):
    """All that is stored for a user, and all that they caused in other inboxes."""

    user_id: str
    prefix: str  # that of their tenant

    @property
    def recipients(self) -> Users:
        return None

    def apply(self, writer: Writer) -> None:
        Remove(Selection(self.user_id)).apply(writer)
        preferences.forget(writer, self.user_id)
        entries.forget(writer, self.user_id)
        # An actor's id is stored as the host gave it, which may have been with its tenant.
        for actor_id in dict.fromkeys([self.user_id.removeprefix(self.prefix), self.user_id]):
            Remove(Selection(None, actor_id=actor_id, prefix=self.prefix)).apply(writer)
            preferences.forget_actor(writer, actor_id, self.prefix)
