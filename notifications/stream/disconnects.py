"""The disconnects that a process has heard, for streams that were not yet there to be ended."""

from __future__ import annotations

from collections.abc import Iterable

REMEMBERED = 1000


class Disconnects:
    """A request notes ``count`` before it authenticates, and asks ``since`` when it registers."""

    def __init__(self) -> None:
        self.count = 0
        self._latest: dict[str, int] = {}
        self._forgotten = 0  # anyone may have been among this many

    def add(self, user_ids: Iterable[str]) -> None:
        for user_id in user_ids:
            if len(self._latest) == REMEMBERED:
                self._latest.clear()
                self._forgotten = self.count
            self.count += 1
            self._latest[user_id] = self.count

    def since(self, count: int, user_id: str) -> bool:
        return self._latest.get(user_id, self._forgotten) > count
