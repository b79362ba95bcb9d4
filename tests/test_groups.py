"""Calls of a grouped type merge into one item, and can each be taken back."""

import random

import pytest

from notifications import Actor, InvalidNotification

from .support.postgres import sql

pytestmark = [pytest.mark.every_driver, pytest.mark.long_on_postgres]

ANN, BO, CY, DI = (Actor(f"u{name}", name, f"/{name}.png") for name in ("Ann", "Bo", "Cy", "Di"))


@pytest.fixture
def host(host):
    host.notifier.add_type("like", group=True)
    return host


def like(host, actor, key=None, *, users=(1,), subject="post:1", **options):
    title = f"by {actor and actor.name}"
    options = {"type": "like", "subject": subject, "actor": actor, "key": key, **options}
    host.call("notify_many", users, title, **options)


def summary(item):
    return item.count, item.actor_count, [actor["name"] for actor in item.actors]


def stored_calls(host):
    return sql(host.url, "SELECT count(*) FROM sse_notifications_calls")[0][0]


def test_calls_merge_into_one_new_item_with_the_latest_content(host, server):
    stream = server.live_stream(1)
    like(host, ANN, "a", body="first", url="/1", data={"n": 1})
    first = stream.next().data
    assert first["group_id"] and first["actors"] == [
        {"id": "uAnn", "name": "Ann", "avatar": "/Ann.png"}
    ]
    like(host, BO, "b", url="/2")
    second, count = stream.take(2)
    assert second.data["id"] > first["id"] and second.data["group_id"] == first["group_id"]
    assert count.data == {"type": "inbox", "unread": 1}
    [item] = host.items(1)
    assert item == second.data
    assert (item.title, item.body, item.url, item.data, item.key) == ("by Bo", None, "/2", {}, "b")
    for actor in (CY, None, DI, Actor(BO.id, "Bob")):
        like(host, actor)
    assert [summary(item) for item in host.items(1)] == [(6, 4, ["Bob", "Di", "Cy"])]
    like(host, ANN)  # no longer among the latest three, yet no new actor
    assert [summary(item) for item in host.items(1)] == [(7, 4, ["Ann", "Bob", "Di"])]
    replay = server.stream(1, "start").until("notification")
    assert [event.data.get("count") for event in replay] == [None, 7]


def test_only_an_unread_item_of_the_same_user_type_and_subject_takes_a_call(host):
    host.notifier.add_type("star", group=True)
    for _ in range(2):
        for subject in ("post:1", "post:1/reply:2", "post:10", None):
            like(host, ANN, subject=subject)
        like(host, ANN, type="star", users=[1, 2])
    assert [item.count for item in host.items(1)] == [2] * 5
    assert len({item.group_id for item in host.items(1) + host.items(2)}) == 6
    [old] = host.items(2)
    host.call("mark_read", 2, [old.id])
    like(host, BO, type="star", users=[2])
    host.call("mark_unread", 2, [old.id])
    like(host, CY, type="star", users=[2])
    assert [summary(item) for item in host.items(2)] == [(2, 2, ["Cy", "Bo"]), (2, 1, ["Ann"])]


def test_one_call_merges_for_some_starts_for_others_and_skips_the_rest(host, tune):
    tune({"rows in a statement": 2})
    like(host, ANN, "a", users=[1, 2])
    like(host, BO, "b", users=[2, 3])
    host.call("mute", 5, "post:1")
    like(host, BO, "b", users=[1, 2, 3, 4, 5, BO.id])
    assert [[summary(item) for item in host.items(user)] for user in (1, 2, 3, 4, 5, BO.id)] == [
        [(2, 2, ["Bo", "Ann"])],
        [(2, 2, ["Bo", "Ann"])],
        [(1, 1, ["Bo"])],
        [(1, 1, ["Bo"])],
        [],
        [],
    ]


def test_taking_a_call_back_takes_its_text_and_actor_and_announces_nothing(host, server):
    for actor, key in [(ANN, "a"), (BO, "b"), (CY, "c"), (ANN, "a2"), (DI, "d")]:
        like(host, actor, key, body=f"{key}'s words", data={"key": key}, users=[1, 2])
    [before], stream = host.items(1), server.live_stream(1)
    for key, latest, expected in [
        ("d", "a2", (4, 3, ["Ann", "Cy", "Bo"])),
        ("a2", "c", (3, 3, ["Cy", "Bo", "Ann"])),
        ("b", "c", (2, 2, ["Cy", "Ann"])),
        ("c", "a", (1, 1, ["Ann"])),
    ]:
        host.call("remove", 1, key=key)
        assert stream.next().data == {"type": "inbox", "unread": 1}
        [item] = host.items(1)
        assert summary(item) == expected and (item.id, item.key) == (before.id, latest)
        assert (item.body, item.data) == (f"{latest}'s words", {"key": latest})
    host.call("remove", 1, key="a")
    assert stream.next().data == {"type": "inbox", "unread": 0}
    assert host.items(1) == [] and host.items(2)[0].count == stored_calls(host) == 5


