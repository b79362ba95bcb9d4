"""What one user's inbox has to hold, from the writers' committed calls alone.

The model in `tests/support` is plainer, but walks the whole inbox for each call.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from .workload import GROUPED

# An attempt that began before a change of timing may take this long to reach the channel.
GRACE_SECONDS = 4


class Shown(NamedTuple):
    call: str  # the name of its latest
    type: str
    count: int
    actor_count: int
    actors: tuple
    body: str | None


@dataclass(eq=False, slots=True)
class Entry:
    calls: list = field(default_factory=list)
    history: list = field(default_factory=list)  # the names of all that it ever had
    # None if it was marked once it was due: a runner may not have moved it yet.
    read: bool | None = False
    body: str | None = None
    due: float | None = None  # when a runner brings it, or brings it back
    snoozes: dict = field(default_factory=dict)  # until when, by the id that it had
    is_archived: bool = False
    was_archived: bool = False
    gone_at: float = math.inf  # when it first left the inbox

    @property
    def is_a_pile(self):
        """Scheduled calls of one group. If it is marked, they may make several items."""
        return self.latest.type == "nudge"

    @property
    def latest(self):
        return self.calls[-1]

    @property
    def shown(self):
        actors = tuple(dict.fromkeys(call.actor for call in reversed(self.calls) if call.actor))
        numbers = len(self.calls), len(actors), actors[:3]
        return Shown(self.latest.name, self.latest.type, *numbers, self.body)


class Inbox:
    def __init__(self, user):
        self.user = user
        self.entries = {}  # as keys, oldest first. What is scheduled counts from its call.
        self.entry_of = {}  # by the name of each call that it ever had
        self.versions = set()  # each item as some commit left it
        self.cancelled = set()  # the names of what was taken back before its time
        self.stored = Counter()  # calls that took effect, by type
        self.figures = Counter()
        self.holds = {"quiet": [], "daily": []}  # each as [from, until], in which no mail may go
        self._watches, self._mutes, self._live_keys = set(), set(), set()
        self._holders, self._groups = {}, {}
        self._unread, self._by_subject = defaultdict(set), defaultdict(set)

    def commit(self, at, calls):
        self._now, self._changed = at, set()
        for call in calls:
            if call.reaches(self.user):
                getattr(self, f"_{call.method}")(call)
        self.versions.update(entry.shown for entry in self._changed if entry.calls)

    def nearest_rule(self, subject):
        for each in (subject, subject.partition("/")[0]):
            if each in self._mutes or each in self._watches:
                return "mute" if each in self._mutes else "watch"
        return None

    def _notify(self, call):
        if call.spares(self.user):
            return
        if call.type == "post" and self.nearest_rule(call.subject) == "mute":
            self.figures["muted"] += 1
            return
        if call.replace:
            self._remove(call)
        if call.key in self._holders:
            self.figures["repeats"] += 1
            return
        entry = self._groups.get((call.type, call.subject))
        if entry is None or entry.read or not entry.calls:
            entry = Entry(due=call.due)
        if call.type in GROUPED:
            self._groups[call.type, call.subject] = entry
        entry.calls.append(call)
        entry.history.append(call.name)
        self.entry_of[call.name] = entry
        self.entries.pop(entry, None)
        self.entries[entry] = None
        if call.key:
            self._holders[call.key] = entry
        self._unread[call.type].add(entry)
        self._by_subject[call.subject].add(entry)
        self._changed.add(entry)
        self.stored[call.type] += 1

    def _announce(self, call):
        if call.key in self._live_keys:
            return
        self._notify(call)
        if call.key:
            self._live_keys.add(call.key)
        else:  # it expires before the audit
            self.entry_of[call.name].gone_at = call.until
            del self.entries[self.entry_of[call.name]]

    def _update(self, call):
        if (entry := self._holders.get(call.key)) and entry.latest.type not in GROUPED:
            entry.body = call.name
            self._changed.add(entry)
            self.figures["updated"] += 1

    def _remove(self, call):
        if entry := self._holders.get(call.key):
            self._take_back(entry, next(held for held in entry.calls if held.key == call.key))

    def _retract(self, call):
        if call.key:
            self._live_keys.discard(call.key)
            self._remove(call)
            return
        for entry in self._by_subject.pop(call.subject, ()):
            for held in list(entry.calls):
                self._take_back(entry, held)

    def _take_back(self, entry, call):
        entry.calls.remove(call)
        self._holders.pop(call.key, None)
        self._changed.add(entry)
        self.figures["taken back"] += 1
        if self._now < (call.due or 0):
            self.cancelled.add(call.name)
        if not entry.calls:
            entry.gone_at = min(entry.gone_at, self._now)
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
        if entry.is_a_pile or self._now >= (entry.due or 0):
            entry.read = None if entry.due else True
            self._unread[entry.latest.type].discard(entry)

    def _archive(self, call):
        if entry := self._moved(call):
            entry.is_archived = entry.was_archived = True

    def _unarchive(self, call):
        if entry := self._moved(call):
            entry.is_archived, entry.was_archived = False, True

    def _snooze(self, call):
        if entry := self._moved(call):
            entry.is_archived, entry.read = False, False
            entry.due = entry.snoozes[call.id] = call.due
            self._unread[entry.latest.type].add(entry)

    def _moved(self, call):
        entry = self.entry_of.get(call.name)
        if entry is None or not entry.calls:
            return None
        if (entry.snoozes or entry.latest.type in GROUPED) and not call.has_landed:
            return None  # it had a new id by then
        entry.read, entry.due, entry.gone_at = True, None, min(entry.gone_at, self._now)
        self._unread[entry.latest.type].discard(entry)
        self.figures[f"{call.method}d"] += 1
        return entry

    def _watch(self, call):
        self._watches.add(call.subject)

    def _unwatch(self, call):
        self._watches.discard(call.subject)

    def _mute(self, call):
        self._mutes.add(call.subject)

    def _unmute(self, call):
        self._mutes.discard(call.subject)

    def _quiet_hours(self, call):
        self._hold("quiet", call.due, call.until)

    def _daily(self, call):
        self._hold("daily", self._now, call.until)

    def _as_it_happens(self, call):
        self._hold("daily", 0, 0)

    def _hold(self, kind, start, end):
        for earlier in self.holds[kind][-1:]:
            earlier[1] = min(earlier[1], self._now)
        self.holds[kind].append([max(start, self._now + GRACE_SECONDS), end])
