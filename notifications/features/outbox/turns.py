"""Runs the host's recipient loader and ``render`` one at a time, for as long as they are quick.

That keeps a backlog to one connection of the host's pool. A call that hangs loses its turn, so the
others go on, and nothing more is started for the same user meanwhile.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ...channels.attempt import TryLater

QUICK_SECONDS = 1.0
# How long a call waits for an earlier one about the same user, before its attempt has failed.
PATIENCE_SECONDS = 5.0
# After this, one more such call may start: the first may be waiting on a dead network.
HUNG_SECONDS = 300.0


@dataclass(eq=False)
class _Turn:
    channel: str
    about: Hashable
    began: float | None = None

    def begin(self) -> None:
        """The host's code starts now. Until then the turn is not slow, whatever we wait for."""
        self.began = time.monotonic()

    @property
    def age(self) -> float:
        return 0 if self.began is None else time.monotonic() - self.began


class Turns:
    def __init__(self, can_spare_a_connection: Callable[[int], bool]) -> None:
        self._can_spare_a_connection = can_spare_a_connection
        self._running: list[_Turn] = []
        self._changed = threading.Condition()

    def count_slow(self, channel: str) -> int:
        """How many of the channel's threads have lost their turn, and not yet returned."""
        return sum(t.channel == channel and t.age > QUICK_SECONDS for t in list(self._running))

    @contextmanager
    def take(self, channel: str, about: Hashable) -> Iterator[_Turn]:
        with self._changed:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while (is_held_up := self._is_held_up(about)) or not self._is_free():
                if is_held_up and time.monotonic() > deadline:
                    raise TryLater("The recipient loader or a render has not returned for them.")
                self._changed.wait(QUICK_SECONDS / 4)
            self._running.append(turn := _Turn(channel, about))
        try:
            yield turn
        finally:
            with self._changed:
                self._running.remove(turn)
                self._changed.notify()

    def _is_held_up(self, about: Hashable) -> bool:
        ages = [turn.age for turn in self._running if turn.about == about]
        return len(ages) > 1 or any(age < HUNG_SECONDS for age in ages)

    def _is_free(self) -> bool:
        if not self._running:
            return True
        all_are_slow = self._running[-1].age > QUICK_SECONDS
        return all_are_slow and self._can_spare_a_connection(len(self._running))
