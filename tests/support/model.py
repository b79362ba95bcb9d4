"""What the manual says of one user's inbox, in the plainest code that could do it."""

from dataclasses import dataclass, field
from typing import NamedTuple

# "info" is not declared.
TYPES = {"like": {"group": True}, "invite": {}, "mention": {"group": True, "required": True}}


class Call(NamedTuple):
    title: str
    type: str = "info"
    subject: str | None = None
    key: str | None = None
    actor: str | None = None


@dataclass
class Entry:
    calls: list
    read: bool = False
    acted: str | None = None
    id: int | None = None  # known once it has been seen in the table

    @property
    def shown(self):
        actors = list(dict.fromkeys(call.actor for call in self.calls[::-1] if call.actor))
        return *self.calls[-1][:4], len(self.calls), len(actors), actors[:3], self.read, self.acted


def shown(item):
    """A real item, as `Entry.shown` has it."""
    people = item.actor_count, [actor["id"] for actor in item.actors]
    text = item.title, item.type, item.subject, item.key
    return *text, item.count, *people, item.read_at is not None, item.acted


def covers(subject, other):
    return other is not None and f"{other}/".startswith(f"{subject}/")


@dataclass
class Inbox:
    entries: list = field(default_factory=list)  # oldest first
    archive: list = field(default_factory=list)
    waiting: list = field(default_factory=list)
    muted: set = field(default_factory=set)
    off: set = field(default_factory=set)

    @property
    def unread(self):
        return sum(not entry.read for entry in self.entries)

    def notify(self, call, replace=False, later=False):
        if replace:
            self.take_back(lambda other: other.key == call.key)
        stored = [*self.entries, *self.archive]
        held = [*self.waiting, *(other for entry in stored for other in entry.calls)]
        if call.key and call.key in [other.key for other in held]:
            return
        if later:
            self.waiting.append(call)
        elif self.wants(call):
            self.add(call)

    def wants(self, call):
        is_off = call.type in TYPES and self.off & {call.type, None}
        is_muted = any(covers(subject, call.subject) for subject in self.muted)
        return TYPES.get(call.type, {}).get("required") or not (is_off or is_muted)

    def add(self, call):
        earlier = []
        if TYPES.get(call.type, {}).get("group"):
            for entry in self.entries[::-1]:
                if not entry.read and entry.calls[0][1:3] == (call.type, call.subject):
                    self.entries = [other for other in self.entries if other is not entry]
                    earlier = entry.calls
                    break
        self.entries.append(Entry([*earlier, call]))

    def run_due(self):
        due, self.waiting = self.waiting, []
        for call in due:
            self.notify(call)

    def mark(self, is_chosen):
        for entry in self.entries:
            entry.read = entry.read or any(map(is_chosen, entry.calls))

    def take_back(self, is_chosen):
        self.waiting = [call for call in self.waiting if not is_chosen(call)]
        for entry in [*self.entries, *self.archive]:
            entry.calls = [call for call in entry.calls if not is_chosen(call)]
        self.entries = [entry for entry in self.entries if entry.calls]
        self.archive = [entry for entry in self.archive if entry.calls]

    def put_away(self, id):
        for entry in [entry for entry in self.entries if entry.id == id]:
            self.entries.remove(entry)
            entry.read = True
            self.archive = sorted([*self.archive, entry], key=lambda each: each.id)

    def update(self, key, title):
        def updated(call):
            return call._replace(title=title) if call.key == key else call

        self.waiting = list(map(updated, self.waiting))
        for entry in [*self.entries, *self.archive]:
            if not TYPES.get(entry.calls[0].type, {}).get("group"):
                entry.calls = list(map(updated, entry.calls))
