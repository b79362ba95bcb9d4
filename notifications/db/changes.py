"""What callers ask for. Each waits on the session, and applies itself at the commit.

The kinds that take more than a statement are in the modules beside this one.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from ..features.outbox import entries
from ..inbox.read import Reader
from ..inbox.selection import Selection
from .writer import Users, Writer


class Change(ABC):
    __slots__ = ()
    issues_ids: ClassVar[bool] = False

    @property
    @abstractmethod
    def recipients(self) -> Users:
        """The users whose rows it may change. They are locked first, and it can't touch others."""

    @property
    def size(self) -> int:
        """How much of a transaction's limit on recipients it uses."""
        return 0

    @property
    def tally(self) -> object:
        """A transaction counts the changes that have one, for a limit that spans calls."""
        return None

    def is_needless(self, reader: Reader) -> bool:
        """Whether it is known, with no lock, that it would do nothing."""
        return False

    def unread_after(self, reader: Reader, user_id: str) -> int:
        """The count that a user's own change will leave, for when we can't ask afterwards."""
        return reader.unread(Selection(user_id))

    @abstractmethod
    def apply(self, writer: Writer) -> None:
        """Write, and add to ``writer.wakeups`` what open streams have to hear of."""


@dataclass(frozen=True, slots=True)
class Mark(Change):
    selection: Selection
    read: bool

    @property
    def recipients(self) -> Users:
        return self.selection.users

    def is_needless(self, reader: Reader) -> bool:
        # Marking a subject is for every view of its page, and then there is seldom anything new.
        return self.selection.subject is not None and not reader.unread(self.selection)

    def unread_after(self, reader: Reader, user_id: str) -> int:
        return reader.unread_with(self.selection, as_unread=not self.read)

    def apply(self, writer: Writer) -> None:
        # What has been read is never sent.
        if not self.read and writer.has_channels:
            entries.drop_settled(writer, self.selection.users or ())
        if writer.mark(self.selection, read=self.read):
            writer.wakeups.inbox += self.selection.users or ()


@dataclass(frozen=True, slots=True)
class Lock(Change):
    """Only takes the locks that later changes will need."""

    user_ids: Users

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        pass


class ShareTypes(Change):
    """Does only what any commit does: it tells other processes of this one's types."""

    @property
    def recipients(self) -> Users:
        return ()

    def apply(self, writer: Writer) -> None:
        pass


@dataclass(frozen=True, slots=True)
class Sync(Change):
    user_id: str
    type: str
    data: str

    @property
    def recipients(self) -> Users:
        return ()

    def apply(self, writer: Writer) -> None:
        writer.wakeups.sync.append((self.user_id, self.type, json.loads(self.data)))


@dataclass(frozen=True, slots=True)
class Disconnect(Change):
    user_id: str

    @property
    def recipients(self) -> Users:
        return ()

    def apply(self, writer: Writer) -> None:
        writer.wakeups.disconnect.append(self.user_id)
