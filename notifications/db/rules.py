"""What a type's declaration means for storing its notifications."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True, slots=True)
class ListedChannel:
    """A channel that a type lists. Another process may be the one that has added it."""

    name: str
    is_on_by_default: bool
    needs_device: bool = False


class Switches(Enum):
    """Which of a user's switches can keep a type out of their inbox."""

    NONE = auto()
    ITS_OWN = auto()
    ITS_OWN_AND_THE_MAIN = auto()


@dataclass(frozen=True, slots=True)
class Rules:
    switches: Switches = Switches.ITS_OWN_AND_THE_MAIN
    group: bool = False
    required: bool = False
    urgent: bool = False
    channels: tuple[ListedChannel, ...] = ()
