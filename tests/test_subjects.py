"""Subjects and actors: read on visit, retract, and forget."""

from datetime import datetime, timedelta, timezone

import pytest

from notifications import Actor, InvalidNotification

from .support.postgres import sql

ANN = Actor(9, "Ann", "/a/9.png")
NEAR_TOPIC_7 = ["topic:70", "topic:7.", "topic:7-1", "topic:7 ", "Topic:7", "topic:", "a/topic:7"]
UNDER_TOPIC_7 = ["topic:7", "topic:7/post:12", "topic:7/é/😀", "topic:7/!"]


def send_subjects(host, subjects, users=(1,)):
    with host.app.app_context():
        for subject in subjects:
            host.notifier.notify_many(users, subject or "none", subject=subject)
        host.db.session.commit()


def check_what_topic_7_covers(host):
    send_subjects(host, [None, *NEAR_TOPIC_7, *UNDER_TOPIC_7], users=[1, 2, 3])
    assert [item.subject for item in host.items(1, subject="topic:7")] == UNDER_TOPIC_7[::-1]
    assert host.call("unread_count", 1, subject="topic:7/post:12") == 1
    host.call("mark_read", 1, subject="topic:7")
    assert [item.subject for item in host.items(1) if item.read_at] == UNDER_TOPIC_7[::-1]
    host.call("remove", 2, subject="topic:7")
    assert host.titles(2) == ["none", *NEAR_TOPIC_7]
    assert host.call("unread_count", 3, subject="topic:7") == len(UNDER_TOPIC_7)
    host.call("retract", subject="topic:7")
    assert host.titles(1) == host.titles(3) == ["none", *NEAR_TOPIC_7]


def test_subject_covers_what_is_below_it_and_nothing_that_only_looks_alike(host):
    check_what_topic_7_covers(host)


@pytest.mark.databases("psycopg2")
def test_so_it_does_where_the_databases_order_ignores_punctuation(make_host, database_url):
    sql(database_url, "CREATE COLLATION words (provider = icu, locale = 'en-u-ka-shifted')")
    host = make_host()
    # As a migration that lost the column's own collation would leave it.
    sql(host.url, "ALTER TABLE notifications ALTER subject TYPE varchar(255) COLLATE words")
    check_what_topic_7_covers(host)


def test_wildcards_are_plain_characters(host):
    subjects = ["a%", "a_", "a*", "a\\", "ab", "a%/b", "a\\%"]
    send_subjects(host, subjects)
    for subject in subjects:
        covered = [each for each in subjects if each.split("/b")[0] == subject or each == subject]
        assert [item.subject for item in host.items(1, subject=subject)] == covered[::-1]
    host.call("mute", 2, "a_")
    assert [host.call("is_muted", 2, each) for each in ("a_", "a_/c", "ab")] == [True, True, False]


def test_list_of_a_subject_pages_and_is_the_users_own(host):
    send_subjects(host, ["t/1", "u", "t/2", "t"], users=[1, 2])
    client, path = host.app.test_client(), "/notifications/items?subject=t&limit=2"
    first = client.get(path, headers={"X-User": "1"}).json
    rest = client.get(f"{path}&before={first['next_before']}", headers={"X-User": "1"}).json
    assert [item["subject"] for item in first["items"] + rest["items"]] == ["t", "t/2", "t/1"]
    assert (first["unread"], rest["next_before"]) == (4, None)
    assert {item["id"] for item in first["items"]} <= set(host.ids(1))


def test_visit_with_nothing_to_mark_writes_nothing(host, statements):
    send_subjects(host, ["topic:8"])
    with statements(host) as seen:
        host.call("mark_read", 1, subject="topic:7")
    assert [statement.split()[0] for statement in seen] == ["SELECT"]


def test_visit_marks_what_the_same_transaction_sent(host):
    with host.app.app_context():
        host.notifier.notify(1, "new", subject="topic:7")
        host.notifier.mark_read(1, subject="topic:7")
        host.db.session.commit()
    assert host.call("unread_count", 1) == 0


