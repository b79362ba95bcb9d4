"""An archived item is read, is in no ordinary list, keeps its key, and can come back as it was."""

from datetime import datetime, timedelta, timezone

import pytest

from notifications import Actor, InvalidNotification
from notifications.testing import capture, read_stream

from .support.away import Recorder, run_in, with_channels
from .support.commands import run
from .support.postgres import sql

pytestmark = pytest.mark.long_on_postgres

ANN, BO = Actor("ann", "Ann"), Actor("bo", "Bo")
TOMORROW = datetime.now(timezone.utc) + timedelta(days=1)


@pytest.fixture
def host(make_host):
    host = make_host(background=False)
    host.notifier.add_type("like", group=True)
    return host


def archived(host, user=1, **options):
    return [item.title for item in host.items(user, archived=True, **options)]


def post(host, route, user=1, **body):
    client = host.app.test_client()
    return client.post(f"/notifications/{route}", json=body, headers={"X-User": str(user)})


def test_it_is_read_and_only_in_the_archive_and_keeps_all_that_it_had(host, server):
    options = {"body": "b", "url": "/u", "data": {"n": 1}, "subject": "s", "actor": ANN}
    [id] = host.send(1, "away", key="k", **options)
    host.send(1, "stays")
    before, stream = host.items(1)[1], server.live_stream(1)
    assert (before["archived_at"], before["snoozed_until"]) == (None, None)
    host.call("archive", 1, [id])
    assert stream.next().data == {"type": "inbox", "unread": 1}
    [item] = host.items(1, archived=True)
    assert item.read_at and item.archived_at >= item.created_at and item.key == "k"
    assert {**item, "read_at": None, "archived_at": None} == before
    assert host.call("inbox", 1, archived=True).unread == host.call("unread_count", 1) == 1
    for filter in ({}, {"type": "info"}, {"subject": "s"}, {"unread_only": True}):
        assert id not in [item.id for item in host.items(1, **filter)]
    replay = read_stream(host.app.test_client(), headers={"X-User": "1"})
    assert [event.data["title"] for event in replay if event.name == "notification"] == ["stays"]
    host.call("mark_unread", 1, [id])
    assert host.call("unread_count", 1) == 1


def test_archive_has_filters_and_pages(host):
    ids = host.send(1, "a", "b", subject="topic:1/post:2") + host.send(1, "c", type="other")
    host.call("archive", 1, ids)
    page = host.call("inbox", 1, archived=True, limit=2)
    assert [item.title for item in page.items] == ["c", "b"]
    assert archived(host, before=page.next_before) == ["a"]
    assert archived(host, type="other") == ["c"] and archived(host, subject="topic:1") == ["b", "a"]
    assert archived(host, unread_only=True) == []


def test_unarchive_puts_it_in_its_old_place_as_read(host):
    _, id, _ = host.send(1, "a", "b", "c")
    for method in ("archive", "archive", "unarchive", "unarchive"):
        host.call(method, 1, [id])
    items = host.items(1)
    assert [(item.title, bool(item.read_at)) for item in items] == [
        ("c", False),
        ("b", True),
        ("a", False),
    ]
    assert (items[1].id, items[1].archived_at, archived(host)) == (id, None, [])


def test_undo_brings_each_back_exactly_as_it_was(host):
    ids = host.send(1, "read", "unread", key=None)
    host.call("mark_read", 1, ids[:1])
    before = host.items(1)
    assert post(host, "items/archive", ids=ids).json == {"unread": 0}
    assert post(host, "items/unarchive", ids=ids, undo=True).json == {"unread": 1}
    assert host.items(1) == before


def test_counts_are_right_inside_the_hosts_own_transaction(host):
    ids = host.send(1, "a", "b")
    host.wrap_requests()
    assert post(host, "items/archive", ids=ids[:1]).json == {"unread": 1}
    assert post(host, "items/unarchive", ids=ids, undo=True).json == {"unread": 2}


def test_stream_that_opened_meanwhile_counts_the_item_and_is_told_that_it_is_no_news(host, server):
    ids = host.send(1, "newest")
    host.call("archive", 1, ids)
    stream = server.live_stream(1)
    post(host, "items/unarchive", ids=ids, undo=True)
    assert stream.next().data["quiet"] is True
    assert stream.next().data == {"type": "inbox", "unread": 1}


@pytest.mark.parametrize("type", ["info", "like"])
def test_retried_job_does_not_bring_it_back(host, type):
    host.call("archive", 1, host.send(1, "once", key="job", type=type))
    run(host.app, "prune")  # which deletes the calls of groups that are gone
    host.call("notify_many", [1, 2], "again", key="job", type=type)
    host.call("notify", 1, "later", key="job", type=type, deliver_at=TOMORROW)
    run_in(host, 2 * 86400)
    assert (host.titles(1), archived(host), host.titles(2)) == ([], ["once"], ["again"])


def test_replace_takes_it_out_of_the_archive(host):
    host.call("archive", 1, host.send(1, "old", key="k"))
    host.send(1, "new", key="k", replace=True)
    assert (host.titles(1), archived(host)) == (["new"], [])


