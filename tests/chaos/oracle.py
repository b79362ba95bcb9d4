"""What one user's inbox has to hold, from the writers' committed calls alone.

The model in `tests/support` is plainer, but walks the whole inbox for each call.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from .workload import GROUPED


class Shown(NamedTuple):
    call: str  # the name of its latest
    type: str
    count: int
    actor_count: int
    actors: tuple


@dataclass(eq=False, slots=True)
class Entry:
    calls: list = field(default_factory=list)
    history: list = field(default_factory=list)  # the names of all that it ever had
    # None for a reminder that was marked once it was due: a runner may not have moved it yet.
    read: bool | None = False

    @property
    def latest(self):
        return self.calls[-1]

    @property
    def shown(self):
        actors = tuple(dict.fromkeys(call.actor for call in reversed(self.calls) if call.actor))
        return Shown(self.latest.name, self.latest.type, len(self.calls), len(actors), actors[:3])


class Inbox:
    def __init__(self, user):
        self.user = user
        self.entries = {}  # as keys, oldest first. Reminders count from their call.
        self.versions = set()  # each item as some commit left it
        self.cancelled = set()  # the names of reminders that were taken back before their time
        self.stored = defaultdict(int)  # calls that took effect, by type
        self.taken_back = self.repeats = 0
        self._holders, self._groups = {}, {}
        self._unread, self._by_subject = defaultdict(set), defaultdict(set)

    def commit(self, at, calls):
        self._now, self._changed = at, set()
        for call in calls:
            if self.user in call.users or call.method == "retract":
                getattr(self, f"_{call.method}")(call)
        self.versions.update(entry.shown for entry in self._changed if entry.calls)

    def _notify(self, call):
        if call.actor == self.user:
            return
        if call.replace:
            self._remove(call)
        if call.key in self._holders:
            self.repeats += 1
            return
        entry = self._groups.get((call.type, call.subject))
        if entry is None or entry.read or not entry.calls:
            entry = Entry()
        if call.type in GROUPED:
            self._groups[call.type, call.subject] = entry
        entry.calls.append(call)
        entry.history.append(call.name)
        self.entries.pop(entry, None)
        self.entries[entry] = None
        if call.key:
            self._holders[call.key] = entry
        self._unread[call.type].add(entry)
        self._by_subject[call.subject].add(entry)
        self._changed.add(entry)
        self.stored[call.type] += 1

    def _remove(self, call):
        if entry := self._holders.get(call.key):
            self._take_back(entry, next(held for held in entry.calls if held.key == call.key))

    def _retract(self, call):
        if call.key:
            self._remove(call)
            return
        for entry in self._by_subject.pop(call.subject, ()):
            for held in list(entry.calls):
                self._take_back(entry, held)

    def _take_back(self, entry, call):
        entry.calls.remove(call)
        self._holders.pop(call.key, None)
        self._changed.add(entry)
        self.taken_back += 1
        if self._is_waiting(call):
            self.cancelled.add(call.name)
        if not entry.calls:
            del self.entries[entry]
            self._unread[call.type].discard(entry)

    def _mark_read(self, call):
        if entry := self._holders.get(call.key):
            self._mark(entry)

    def _mark_all_read(self, call):
        for type in [call.type] if call.type else list(self._unread):
            for entry in list(self._unread[type]):
                self._mark(entry)

    def _mark(self, entry):
        if not self._is_waiting(entry.latest):
            entry.read = None if entry.latest.due else True
            self._unread[entry.latest.type].discard(entry)

    def _is_waiting(self, call):
        return call.due is not None and self._now < call.due