@pytest.mark.parametrize("people", [2, 4, 7])
def test_any_take_back_leaves_what_the_remaining_calls_would_have_made(host, people):
    rng, calls = random.Random(people), {}
    with host.app.app_context():
        for n in range(40):
            person = rng.choice([None, *range(people), *[0, 1] * people])
            calls[str(n)] = actor = None if person is None else Actor(f"p{person}", f"{person}.{n}")
            host.notifier.notify(1, str(n), type="like", key=str(n), actor=actor)
        host.db.session.commit()
    while len(calls) > 1:
        key = rng.choice(list(calls)[-rng.choice([3, 40]) :])
        if (actor := calls.pop(key)) and rng.random() < 0.1:
            host.call("forget", actor.id)
            calls = {k: each for k, each in calls.items() if each is None or each.id != actor.id}
        else:
            host.call("retract", key=key)
        names = {}
        for each in filter(None, reversed(calls.values())):
            names.setdefault(each.id, each.name)
        expected = (len(calls), len(names), list(names.values())[:3]), [*calls][-1:]
        found = [(summary(item), [item.title]) for item in host.items(1)]
        assert found == ([expected] if calls else [])


def test_group_of_calls_with_no_actor_left(host):
    like(host, None, "nobody")
    like(host, ANN, "a")
    host.call("retract", key="a")
    assert [summary(item) for item in host.items(1)] == [(1, 0, [])]


def test_each_call_holds_its_key_for_as_long_as_its_item_exists(host):
    like(host, ANN, "a")
    like(host, BO, "b")
    host.call("mark_read", 1, key="a")
    [item] = host.items(1)
    assert item.read_at is not None
    like(host, CY, "a")
    host.call("notify", 1, "keys span types", key="a")
    assert host.items(1) == [item]
    host.call("remove", 1, [item.id])
    assert stored_calls(host) == 0
    host.call("notify", 1, "plain", key="a")
    like(host, CY, "a")
    assert host.titles(1) == ["plain"]


def test_replace_is_refused_for_a_group_but_takes_a_key_from_one(host):
    like(host, ANN, "a")
    like(host, BO, "b")
    with pytest.raises(InvalidNotification, match="grouped"):
        like(host, BO, "b", replace=True)
    host.call("notify_many", [1, 2], "plain", key="b", replace=True)
    assert [(item.title, item.count) for item in host.items(1)] == [("plain", 1), ("by Ann", 1)]
    assert host.titles(2) == ["plain"]


def test_calls_of_one_transaction_merge_in_order(host):
    with host.app.app_context():
        for actor in (ANN, BO, CY):
            host.notifier.notify(1, actor.name, type="like", actor=actor, key=actor.name)
        host.notifier.remove(1, key="Cy")
        host.db.session.commit()
    [item] = host.items(1)
    assert (item.title, summary(item)) == ("Bo", (2, 2, ["Bo", "Ann"]))


def test_longest_and_oddest_values_fit_every_table_and_stay_text(make_host):
    host = make_host(background=False)
    host.notifier.add_type("𠀀" * 64, group=True)
    # Four bytes each and hard to compress, for the limit on an index's row.
    wide = "".join(chr(0x20000 + n * 7919 % 40000) for n in range(255))
    for odd in (wide, """{"a\\",\n\t'%s :key ] [ \\u0000 NULL}""", "NULL"):
        actor = Actor(odd[::-1] + "!"[: 255 - len(odd)], odd)
        for key in (odd, "other"):
            like(host, actor, key, users=[odd, "2"], subject=odd, type="𠀀" * 64, body=odd)
        host.call("remove", odd, key="other")
        [item] = host.items(odd)
        assert (item.subject, item.body, item.key, item.count) == (odd, odd, odd, 1)
        assert item.actors == [{"id": actor.id, "name": odd, "avatar": None}]
        host.call("mute", odd, odd, odd)
        assert host.call("is_muted", odd, odd)
        host.call("forget", actor.id)
        assert host.items(odd) == host.items(2) == []
