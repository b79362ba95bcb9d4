"""The calls that a writer makes, as data, so that the oracle can go through them again."""

import time
from collections import deque
from typing import NamedTuple

# They have the same user ids, keys and subjects. Here a user is named as stored, as in "a:3".
TENANTS = ("a", "b")
# "info" is not declared. A "post" is about what users watch and mute, and "news" is announced.
GROUPED = ("like", "reply", "nudge")
SCHEDULED = ("reminder", "nudge")
ON_THE_CHANNEL = ("alert", "reply", "reminder")
WEIGHTS = {"info": 6, "alert": 3, "like": 4, "reply": 4, "reminder": 3, "nudge": 1}
# The types that each of these methods is used on.
MOVES = {
    "archive": ("info", "alert", "like", "reply", "news"),
    "unarchive": ("info", "alert", "like", "reply", "news"),
    "snooze": ("info", "alert"),
}
ACTORS = 8
# All writers use the same few subjects and keys for this long, so that they race for them.
SHARED_SECONDS = 5


class Call(NamedTuple):
    method: str
    tenant: str
    users: list  # none for what reaches the whole tenant
    name: str | None = None  # no two notifications have the same
    type: str | None = None
    key: str | None = None
    subject: str | None = None
    actor: str | None = None
    due: float | None = None  # also the end of a snooze, or the start of quiet hours
    until: float | None = None  # an announcement's expiry, or the end of a wait for mail
    replace: bool = False
    id: int | None = None  # of the item that is moved, whose name the writer also fills in
    has_landed: bool = False  # that id was then in the table that it was moved to

    def reaches(self, user):
        return user in self.users if self.users else tenant_of(user) == self.tenant

    def spares(self, user):
        return self.actor == plain_id(user) and not self.due

    @property
    def sure_to_store(self):
        """How many notifications its commit adds, whatever the other writers do."""
        is_new = self.replace or self.key in (None, self.name)
        if self.method != "notify" or self.type == "post" or not is_new:
            return 0
        return sum(not self.spares(user) for user in self.users)


def tenant_of(user):
    return user.partition(":")[0]


def plain_id(user):
    return user.partition(":")[2]


