"""The calls that a writer makes, as data, so that the oracle can go through them again."""

import time
from collections import deque
from typing import NamedTuple

# "info" is not declared. A "reminder" is always scheduled.
GROUPED = ("like", "reply")
ON_THE_CHANNEL = ("alert", "reply", "reminder")
WEIGHTS = {"info": 6, "alert": 3, "like": 4, "reply": 4, "reminder": 3}
ACTORS = 8
# All writers use the same few subjects and keys for this long, so that they race for them.
SHARED_SECONDS = 5


class Call(NamedTuple):
    method: str
    users: list  # none for a retract
    name: str | None = None  # of a notification; no two calls have the same
    type: str | None = None
    key: str | None = None
    subject: str | None = None
    actor: str | None = None
    due: float | None = None
    replace: bool = False

    @property
    def sure_to_store(self):
        """How many notifications its commit adds, whatever the other writers do."""
        if self.name is None or not (self.replace or self.key in (None, self.name)):
            return 0
        return sum(user != self.actor for user in self.users)


def title_of(name, type, count):
    """Groups are rendered, and their text is right only if that is done as they are read."""
    return f"{name} x{count}" if type in GROUPED else name


class Workload:
    def __init__(self, chance, users):
        self.chance = chance
        self.users = [str(user) for user in range(users)]
        self.recent = deque(maxlen=8)  # calls with keys, whether they were committed or not

    def transaction(self, name):
        chance = self.chance
        calls = [self._notify(f"{name}.{n}") for n in range(chance.randint(1, 5))]
        for change, odds in [(self._take_back, 0.4), (self._mark, 0.4)]:
            if self.recent and chance.random() < odds:
                calls.insert(chance.randint(0, len(calls)), change(chance.choice(self.recent)))
        return calls

    def _notify(self, name):
        chance = self.chance
        if self.recent and chance.random() < 0.1:
            earlier = chance.choice(self.recent)
            replace = earlier.type not in GROUPED and chance.random() < 0.5
            due = earlier.due and self._soon()
            return earlier._replace(name=name, due=due, replace=replace)
        # Calls to a few users commit side by side. Those to many give the volume.
        everyone = len(self.users)
        least, most = chance.choice([(1, 3), (everyone * 3 // 4, everyone)])
        users = chance.sample(self.users, chance.randint(least, most))
        [type] = chance.choices([*WEIGHTS], [*WEIGHTS.values()])
        [key] = chance.choices([None, name, self._shared("key", 10)], [3, 6, 1])
        call = Call("notify", users, name, type, key)
        if type != "info":
            call = call._replace(subject=self._shared("topic", 3))
        if type == "reminder":
            call = call._replace(due=self._soon())
        elif type != "info" and chance.random() < 0.9:
            call = call._replace(actor=str(chance.randrange(ACTORS)))
        if key:
            self.recent.append(call)
        return call

    def _take_back(self, earlier):
        luck = self.chance.random()
        if luck < 0.85:
            return Call("remove", [self.chance.choice(earlier.users)], key=earlier.key)
        if earlier.subject and luck > 0.99:
            return Call("retract", [], subject=earlier.subject)
        return Call("retract", [], key=earlier.key)

    def _mark(self, earlier):
        user, luck = self.chance.choice(earlier.users), self.chance.random()
        if luck < 0.4:
            return Call("mark_read", [user], key=earlier.key)
        # A third of the users leave most things unread, so the channel owes them those.
        is_away = int(user) % 3 == 0
        return Call("mark_all_read", [user], type="like" if is_away or luck < 0.6 else None)

    def _shared(self, kind, count):
        return f"{kind}:{int(time.time() / SHARED_SECONDS)}-{self.chance.randrange(count)}"

    def _soon(self):
        return round(time.time() + self.chance.uniform(0.2, 3), 3)
