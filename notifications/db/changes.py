"""What callers ask for. A change waits on the session, and applies itself at the commit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from .reader import Reader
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

    def unread_after(self, reader: Reader) -> int | None:
        """The count that it will leave its user, if it changes that. We can't always ask later."""
        return None

    @abstractmethod
    def apply(self, writer: Writer) -> None:
        """Write, and add to ``writer.wakeups`` what open streams have to hear of."""


@dataclass(frozen=True, slots=True)
class UsersChange(Change):
    """A change to one user's rows."""

    user_id: str

    @property
    def recipients(self) -> Users:
        return [self.user_id]


@dataclass(frozen=True, slots=True)
class Lock(Change):
    """Only takes the locks that later changes will need."""

    user_ids: Users = ()

    @property
    def recipients(self) -> Users:
        return self.user_ids

    def apply(self, writer: Writer) -> None:
        pass
