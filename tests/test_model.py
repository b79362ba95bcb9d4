"""Random transactions and connections, checked against a plain model of the promise."""

import copy
import itertools

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

LIMIT = 3
users = st.sampled_from([0, 1])
keys = st.sampled_from([None, None, "a", "b"])
names = itertools.count()


class Tab:
    def __init__(self, user):
        self.user = user
        self.stream = self.cursor = None
        self.place = None  # the number of the notification that the cursor names; 0 for "start"
        self.unread = None
        self.opened_after = None  # the last marker sent before its stream opened


class Machine(RuleBasedStateMachine):
    """An inbox is {number: {"key", "read"}}. A title is its number, and numbers only rise."""

    def __init__(self, host, server):
        super().__init__()
        self.host, self.server, self.notifier = host, server, host.notifier
        self.users = [f"user {next(names)}" for _ in range(2)]
        self.numbers = itertools.count(1)
        self.committed = [{}, {}]
        self.working = [{}, {}]
        self.savepoints = []
        self.marker = 0
        self.tabs = [Tab(0), Tab(0), Tab(1)]
        self.context = host.app.app_context()
        self.context.push()
        self.session = host.db.session()

    def teardown(self):
        try:
            self.commit()
            for index in range(len(self.tabs)):
                self.reconnect(index)
        finally:
            self.session.rollback()
            self.context.pop()
            self.server.close_clients()

    @rule(recipients=st.sets(users, min_size=1), key=keys, replace=st.booleans())
    def notify(self, recipients, key, replace):
        number, replace = next(self.numbers), replace and key is not None
        user_ids = [self.users[user] for user in recipients]
        self.notifier.notify_many(user_ids, str(number), key=key, replace=replace)
        for user in recipients:
            inbox = self.working[user]
            same = [n for n, entry in inbox.items() if key and entry["key"] == key]
            if same and replace:
                del inbox[same[0]]
            if replace or not same:
                inbox[number] = {"key": key, "read": False}

    @rule(user=users, count=st.integers(1, LIMIT + 1))
    def send(self, user, count):
        for _ in range(count):
            self.notify({user}, None, False)
        self.commit()

    @rule(user=users, index=st.integers(0, 9), action=st.sampled_from(["read", "unread", "remove"]))
    def change_one(self, user, index, action):
        rows = self.host.rows(self.users[user])
        if not rows:
            return
        id, title = rows[-1 - index % len(rows)]
        method = "remove" if action == "remove" else f"mark_{action}"
        getattr(self.notifier, method)(self.users[user], [id])
        if action == "remove":
            self.working[user].pop(int(title), None)
        elif entry := self.working[user].get(int(title)):
            entry["read"] = action == "read"

    @rule(user=users)
    def read_all(self, user):
        self.notifier.mark_all_read(self.users[user])
        for entry in self.working[user].values():
            entry["read"] = True

    @rule()
    def savepoint(self):
        self.savepoints.append((self.session.begin_nested(), copy.deepcopy(self.working)))

    @precondition(lambda self: self.savepoints)
    @rule(keep=st.booleans())
    def end_savepoint(self, keep):
        savepoint, before = self.savepoints.pop()
        if keep:
            savepoint.commit()
        else:
            savepoint.rollback()
            self.working = before

    @rule(user=users, key=keys, keep=st.booleans(), commit=st.booleans())
    def notify_in_a_savepoint(self, user, key, keep, commit):
        self.savepoint()
        self.notify({user}, key, True)
        self.end_savepoint(keep)
        if commit:
            self.commit()

    @rule()
    def rollback(self):
        self.session.rollback()
        self.working, self.savepoints = copy.deepcopy(self.committed), []

    @rule()
    def commit(self):
        self.session.commit()
        before, self.committed, self.savepoints = self.committed, copy.deepcopy(self.working), []
        for user, inbox in enumerate(self.committed):
            page = self.host.call("inbox", self.users[user], limit=100)
            stored = [(int(item.title), item.read_at is not None) for item in reversed(page.items)]
            assert stored == [(number, entry["read"]) for number, entry in inbox.items()][-100:]
            # Two rounds: all that the commit caused comes before the second one's marker.
            for round in ("first", "second"):
                self.marker += 1
                self.host.call("silent_sync", self.users[user], "marker", {"number": self.marker})
                for tab in self.tabs:
                    if tab.user == user and tab.stream:
                        new = [n for n in inbox if n not in before[user] and round == "first"]
                        assert self.read_to_marker(tab) == new
                        assert round == "first" or tab.unread == self.unread(user)

    @rule(index=st.integers(0, 2))
    def cut(self, index):
        tab = self.tabs[index]
        if tab.stream:
            tab.stream.close()
            tab.stream = None

    @rule(index=st.integers(0, 2))
    def reconnect(self, index):
        self.cut(index)
        tab = self.tabs[index]
        inbox = self.committed[tab.user]
        path = "/notifications/subscribe?ready=true"
        tab.opened_after = self.marker
        tab.stream = self.server.stream(self.users[tab.user], tab.cursor, path=path)
        events = tab.stream.until("ready")[:-1]

        expected = [("connect", self.unread(tab.user))]
        missed = [] if tab.place is None else [n for n in inbox if n > tab.place]
        reason = "unknown-position" if tab.place and tab.place not in inbox else None
        if len(missed) > LIMIT:
            reason, missed = reason or "gap", []
        expected += [("resync", reason)] * bool(reason)
        expected += [("notification", str(n)) for n in missed]
        expected += [("position", None)] * bool(reason or tab.place is None)
        field = {"connect": "unread", "resync": "reason", "notification": "title"}
        assert [(e.name, e.data.get(field.get(e.name))) for e in events] == expected

        tab.cursor = next((e.id for e in reversed(events) if e.id), tab.cursor)
        tab.place, tab.unread = max(inbox, default=0), events[0].data["unread"]

    def read_to_marker(self, tab):
        numbers = []
        while (event := tab.stream.next()).data.get("data") != {"number": self.marker}:
            if event.data["type"] == "marker":
                # One that was still on its way to the worker when this stream opened.
                assert event.data["data"]["number"] <= tab.opened_after
            elif event.name == "notification":
                tab.cursor, tab.place = event.id, int(event.data["title"])
                tab.unread += event.data["read_at"] is None
                numbers.append(tab.place)
            else:
                tab.unread = event.data["unread"]
        return numbers

    def unread(self, user):
        return sum(not entry["read"] for entry in self.committed[user].values())


def test_clients_and_the_table_match_the_model(make_host, serve):
    host = make_host(replay_limit=LIMIT)
    server = serve(host.app)
    run_state_machine_as_test(
        lambda: Machine(host, server),
        settings=settings(
            max_examples=25,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
