"""What callers ask for. Each waits on the session, and applies itself at the commit."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass

from ..item import Content
from .writes import Selection, Writer

RECIPIENTS_PER_STATEMENT = 5000


class Change(ABC):
    __slots__ = ()

    @property
    @abstractmethod
    def recipients(self) -> Collection[str]:
        """The users whose rows it may change. They are locked first, and it can't touch others."""

    @property
    def size(self) -> int:
        """How much of a transaction's limit on recipients it uses."""
        return 0

    @abstractmethod
    def apply(self, writer: Writer) -> None:
        """Write, and add to ``writer.wakeups`` what open streams have to hear of."""


@dataclass(frozen=True, slots=True)
class Notify(Change):
    user_ids: list[str]
    content: Content
    key: str | None
    replace: bool

    @property
    def recipients(self) -> Collection[str]:
        return self.user_ids

    @property
    def size(self) -> int:
        return len(self.user_ids)

    def apply(self, writer: Writer) -> None:
        for start in range(0, len(self.user_ids), RECIPIENTS_PER_STATEMENT):
            user_ids = self.user_ids[start : start + RECIPIENTS_PER_STATEMENT]
            if self.replace and self.key is not None and writer.delete_key(user_ids, self.key):
                writer.wakeups.inbox += user_ids
            writer.insert(user_ids, self.content, self.key)
            writer.wakeups.new += user_ids


@dataclass(frozen=True, slots=True)
class Mark(Change):
    selection: Selection
    read: bool

    @property
    def recipients(self) -> Collection[str]:
        return [self.selection.user_id]

    def apply(self, writer: Writer) -> None:
        if writer.mark(self.selection, read=self.read):
            writer.wakeups.inbox.append(self.selection.user_id)


@dataclass(frozen=True, slots=True)
class Remove(Change):
    selection: Selection

    @property
    def recipients(self) -> Collection[str]:
        return [self.selection.user_id]

    def apply(self, writer: Writer) -> None:
        if writer.delete(self.selection):
            writer.wakeups.inbox.append(self.selection.user_id)


@dataclass(frozen=True, slots=True)
class Lock(Change):
    """Only takes the locks that later changes will need."""

    user_ids: Collection[str]

    @property
    def recipients(self) -> Collection[str]:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        pass


@dataclass(frozen=True, slots=True)
class Sync(Change):
    user_id: str
    type: str
    data: str

    @property
    def recipients(self) -> Collection[str]:
        return ()

    def apply(self, writer: Writer) -> None:
        writer.wakeups.sync.append((self.user_id, self.type, json.loads(self.data)))


@dataclass(frozen=True, slots=True)
class Disconnect(Change):
    user_id: str

    @property
    def recipients(self) -> Collection[str]:
        return ()

    def apply(self, writer: Writer) -> None:
        writer.wakeups.disconnect.append(self.user_id)
