"""A snoozed item waits in the archive, and returns once, unread and with a new id."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest

from notifications import Actor, ConfigurationError, InvalidNotification
from notifications.testing import capture, run_due

from .support.away import Recorder, with_channels
from .support.commands import run
from .support.internals import intercept
from .support.postgres import sql

pytestmark = pytest.mark.long_on_postgres

only = pytest.mark.databases
TOMORROW = datetime.now(timezone(timedelta(hours=9))).replace(microsecond=0) + timedelta(days=1)
HOUR = timedelta(hours=1)
AS_ONE = {"X-User": "1"}


@pytest.fixture
def host(make_host):
    host = make_host(background=False)
    host.notifier.add_type("like", group=True)
    return host


def like(host, name):
    return host.send(1, name, type="like", subject="s", key=name, actor=Actor(name, name))


def make_due(host):
    sql(host.url, "UPDATE sse_notifications_archive SET snoozed_until = '2020-01-01 00:00:00'")


def test_it_returns_unread_with_a_new_id_at_its_time(host, server):
    [id] = host.send(1, "later", body="b", key="k", data={"n": 1}, actor=Actor(2, "Bo"))
    before = host.items(1)[0]
    host.call("mark_read", 1, [id])
    [cursor] = host.send(1, "other")
    host.call("snooze", 1, [id], TOMORROW)
    [waiting] = host.items(1, archived=True)
    assert waiting.snoozed_until == TOMORROW and waiting.archived_at and waiting.id == id
    host.call("notify", 1, "retried", key="k")
    run_due(host.app, TOMORROW - timedelta(seconds=1))
    assert host.titles(1) == ["other"]

    stream = server.live_stream(1)
    with capture(host.app) as captured:
        run_due(host.app, TOMORROW)
        run_due(host.app, TOMORROW + HOUR)
    [item] = captured.notifications
    assert item.id > cursor and item.created_at == TOMORROW and item.key == "k"
    assert {**item, "id": id, "created_at": before["created_at"]} == before
    assert stream.next().data == item and stream.next().data["unread"] == 2
    assert server.stream(1, cursor).titles(1) == ["later"]
    assert host.items(1, archived=True) == []


def test_last_word_counts(host):
    moved, ended, archived, removed, woken = ids = host.send(1, *"abcde")
    host.call("snooze", 1, ids[:4], TOMORROW)
    host.call("snooze", 1, [moved], TOMORROW + HOUR)
    host.call("unarchive", 1, [ended])
    host.call("archive", 1, [archived, woken])
    host.call("remove", 1, [removed])
    host.call("snooze", 1, [woken], TOMORROW)
    run_due(host.app, TOMORROW)
    assert host.titles(1) == ["b", "e"] and host.ids(1)[0] == ended
    run_due(host.app, TOMORROW + HOUR)
    assert host.titles(1) == ["b", "e", "a"]


def test_past_time_means_now(host):
    [id] = host.send(1, "t")
    host.call("mark_read", 1, [id])
    theirs = host.send(2, "theirs")
    host.call("snooze", 2, theirs, TOMORROW)
    make_due(host)
    host.call("snooze", 1, [id, *theirs], TOMORROW - timedelta(days=9))
    [item] = host.items(1)
    assert item.id > id and not item.read_at and item.created_at > TOMORROW - timedelta(days=2)
    assert host.titles(2) == []


def test_group_returns_whole_and_takes_in_what_came_meanwhile(host):
    like(host, "Ann")
    host.call("snooze", 1, like(host, "Bo"), TOMORROW)
    run_due(host.app, TOMORROW)
    [alone] = host.items(1)
    assert (alone.count, alone.actor_names) == (2, "Bo and Ann")

    host.call("snooze", 1, [alone.id], TOMORROW)
    like(host, "Cy")
    like(host, "Di")
    run_due(host.app, TOMORROW)
    [item] = host.items(1)
    assert (item.group_id, item.title, item.count) == (alone.group_id, "Di", 4)
    assert item.actor_names == "Di, Cy and 2 others"
    like(host, "Ed")
    for name, left in [("Ed", "Di"), ("Di", "Cy"), ("Cy", "Bo"), ("Bo", "Ann")]:
        host.call("remove", 1, key=name)
        assert host.titles(1) == [left]


def test_it_goes_out_on_its_channels_when_it_returns(make_host):
    host = with_channels(make_host(background=False), chat := Recorder(delay=60))
    host.call("snooze", 1, host.send(1, "t"), TOMORROW)
    run_due(host.app, TOMORROW + timedelta(seconds=59))
    assert host.titles(1) == ["t"] and chat.take() == {}
    run_due(host.app, TOMORROW + timedelta(seconds=61))
    assert chat.take() == {"1": [["t"]]}


def test_returned_group_goes_out_though_its_latest_call_is_taken_back(make_host):
    host = with_channels(make_host(background=False), chat := Recorder(delay=60))
    host.notifier.add_type("like", group=True, channels=["chat"])
    host.call("snooze", 1, like(host, "Ann"), TOMORROW)
    run_due(host.app, TOMORROW - HOUR)  # which drops what was waiting to go out
    like(host, "Bo")
    like(host, "Cy")
    host.call("snooze", 1, [host.items(1, archived=True)[0].id], TOMORROW - timedelta(days=9))
    host.call("retract", key="Cy")
    run_due(host.app, TOMORROW)
    assert chat.take() == {"1": [["Bo"]]}


def test_count_is_right_for_a_past_time_inside_the_hosts_transaction(host):
    ids = host.send(1, "read", "archived", "unread")
    host.call("mark_read", 1, ids[:1])
    host.call("archive", 1, ids[1:2])
    host.wrap_requests()
    body = {"ids": ids, "until": "2020-01-01T00:00:00Z"}
    reply = host.app.test_client().post("/notifications/items/snooze", json=body, headers=AS_ONE)
    assert reply.json["unread"] == host.call("unread_count", 1) == 3


def test_mute_loses_no_snoozed_item_and_keeps_it_off_the_channels(make_host):
    host = with_channels(make_host(background=False), chat := Recorder())
    host.call("snooze", 1, host.send(1, "t", subject="s"), TOMORROW)
    host.call("mute", 1, "s")
    run_due(host.app, TOMORROW + HOUR)
    assert host.titles(1) == ["t"] and chat.take() == {}


def test_web_worker_brings_it_back(make_host, serve, tune):
    tune({"idle runner": 0.05})
    host = make_host(background=True)
    ids, server = host.send(1, "t"), serve(host.app)
    stream = server.live_stream(1)
    body = {"ids": ids, "until": TOMORROW.isoformat()}
    assert server.post("/notifications/items/snooze", 1, json=body).json() == {"unread": 0}
    assert stream.next().data == {"type": "inbox", "unread": 0}
    make_due(host)
    assert stream.titles(1) == ["t"]


def test_runners_that_race_bring_each_back_once(host, tune):
    tune({"snoozes in a runner's commit": 7})
    host.call("snooze", 1, host.send(1, *map(str, range(30))), TOMORROW)
    make_due(host)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: run_due(host.app), range(3)))
    assert host.titles(1) == list(map(str, range(30)))


def test_snooze_that_is_put_off_as_the_runner_comes_stays(host, monkeypatch):
    ids = host.send(1, "t")
    host.call("snooze", 1, ids, TOMORROW)
    make_due(host)

    def put_off(proceed, change):
        host.call("snooze", 1, ids, TOMORROW)
        proceed()

    intercept(monkeypatch, "a chore's commit", put_off)
    run(host.app, "work", "--once")
    assert host.titles(1) == [] and host.items(1, archived=True)[0].snoozed_until == TOMORROW


@only("sqlite")
def test_it_is_refused_with_no_runner(make_host):
    host = make_host()
    ids = host.send(1, "t")
    with pytest.raises(ConfigurationError, match=r"snooze needs.*NOTIFICATIONS_BACKGROUND"):
        host.call("snooze", 1, ids, TOMORROW)
    body = {"ids": ids, "until": TOMORROW.isoformat()}
    reply = host.app.test_client().post("/notifications/items/snooze", json=body, headers=AS_ONE)
    assert reply.status_code == 404 and host.titles(1) == ["t"]


@only("sqlite")
def test_bad_time_is_refused(host):
    for until in (None, "2030-01-01", datetime(2030, 1, 1)):
        with pytest.raises(InvalidNotification, match="until"):
            host.call("snooze", 1, [1], until)
    client = host.app.test_client()
    for until in (None, 7, "soon", "2030-01-01T08:00", "9999-12-31T23:59-05:00"):
        body = {"ids": [1], "until": until}
        reply = client.post("/notifications/items/snooze", json=body, headers=AS_ONE)
        assert reply.status_code == 400 and "until" in reply.json["message"]
