"""Random transactions and connections, checked against a plain model of the promise."""

import copy
import itertools
from datetime import datetime, timezone

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from notifications import Actor
from notifications.testing import run_due

from .support.model import TYPES, Call, Inbox, covers, shown

pytestmark = pytest.mark.long

LIMIT = 3
LATER = datetime(2999, 1, 1, tzinfo=timezone.utc)
users = st.sampled_from([0, 1])
keys = st.sampled_from([None, None, "a", "b", "c"])
subjects = st.sampled_from(["t", "t/1", "t1"])
selectors = st.sampled_from([{"key": "a"}, {"key": "b"}, {"subject": "t"}, {"subject": "t/1"}])
calls = st.fixed_dictionaries(
    {
        "recipients": st.sets(users, min_size=1),
        "type": st.sampled_from(["info", "like", "like", *TYPES]),
        "subject": st.none() | subjects,
        "key": keys,
        "actor": st.sampled_from([None, *range(5)]),  # the first two are the users
        "replace": st.booleans(),
        "later": st.sampled_from([False, False, False, True]),
    }
)
names = itertools.count()


def chosen_by(key=None, subject=None):
    return lambda call: call.key == key if key else covers(subject, call.subject)


class Tab:
    def __init__(self, user):
        self.user = user
        self.stream = self.cursor = None
        self.unread = None
        self.opened_after = None  # the last marker sent before its stream opened