def users_of(tenant, users_in_all):
    return [f"{tenant}:{number}" for number in range(users_in_all // len(TENANTS))]


def has_timing(user):
    return int(plain_id(user)) % 4 == 0


def title_of(name, type, count):
    """Groups are rendered, and their text is right only if that is done as they are read."""
    return f"{name} x{count}" if type in GROUPED else name


class Workload:
    def __init__(self, chance, users):
        self.chance = chance
        self.users = {tenant: users_of(tenant, users) for tenant in TENANTS}
        self.recent = deque(maxlen=8)  # calls with keys, whether they were committed or not
        # A short run has few transactions, and has to meet the rare calls too.
        self.rare = 0.02 if users > 20 else 0.15

    def transaction(self, name):
        chance = self.chance
        calls = [self._notify(f"{name}.{n}") for n in range(chance.randint(1, 5))]
        others = [(self._rule, 0.3), (self._post, 0.2)]
        others += [(self._announcement, self.rare), (self._timing, 2 * self.rare)]
        if self.recent:
            others += [(self._take_back, 0.4), (self._mark, 0.4), (self._update, 0.2)]
        for n, (make, odds) in enumerate(others):
            if chance.random() < odds:
                calls.insert(chance.randint(0, len(calls)), make(f"{name}.x{n}"))
        # Last, so that no later call changes where its item has landed.
        return [*calls, self._move()] if chance.random() < 0.4 else calls

    def _notify(self, name):
        chance = self.chance
        if self.recent and chance.random() < 0.1:
            earlier = self._earlier()
            replace = earlier.type not in GROUPED and chance.random() < 0.5
            due = earlier.due and self._soon()
            return earlier._replace(name=name, due=due, replace=replace)
        [type] = chance.choices([*WEIGHTS], [*WEIGHTS.values()])
        [key] = chance.choices([None, name, self._shared("key", 10)], [3, 6, 1])
        call = Call("notify", *self._some_users(), name, type, name if type == "nudge" else key)
        if type != "info":
            call = call._replace(subject=self._shared("topic", 3))
        if type in SCHEDULED:
            call = call._replace(due=self._soon())
        if type not in ("info", "reminder") and chance.random() < 0.9:
            call = call._replace(actor=str(chance.randrange(ACTORS)))
        if call.key:
            self.recent.append(call)
        return call

    def _take_back(self, name):
        earlier, luck = self._earlier(), self.chance.random()
        if luck < 0.85:
            return Call("remove", *self._one_of(earlier.users), key=earlier.key)
        if earlier.subject and luck > 0.99:
            return Call("retract", earlier.tenant, [], subject=earlier.subject)
        return Call("retract", earlier.tenant, [], key=earlier.key)

    def _mark(self, name):
        earlier, luck = self._earlier(), self.chance.random()
        tenant, [user] = self._one_of(earlier.users)
        if luck < 0.4:
            return Call("mark_read", tenant, [user], key=earlier.key)
        # A third of the users leave most things unread, so the channel owes them those.
        is_away = int(plain_id(user)) % 3 == 0
        return Call("mark_all_read", tenant, [user], type="like" if is_away or luck < 0.6 else None)

    def _update(self, name):
        earlier = self._earlier()
        key = "nobody's" if earlier.type == "nudge" else earlier.key  # which may still be waiting
        return Call("update", *self._one_of(earlier.users), name, key=key)

    def _move(self):
        method = self.chance.choice(["archive", "archive", "unarchive", "snooze", "snooze"])
        return Call(method, *self._anyone(), due=self._soon() if method == "snooze" else None)

    def _rule(self, name):
        [method] = self.chance.choices(["watch", "mute", "unwatch", "unmute"], [3, 3, 1, 1])
        tenant, users = self._some_users()
        project = self._shared("project", 2)
        subject = self.chance.choice([project, f"{project}/topic:{self.chance.randrange(2)}"])
        return Call(method, tenant, users[:4], subject=subject)

    def _post(self, name):
        subject = f"{self._shared('project', 2)}/topic:{self.chance.randrange(2)}"
        method = self.chance.choice(["notify", "notify_watchers"])
        return Call(method, *self._some_users(), name, "post", subject=subject)

    def _announcement(self, name):
        (tenant, users), luck = self._anyone(), self.chance.random()
        key = f"news:{self.chance.randrange(4)}"
        if luck < 0.5:
            return Call("announce", tenant, [], name, "news", until=self._soon() + 3)
        if luck < 0.8:
            return Call("announce", tenant, [], name, "news", key)
        return (
            Call("retract", tenant, [], key=key)
            if luck < 0.9
            else Call("remove", tenant, users, key=key)
        )

    def _timing(self, name):
        users = [user for each in self.users.values() for user in each if has_timing(user)]
        start = int(time.time()) + self.chance.randint(0, 3)
        [method] = self.chance.choices(["quiet_hours", "daily", "as_it_happens"], [2, 1, 2])
        return Call(method, *self._one_of(users), due=start, until=start + 8)

    def _earlier(self):
        """A recent call, which is now and then taken for one of the other tenant."""
        call = self.chance.choice(self.recent)
        tenant = self.chance.choice(TENANTS) if self.chance.random() < 0.2 else call.tenant
        return call._replace(tenant=tenant, users=[f"{tenant}:{plain_id(u)}" for u in call.users])

    def _some_users(self):
        """Calls to a few users commit side by side. Those to many give the volume."""
        users = self.users[tenant := self.chance.choice(TENANTS)]
        least, most = self.chance.choice([(1, 3), (len(users) * 3 // 4, len(users))])
        return tenant, self.chance.sample(users, self.chance.randint(least, most))

    def _anyone(self):
        return self._one_of(self.users[self.chance.choice(TENANTS)])

    def _one_of(self, users):
        user = self.chance.choice(users)
        return tenant_of(user), [user]

    def _shared(self, kind, count):
        return f"{kind}:{int(time.time() / SHARED_SECONDS)}-{self.chance.randrange(count)}"

    def _soon(self):
        return round(time.time() + self.chance.uniform(0.2, 3), 3)