@pytest.mark.parametrize("type", ["info", "like"])
def test_every_way_of_removing_reaches_the_archive(host, type):
    removals = [
        lambda id: host.call("remove", 1, [id]),
        lambda id: host.call("remove", 1, key="k"),
        lambda id: host.call("remove", 1, subject="s"),
        lambda id: host.call("retract", key="k"),
        lambda id: host.call("retract", subject="s"),
        lambda id: host.call("forget", 1),
        lambda id: host.call("forget", "ann"),
        lambda id: post(host, "remove", ids=[id]),
    ]
    for remove in removals:  # each also frees the key for the next
        [id] = host.send(1, "t", key="k", subject="s/1", actor=ANN, type=type)
        host.call("archive", 1, [id])
        assert archived(host) == ["t"]
        with capture(host.app) as captured:
            remove(id)
        assert archived(host) == [] and [item.title for item in captured.removed] == ["t"]
        assert sql(host.url, "SELECT count(*) FROM sse_notifications_calls") == [(0,)]


def test_removal_from_the_archive_reaches_open_lists(host, server):
    host.call("archive", 1, host.send(1, "t", key="k"))
    stream = server.live_stream(1)
    host.call("retract", key="k")
    assert stream.next().data == {"type": "inbox", "unread": 0}


def test_archived_group_is_closed_and_can_still_lose_a_call(host):
    for actor in (ANN, BO):
        ids = host.send(1, actor.name, type="like", key=actor.name, actor=actor)
    host.call("archive", 1, ids)
    host.send(1, "Cy", type="like")
    host.call("remove", 1, key="Bo")
    [item] = host.items(1, archived=True)
    assert (item.title, item.count, item.actor_names) == ("Ann", 1, "Ann")
    assert [(item.title, item.count) for item in host.items(1)] == [("Cy", 1)]


def test_it_is_not_sent_on_a_channel_even_after_undo(make_host):
    host = with_channels(make_host(background=False), chat := Recorder(delay=60))
    away, undone, _ = host.send(1, "away", "undone", "left")
    host.call("archive", 1, [away, undone])
    post(host, "items/unarchive", ids=[undone], undo=True)
    run_in(host, 61)
    assert chat.take() == {"1": [["left"]]}


def test_only_the_users_own_items_move(host):
    theirs = host.send(2, "inbox", "archive")
    host.call("archive", 2, theirs[1:])
    for route in ("items/archive", "items/snooze", "items/unarchive", "remove"):
        assert post(host, route, ids=theirs, until=TOMORROW.isoformat()).json == {"unread": 0}
        assert (host.titles(2), archived(host, 2)) == (["inbox"], ["archive"])
    assert host.items(2, archived=True)[0].snoozed_until is None
    listed = host.app.test_client().get("/notifications/items?archived=1", headers={"X-User": "1"})
    assert listed.json["items"] == []


def test_changes_apply_in_order_and_go_with_a_rollback(host):
    ids = host.send(1, "a", "b")
    with host.app.app_context():
        host.notifier.archive(1, ids)
        host.db.session.rollback()
        assert host.notifier.unread_count(1) == 2
        host.notifier.archive(1, ids)
        host.notifier.unarchive(1, ids[:1])
        host.db.session.commit()
    assert (host.titles(1), archived(host)) == (["a"], ["b"])


@pytest.mark.parametrize("options", [[], ["--include-unread"]])
def test_prune_takes_it_for_read_and_keeps_what_is_snoozed(host, options):
    away, snoozed = host.send(1, "away", "snoozed", type="info")
    host.call("archive", 1, [away, *host.send(1, "group", type="like")])
    host.call("snooze", 1, [snoozed], TOMORROW)
    assert "Deleted 0" in run(host.app, "prune", *options).output
    sql(host.url, "UPDATE sse_notifications_archive SET created_at = '2001-01-01 00:00:00'")
    assert "Would delete 2" in run(host.app, "prune", "--dry-run", *options).output
    assert "Deleted 2" in run(host.app, "prune", *options).output
    assert archived(host) == ["snoozed"]
    assert sql(host.url, "SELECT count(*) FROM sse_notifications_calls") == [(0,)]


@pytest.mark.databases("sqlite")
def test_bad_input_is_refused(host):
    for method in ("archive", "unarchive"):
        for ids in (None, 7, "7", [None]):
            with pytest.raises(InvalidNotification, match="ids"):
                host.call(method, 1, ids)
    client = host.app.test_client()
    for route in ("items/archive", "items/unarchive", "items/snooze"):
        assert post(host, route, ids=list(range(1001))).status_code == 400
        assert client.post(f"/notifications/{route}", json={"ids": []}).status_code == 401
        form = client.post(f"/notifications/{route}", data={"ids": 1}, headers={"X-User": "1"})
        assert form.status_code == 415
    assert "undo must be true or false" in post(host, "items/unarchive", ids=[], undo="no").text