class Machine(RuleBasedStateMachine):
    def __init__(self, host, server):
        super().__init__()
        self.host, self.server, self.notifier = host, server, host.notifier
        self.users = [f"user {next(names)}" for _ in range(5)]
        self.committed = [Inbox(), Inbox()]
        self.working = [Inbox(), Inbox()]
        self.savepoints = []
        self.marker = 0
        self.tabs = [Tab(0), Tab(0), Tab(1)]
        self.context = host.app.app_context()
        self.context.push()
        self.session = host.db.session()

    def teardown(self):
        try:
            self.run_due()
            for index in range(len(self.tabs)):
                self.reconnect(index)
        finally:
            self.session.rollback()
            self.context.pop()
            self.server.close_clients()

    def notify(self, recipients, type="info", subject=None, key=None, actor=None, **how):
        actor = None if actor is None else self.users[actor]
        call, later = Call(str(next(names)), type, subject, key, actor), how.get("later", False)
        replace = bool(how.get("replace") and key and not TYPES.get(type, {}).get("group"))
        options = {**call._asdict(), "actor": actor and Actor(actor, actor), "replace": replace}
        user_ids = [self.users[user] for user in recipients]
        self.notifier.notify_many(user_ids, **options, deliver_at=LATER if later else None)
        for user in recipients:
            if later or self.users[user] != actor:
                self.working[user].notify(call, replace, later)

    @rule(calls=st.lists(calls, min_size=1, max_size=4), commit=st.booleans())
    def notify_with_any_options(self, calls, commit):
        for call in calls:
            self.notify(**call)
        if commit:
            self.commit()

    @rule(actors=st.lists(st.integers(0, 4), min_size=2, max_size=5), subject=subjects)
    def many_like_one_thing(self, actors, subject):
        for actor, key in zip(actors, "abcde", strict=False):
            self.notify({0, 1}, "like", subject, key, actor)

    @rule(user=users, count=st.integers(1, LIMIT + 1))
    def send(self, user, count):
        for _ in range(count):
            self.notify({user})
        self.commit()

    @rule(user=users, index=st.integers(0, 9), action=st.sampled_from(["read", "unread", "remove"]))
    def change_one(self, user, index, action):
        if not (entries := self.committed[user].entries):
            return
        id, inbox = entries[-1 - index % len(entries)].id, self.working[user]
        method = "remove" if action == "remove" else f"mark_{action}"
        getattr(self.notifier, method)(self.users[user], [id])
        for entry in [entry for entry in inbox.entries if entry.id == id]:
            entry.read = action == "read"
            if action == "remove":
                inbox.entries.remove(entry)

    @rule(user=users, index=st.integers(0, 9))
    def archive(self, user, index):
        if entries := self.committed[user].entries:
            id = entries[-1 - index % len(entries)].id
            self.notifier.archive(self.users[user], [id])
            self.working[user].put_away(id)

    @rule(user=users, key=st.sampled_from("abc"))
    def update(self, user, key):
        self.notifier.update(self.users[user], key, title=(title := str(next(names))))
        self.working[user].update(key, title)

    @rule(user=users, selector=st.none() | selectors)
    def read(self, user, selector):
        if selector is None:
            self.notifier.mark_all_read(self.users[user])
        else:
            self.notifier.mark_read(self.users[user], **selector)
        self.working[user].mark(chosen_by(**selector) if selector else lambda call: True)

    @rule(user=st.none() | users, selector=selectors)
    def remove_or_retract(self, user, selector):
        if user is None:
            self.notifier.retract(**selector)
        else:
            self.notifier.remove(self.users[user], **selector)
        for inbox in self.working if user is None else [self.working[user]]:
            inbox.take_back(chosen_by(**selector))

    @rule(user=users, subject=subjects)
    def mute_or_unmute(self, user, subject):
        inbox = self.working[user]
        method = self.notifier.unmute if subject in inbox.muted else self.notifier.mute
        method(self.users[user], subject)
        inbox.muted ^= {subject}

    @rule(user=users, type=st.sampled_from([None, "like", "invite"]))
    def flip_a_switch(self, user, type):
        inbox = self.working[user]
        self.notifier.set_preference(self.users[user], type, "inbox", type in inbox.off)
        inbox.off ^= {type}

    @rule()
    def run_due(self):
        self.commit()
        run_due(at=LATER)
        for inbox in self.working:
            inbox.run_due()
        self.commit()

    @rule(user=users)
    def accept(self, user):
        self.commit()
        for entry in self.working[user].entries[-3:]:
            body = {"id": entry.id, "action": "accept"}
            reply = self.server.post("/notifications/items/act", self.users[user], json=body)
            expected = 404 if entry.calls[0].type != "invite" else 409 if entry.acted else 200
            assert reply.status_code == expected
            if expected == 200:
                entry.acted, entry.read = "accept", True
        self.commit()

    @rule(user=st.integers(0, 4))
    def forget(self, user):
        self.commit()
        ending = [index for index, tab in enumerate(self.tabs) if tab.user == user]
        for index in ending:
            self.reconnect(index)
        self.notifier.forget(self.users[user])
        self.session.commit()
        for index in ending:
            self.tabs[index].stream.rest()
            self.cut(index)
            self.working[user] = Inbox()
        for inbox in self.working:
            inbox.take_back(lambda call: call.actor == self.users[user])
        self.commit()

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
        self.notify({user}, key=key, replace=True)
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
        for user, inbox in enumerate(self.working):
            items = self.host.items(self.users[user], limit=100)[::-1]
            assert list(map(shown, items)) == [entry.shown for entry in inbox.entries]
            archived = self.host.items(self.users[user], limit=100, archived=True)[::-1]
            assert list(map(shown, archived)) == [entry.shown for entry in inbox.archive]
            arrived = []
            for entry, item in zip(inbox.entries, items, strict=True):
                assert entry.id in (None, item.id)
                arrived += [item] * (entry.id is None)
                entry.id = item.id
            is_muted = any(covers(subject, "t/1") for subject in inbox.muted)
            assert self.host.call("is_muted", self.users[user], "t/1") == is_muted
            # Two rounds: all that the commit caused comes before the second one's marker.
            for round in ("first", "second"):
                self.marker += 1
                self.host.call("silent_sync", self.users[user], "marker", {"number": self.marker})
                for tab in self.tabs:
                    if tab.user == user and tab.stream:
                        assert self.read_to_marker(tab) == (arrived if round == "first" else [])
                        assert round == "first" or tab.unread == inbox.unread
        self.committed, self.savepoints = copy.deepcopy(self.working), []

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

        ids = [entry.id for entry in inbox.entries]
        place = tab.cursor and (0 if tab.cursor == "start" else int(tab.cursor))
        expected = [("connect", inbox.unread)]
        missed = [] if place is None else [id for id in ids if id > place]
        reason = "unknown-position" if place and place not in ids else None
        if len(missed) > LIMIT:
            reason, missed = reason or "gap", []
        expected += [("resync", reason)] * bool(reason)
        expected += [("notification", id) for id in missed]
        expected += [("position", None)] * bool(reason or place is None)
        field = {"connect": "unread", "resync": "reason", "notification": "id"}
        assert [(e.name, e.data.get(field.get(e.name))) for e in events] == expected

        tab.cursor = next((e.id for e in reversed(events) if e.id), tab.cursor)
        assert tab.cursor == str(max(ids, default="start"))
        tab.unread = events[0].data["unread"]

    def read_to_marker(self, tab):
        items = []
        while (event := tab.stream.next()).data.get("data") != {"number": self.marker}:
            if event.data["type"] == "marker":
                # One that was still on its way to the worker when this stream opened.
                assert event.data["data"]["number"] <= tab.opened_after
            elif event.name == "notification":
                tab.cursor = event.id
                tab.unread += event.data["read_at"] is None
                items.append(event.data)
            else:
                tab.unread = event.data["unread"]
        return items


def test_clients_and_the_table_match_the_model(make_host, serve):
    host = make_host(replay_limit=LIMIT, background=False)
    for name, options in TYPES.items():
        host.notifier.add_type(name, **options)
    host.notifier.action("invite", "accept")(lambda user_id, item: None)
    server = serve(host.app)
    run_state_machine_as_test(
        lambda: Machine(host, server),
        settings=settings(
            max_examples=12,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