def test_retract_reaches_every_open_stream_and_goes_with_a_rollback(host, server):
    host.call("notify_many", [1, 2], "post", key="post:1")
    host.call("notify", 2, "other", key="post:2")
    one, two = server.live_stream(1), server.live_stream(2)
    with host.app.app_context():
        host.notifier.retract(key="post:2")
        host.db.session.rollback()
    host.call("retract", key="post:1")
    assert [stream.next().data["unread"] for stream in (one, two)] == [0, 1]
    assert (host.titles(1), host.titles(2)) == ([], ["other"])


def test_actor_is_shown_to_the_others_and_not_notified(host, server):
    stream = server.live_stream(1)
    host.call("notify_many", [1, "9"], "replied", actor=ANN)
    item = stream.next().data
    assert item["actors"] == [{"id": "9", "name": "Ann", "avatar": "/a/9.png"}]
    assert (item["count"], item["actor_count"], item["group_id"]) == (1, 1, None)
    assert host.items(1) == [item] and host.items(9) == []


def test_forget_leaves_no_name_and_no_word_of_the_user_in_any_table(make_host):
    host = make_host(background=False)
    host.notifier.add_type("like", group=True, render=lambda item, locale: item.actor_names)
    gone, bo = Actor("gone-id", "Gone Name", "/gone.png"), Actor("bo", "Bo")
    later = datetime.now(timezone.utc) + timedelta(days=1)
    for actor, words in [(bo, "kept"), (gone, "gone words")]:
        host.call("notify", 1, words, actor=actor)
        host.call("notify_many", [1, 2], body=words, type="like", actor=actor, subject="post")
        host.call("notify", 1, words, actor=actor, deliver_at=later)
    # The text that was stored for Bo's later call must not name the one before it.
    host.call("notify", 2, type="like", actor=bo, subject="post")
    host.call("mute", 1, "post", label=host.items(1)[0].title)
    for options in ({}, {"type": "like", "actor": bo}, {"deliver_at": later}):
        host.call("notify", gone.id, "gone inbox", **options)
    host.call("mute", 2, "post", label="Bo's label")
    host.call("mute", gone.id, "gone subject")
    host.call("set_preference", gone.id, "like", "inbox", False)

    host.call("forget", gone.id)

    rows = [
        sql(host.url, f"SELECT * FROM {name}")
        for name in host.table_names()
        if name != "notifications_doorbell"
    ]
    assert "gone" not in repr(rows).lower() and "kept" in repr(rows)
    assert "Bo's label" in repr(rows)
    assert [(item.title, item.body) for item in host.items(1)] == [("Bo", "kept"), ("kept", None)]
    assert host.call("is_muted", 1, "post")


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subject": ""}, "subject"),
        ({"subject": "s" * 256}, "255"),
        ({"subject": "/".join("abcdefghi")}, "8"),
        ({"subject": "topic:7/"}, "empty"),
        ({"subject": "a\0"}, "subject"),
        ({"subject": 7}, "subject"),
        ({"actor": "Ann"}, r"Actor\(user.id, user.name\)"),
        ({"actor": Actor(None, "Ann")}, "actor.id"),
        ({"actor": Actor(9, None)}, "actor.name"),
        ({"actor": Actor(9, "n" * 256)}, "actor.name"),
        ({"actor": Actor(9, "Ann", "javascript:alert(1)")}, "actor.avatar"),
        ({"actor": Actor(9, "Ann", " JaVa\tScript:alert(1)")}, "actor.avatar"),
        ({"deliver_at": datetime(2099, 1, 1)}, "deliver_at.*(zone|aware)"),
        ({"deliver_at": "2099-01-01"}, "deliver_at"),
    ],
)
def test_bad_input_is_refused_at_the_call_and_loses_nothing(host, options, message):
    with host.app.app_context():
        host.notifier.notify(1, "good")
        with pytest.raises(InvalidNotification, match=message):
            host.notifier.notify(1, "bad", **options)
        host.db.session.commit()
    assert host.titles(1) == ["good"]


@pytest.mark.databases("sqlite")
def test_retract_takes_exactly_one_selector(host):
    for selectors in ({}, {"key": "k", "subject": "s"}):
        with pytest.raises(InvalidNotification, match="exactly one"):
            host.call("retract", **selectors)
