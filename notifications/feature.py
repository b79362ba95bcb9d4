"""The points at which a feature can take part in the core's work. ``features/`` has the list."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flask import Blueprint, Flask

    from .db.changes import Change
    from .db.reader import Reader
    from .db.sql import Sql
    from .db.statements import Expression
    from .db.writer import Writer
    from .inbox.export import Export, Record
    from .inbox.prune import Pruner
    from .inbox.selection import Selection
    from .inbox.send import Audience, Notify
    from .runner import Chore
    from .state import State


class Feature:
    """A subclass overrides what it needs. Those that take a writer run under the users' locks."""

    # The role of a table in which it keeps notifications, where ``update`` has to look too.
    keeps_items_in: str | None = None

    # Storing a call

    def opt_out(self, sql: Sql, audience: Audience, user: Expression) -> Expression | None:
        """The condition that the user doesn't want the call. It may use the call's content."""
        return None

    def holds_key(self, sql: Sql, user: Expression) -> Expression | None:
        """The condition that the user has the given ``key``, in a table of the feature's."""
        return None

    def before_storing(
        self, writer: Writer, call: Notify, user_ids: list[str]
    ) -> Callable[[], None] | None:
        """It may return a function to call once the items are stored."""
        return None

    def store(self, writer: Writer, call: Notify, user_ids: list[str]) -> bool:
        """Return True if the feature has stored the call, in place of a plain item."""
        return False

    # Changing and removing

    def before_marking(self, writer: Writer, selection: Selection, *, read: bool) -> None:
        """These items are about to be marked."""

    def mark(self, writer: Writer, selection: Selection, *, read: bool) -> int:
        """Mark what the selection has missed in the inbox's table, and return how many."""
        return 0

    def after_updating(self, writer: Writer, id: int) -> None:
        """``update`` has changed this row of the table that it ``keeps_items_in``."""

    def before_deleting(self, writer: Writer, selection: Selection) -> None:
        """These items are about to be deleted whole."""

    def remove(self, writer: Writer, selection: Selection) -> None:
        """Remove what the feature holds of these calls, outside the inbox's table."""

    def forget(self, writer: Writer, user_id: str) -> None:
        """Delete the rest of what the feature stores for the user."""

    def forget_actor(self, writer: Writer, actor_id: str, prefix: str) -> None:
        """Delete the rest of what names the actor, among the users who have this prefix."""

    def forget_subject(self, writer: Writer, selection: Selection) -> None:
        """Delete the rest of what the feature stores about the selection's subject."""

    def export(self, reader: Reader, user_id: str) -> Export:
        """Give what ``forget`` would delete of the user's own, in lists under new names."""
        return {}

    def export_caused(self, reader: Reader, chosen: Selection) -> list[Record]:
        """Give what the feature holds of an actor's calls to other users."""
        return []

    def prune(self, pruner: Pruner) -> None:
        """Delete what is of no more use."""

    # Requests, and work in the background

    def add_routes(self, app: Flask, blueprint: Blueprint) -> None:
        """Add its routes, and any template tag of its own."""

    def note_visitor(self, state: State, user_id: str | None) -> None:
        """The login has named this user to one of our routes, or nobody."""

    def tag_options(self, state: State, user_id: str | None) -> dict[str, Any]:
        """A tag is drawn for this user, or for nobody. Return more options for its script."""
        return {}

    def sign_out(self, state: State) -> Sequence[Change]:
        """What else has to end as the current request's browser signs out."""
        return ()

    def chore(self, state: State) -> Chore | None:
        """Its background work, for a process that is starting that."""
        return None
