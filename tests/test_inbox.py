"""The Python calls that read and change an inbox."""

import uuid

import pytest
from flask import jsonify

from notifications import Actor, InvalidNotification

from .support.postgres import sql

pytestmark = pytest.mark.every_driver


def unread_titles(host, user=1):
    return [item.title for item in reversed(host.call("inbox", user, unread_only=True).items)]


def test_pages_go_from_newest_to_oldest(host):
    ids = host.send(1, *"abcde")
    host.send(2, "another user's")
    first = host.call("inbox", 1, limit=3)
    assert ([i.title for i in first.items], first.unread) == (["e", "d", "c"], 5)
    assert first.next_before == ids[2]
    last = host.call("inbox", 1, limit=2, before=first.next_before)
    assert ([i["title"] for i in last.items], last.next_before) == (["b", "a"], None)
    with host.app.app_context():
        assert jsonify(last.items).json[0]["created_at"].endswith("Z")


def test_type_filters_lists_counts_and_reads(host):
    host.send(1, "like", type="like")
    host.send(1, "order", type="order")
    assert [item.title for item in host.call("inbox", 1, type="like").items] == ["like"]
    assert host.call("unread_count", 1, type="order") == 1
    host.call("mark_all_read", 1, type="order")
    assert unread_titles(host) == ["like"]
    host.call("mark_all_read", 1)
    assert host.call("unread_count", 1) == 0


def test_each_selector_marks_read(host):
    a, b, c, _ = host.send(1, *"abcd")
    host.send(1, "keyed", key="k")
    host.call("mark_read", 1, [str(c)])
    assert unread_titles(host) == ["a", "b", "d", "keyed"]
    host.call("mark_read", 1, up_to=b)
    assert unread_titles(host) == ["d", "keyed"]
    host.call("mark_read", 1, key="k")
    host.call("mark_read", 1, [])
    host.call("mark_unread", 1, {a})
    assert unread_titles(host) == ["a", "d"]


def test_reading_again_keeps_the_first_time_and_rings_nobody(host, server):
    ids = host.send(1, "a")
    host.call("mark_read", 1, ids)
    before = host.call("inbox", 1).items
    stream = server.live_stream(1)
    host.call("mark_read", 1, ids)
    assert host.call("inbox", 1).items == before
    host.call("silent_sync", 1, "end")
    host.call("silent_sync", 1, "end")
    assert [event.data["type"] for event in stream.take(2)] == ["end", "end"]


def test_key_makes_a_retry_harmless_until_it_is_removed(host):
    host.send(1, "first", "same commit", key="k")
    host.send(1, "retry", key="k")
    host.call("notify_many", [1, 2], "bulk", key="k")
    assert (host.titles(1), host.titles(2)) == (["first"], ["bulk"])
    host.call("remove", 1, key="k")
    host.send(1, "again", key="k")
    assert (host.titles(1), host.titles(2)) == (["again"], ["bulk"])


def test_replace_makes_a_new_unread_notification(host):
    [old] = host.send(1, "1 like", key="k")
    host.send(2, "theirs", key="k")
    host.call("mark_all_read", 1)
    [new] = host.send(1, "2 likes", key="k", replace=True)
    assert new > old
    assert (host.titles(1), unread_titles(host)) == (["2 likes"], ["2 likes"])
    assert host.titles(2) == ["theirs"]


def test_changes_apply_in_the_order_called_and_not_before_the_commit(host):
    with host.app.app_context():
        assert host.notifier.notify(1, "a", key="k") is None
        host.notifier.mark_all_read(1)
        host.notifier.notify(1, "b")
        host.notifier.notify(1, "c", key="c")
        host.notifier.remove(1, key="c")
        assert host.notifier.inbox(1).items == []
        host.db.session.commit()
    assert (host.titles(1), unread_titles(host)) == (["a", "b"], ["b"])


def test_user_ids_are_compared_as_text(host):
    someone = uuid.uuid4()
    host.call("notify_many", (user for user in [42, "42", "042", someone, str(someone)]), "a")
    assert [host.call("unread_count", user) for user in ("42", "042", someone, 0)] == [1, 1, 1, 0]


def test_unread_stops_at_1000(host):
    ids = host.send(1, *["a"] * 1002)
    assert host.call("unread_count", 1) == 1000
    host.call("mark_read", 1, ids[:3])
    assert host.call("unread_count", 1) == 999


def test_one_user_cannot_change_anothers_items(host):
    ids = host.send(1, "read", "unread")
    host.call("mark_read", 1, ids[:1])
    host.call("mark_read", 2, ids)
    host.call("mark_read", 2, up_to=ids[-1])
    host.call("mark_unread", 2, ids)
    host.call("remove", 2, ids)
    assert (host.titles(1), unread_titles(host)) == (["read", "unread"], ["unread"])


def test_bad_call_loses_nothing_else_in_the_transaction(host):
    with host.app.app_context():
        host.db.session.add(host.Order())
        host.notifier.notify(1, "kept")
        with pytest.raises(InvalidNotification):
            host.notifier.notify_many([1, None], "refused whole")
        host.db.session.commit()
    assert sql(host.url, "SELECT count(*) FROM orders") == [(1,)]
    assert host.titles(1) == ["kept"]


def test_largest_accepted_values_commit(host):
    wide = "".join(chr(0x20000 + n * 149) for n in range(255))  # four bytes each, incompressible
    url = "/" + "é" * 2047
    host.send(wide, "a", key=wide[::-1], type=wide[:64], url=url, data={"k": "x" * 16376})
    host.call("mark_read", wide, [2**63 - 1, 0])
    host.call("mark_read", wide, up_to=2**63 - 1)
    [item] = host.call("inbox", wide, before=2**63 - 1).items
    assert (item.url, item.read_at is not None) == (url, True)


def test_text_that_a_collation_would_equate_stays_apart(host, server):
    names = ["Ann", "ann", "ann ", "änn", "a\u0308nn", "😀", "😁"]
    stream = server.live_stream("ann")
    host.notifier.add_type("like", group=True)
    with host.app.app_context():
        for name in names:
            host.notifier.notify(name, f"to {name}.")
            host.notifier.notify(1, f"key {name}.", key=name)
            host.notifier.notify(2, f"about {name}.", subject=f"{name}!")
            host.notifier.notify(3, "t", type="like", actor=Actor(name, "same"), key=name)
        host.db.session.commit()
    host.send("ann", "last")
    assert stream.titles(2) == ["to ann.", "last"]
    host.call("forget", "ann")
    host.call("retract", key="😀")
    host.call("retract", subject="Ann!")
    lists = {user: [item.title for item in host.items(user)] for user in [*names, 1, 2]}
    assert lists == {
        **{name: [f"to {name}."] * (name != "ann") for name in names},
        1: [f"key {name}." for name in reversed(names) if name != "😀"],
        2: [f"about {name}." for name in reversed(names) if name != "Ann"],
    }
    assert [(item.count, item.actor_count) for item in host.items(3)] == [(5, 5)]
