"""What holds for every route. A new one fails here until it has an example."""

import json
import re
from types import SimpleNamespace

import pytest

from notifications import Subject
from notifications.channels import WebPush

from .support import push
from .support.away import Recorder

PUBLIC = {"static", "probe", "unsubscribe"}
SECRET = "secret"
DEVICE = push.Subscriber(SimpleNamespace(origin="https://push.example")).json
LATER = "2999-01-01T00:00:00Z"
WRONG_VALUES = [{"a": 1}, [[{}]], "\0", "\ud800", "x" * 3000, -1.5]


@pytest.fixture
def host(make_host):
    host = make_host(background=False, max_streams=0, **push.SETTINGS)
    host.notifier.add_channel(WebPush(["https://push.example"]))  # nothing is posted to it
    host.notifier.add_channel(Recorder())
    host.notifier.add_type("reply", channels=["chat", "push"])
    host.notifier.action("reply", "accept")(lambda user_id, item: None)
    host.notifier.subject_loader(lambda user_id, subject: Subject("Tea"))
    return host


@pytest.fixture
def examples(host):
    """A good request to each route, about what user 1 has: a query for a GET, or else a body."""
    ids = host.send(1, *[SECRET] * 3, type="reply", subject="topic:7")
    host.call("mark_read", 1, ids[1:2])
    host.call("archive", 1, ids[2:])
    host.call("mute", 1, "topic:7", SECRET)
    host.call("watch", 1, f"topic:{SECRET}")
    assert ask(host, "add_device", DEVICE, user=1).status_code == 200
    with_ids = ["read", "unread", "remove", "archive", "unarchive"]
    return {
        "subscribe": {"last_event_id": "start"},
        "items": {"archived": "true"},
        "badge": {"subjects": '["topic:7"]'},
        "counts": {"of": '[["topic:7"]]'},
        "subjects": {"subjects": '["topic:7"]'},
        "covering_mutes": {"ids": ids[0]},
        **{name: {} for name in ["preferences", "mutes", "watches", "timing"]},
        **{name: {"ids": ids} for name in with_ids},
        "seen": {"up_to": ids[-1]},
        "snooze": {"ids": ids, "until": LATER},
        "act": {"id": ids[0], "action": "accept"},
        "set_preference": {"type": "reply", "channel": "chat", "enabled": False},
        "mute": {"subject": "topic:7", "label": "Tea"},
        "unmute": {"subject": "topic:7"},
        "watch": {"subject": "topic:8"},
        "unwatch": {"subject": f"topic:{SECRET}"},
        "set_timing": {"channel": "chat", "every": "week", "at": "08:00", "weekday": 1},
        "set_quiet_hours": {"start": "22:00", "end": "07:00", "timezone": "UTC"},
        "remove_device": {"endpoint": DEVICE["endpoint"]},
        "add_device": {"endpoint": "https://push.example/another", "keys": DEVICE["keys"]},
    }


def rules(host):
    ours = [r for r in host.app.url_map.iter_rules() if r.endpoint.startswith("sse_notifications.")]
    return {rule.endpoint.partition(".")[2]: rule for rule in ours}


def is_a_write(host, name):
    return "POST" in rules(host)[name].methods


def ask(host, name, values=None, *, user, **options):
    client, path = host.app.test_client(), rules(host)[name].rule
    headers = {"X-User": str(user)} if user else {}
    if not is_a_write(host, name):
        return client.get(path, query_string=values, headers=headers, buffered=True)
    return client.post(path, headers=headers, **(options or {"json": values}))


@pytest.mark.databases("sqlite")
def test_each_needs_a_login(host, examples):
    assert examples.keys() == rules(host).keys() - PUBLIC
    for name, values in examples.items():
        reply = ask(host, name, values, user=None)
        assert (reply.status_code, reply.json["error"]) == (401, "unauthorized"), name


def test_none_shows_or_changes_what_another_user_has(host, examples):
    def answers(user):
        reads = {name: values for name, values in examples.items() if not is_a_write(host, name)}
        texts = {name: ask(host, name, values, user=user).text for name, values in reads.items()}
        return {name: re.sub(r"retry: \d+", "", text) for name, text in texts.items()}

    before = host.call("export", 1)
    assert SECRET in json.dumps(before) and SECRET in json.dumps(answers(user=1))
    for name, values in examples.items():
        assert ask(host, name, values, user=2).status_code == (404 if name == "act" else 200), name
        assert host.call("export", 1) == before, name
    while_they_had_it = answers(user=3)
    host.call("forget", 1)
    host.call("forget", 2)
    assert answers(user=3) == while_they_had_it


@pytest.mark.databases("sqlite")
def test_each_write_takes_only_a_json_object_of_a_modest_size(host, examples):
    before = host.call("export", 1)
    for name in filter(lambda name: is_a_write(host, name), examples):
        good = json.dumps(examples[name])
        for body, kind, status in [
            (good, "text/plain", 415),
            (good, "application/x-www-form-urlencoded", 415),
            (good.ljust(64 * 1024 + 1), "application/json", 413),
            *((bad, "application/json", 400) for bad in ["", "[1]", "{}", good[:-1], "[" * 60_000]),
        ]:
            reply = ask(host, name, user=1, data=body, content_type=kind)
            assert reply.status_code == status and reply.json["message"], (name, body[:30])
    assert host.call("export", 1) == before


@pytest.mark.databases("psycopg2")  # the strictest about what it is sent
def test_wrong_value_of_any_field_is_refused_by_its_name(host, examples):
    before, accepted = host.call("export", 1), []
    del examples["subscribe"]  # a bad cursor is a first connection
    for name, good in examples.items():
        for field in good:
            for value in WRONG_VALUES:
                sent = value if is_a_write(host, name) else json.dumps(value)
                reply = ask(host, name, {**good, field: sent}, user=1)
                if reply.status_code != 400 or field.removesuffix("s") not in reply.json["message"]:
                    accepted.append((name, field, repr(value)[:9], reply.status_code, reply.text))
    assert accepted == [] and host.call("export", 1) == before
