"""An announcement is stored once, and is to each user what an item of their own would be."""

import random
import threading
from datetime import datetime, timedelta, timezone

import pytest

from notifications import InvalidNotification
from notifications.testing import capture, read_stream

from .support.away import Recorder, run_in
from .support.commands import run
from .support.internals import intercept, note_reads
from .support.postgres import sql
from .support.system import wait_until

pytestmark = pytest.mark.long_on_postgres

NOW = datetime.now(timezone.utc)


@pytest.fixture
def host(make_host):
    host = make_host(background=False)
    host.notifier.add_type("news")
    return host


def announce(host, title="all", **options):
    host.call("announce", title, **options)
    return host.items("anyone")[0].id


def listed(host, user=1, **options):
    return [item.title for item in host.items(user, **options)][::-1]


def post(host, route, user=1, **body):
    client = host.app.test_client()
    return client.post(f"/notifications/{route}", json=body, headers={"X-User": str(user)})


def opening(host, cursor="start", user=1):
    return read_stream(host.app.test_client(), cursor, headers={"X-User": str(user)})


def titles(events):
    return [event.data["title"] for event in events if event.name == "notification"]


def count(host, table):
    return sql(host.url, f"SELECT count(*) FROM {table}")[0][0]


def expire(host, year=2020):
    sql(
        host.url, f"UPDATE sse_notifications_announcements SET expires_at = '{year}-01-01 00:00:00'"
    )


def test_it_is_one_row_and_has_its_place_in_every_inbox(host):
    host.send(1, "before")
    host.call("announce", "all", "Body", url="/status", type="news", data={"n": 1}, key="k")
    host.send(1, "after")
    assert listed(host) == ["before", "all", "after"] and count(host, "notifications") == 3
    [item] = host.items("signs up later")
    assert (item.body, item.url, item.type, item.data) == ("Body", "/status", "news", {"n": 1})
    assert item["announcement"] and item.key == "k" and "announcement" not in host.items(1)[0]
    assert [host.call("unread_count", user) for user in (1, 2, "a:b")] == [3, 1, 1]
    assert listed(host, type="news") == ["all"] and listed(host, subject="s") == []
    assert host.call("unread_count", 1, type="info") == 2
    pages = [host.call("inbox", 1, limit=1)]
    while pages[-1].next_before:
        pages.append(host.call("inbox", 1, limit=1, before=pages[-1].next_before))
    assert [(p.items[0].title, p.unread) for p in pages] == [
        ("after", 3),
        ("all", 3),
        ("before", 3),
    ]


@pytest.mark.long
def test_calls_of_one_commit_keep_their_order_and_go_with_a_rollback(host):
    with host.app.app_context():
        host.notifier.announce("never")
        host.db.session.rollback()
        for n in range(3):
            host.notifier.announce(f"all {n}", key=f"k{n}")
            host.notifier.notify(1, f"own {n}")
        host.notifier.retract(key="k1")
        host.notifier.mark_all_read(2)
        host.db.session.commit()
    assert listed(host) == ["all 0", "own 0", "own 1", "all 2", "own 2"]
    assert host.call("unread_count", 2) == 0


@pytest.mark.parametrize("how", ["ids", "up_to", "key", "all", "type", "route", "route for all"])
def test_each_user_reads_it_apart(host, how):
    id = announce(host, key="k")
    host.call("mark_all_read", 1, type="news")
    host.call("mark_read", 1, up_to=id - 1)
    host.call("mark_read", 1, key="other")
    host.call("mark_read", 1, [id + 1])
    assert host.call("unread_count", 1) == 1
    if how.startswith("route"):
        body = {"ids": [id]} if how == "route" else {"up_to": id}
        assert post(host, "read", **body).json == {"unread": 0}
    elif how in ("all", "type"):
        host.call("mark_all_read", 1, type="info" if how == "type" else None)
    else:
        host.call("mark_read", 1, **{how: {"ids": [id], "up_to": id, "key": "k"}[how]})
    assert host.items(1)[0].read_at and listed(host, unread_only=True) == []
    assert [host.call("unread_count", user) for user in (1, 2)] == [0, 1]
    assert post(host, "unread", ids=[id]).json == {"unread": 1} and not host.items(1)[0].read_at


@pytest.mark.parametrize("in_a_block", [False, True])
def test_each_user_archives_restores_and_deletes_it_apart(host, in_a_block):
    if in_a_block:
        host.wrap_requests()
    ids = [announce(host)]
    assert post(host, "items/archive", ids=ids).json == {"unread": 0}
    [item] = host.items(1, archived=True)
    assert item.read_at and item.archived_at and listed(host) == titles(opening(host)) == []
    assert post(host, "unread", ids=ids).json == {"unread": 0}
    assert post(host, "items/unarchive", ids=ids, undo=True).json == {"unread": 1}
    post(host, "items/archive", ids=ids)
    assert post(host, "items/unarchive", ids=ids).json == {"unread": 0} and listed(host) == ["all"]
    post(host, "items/archive", ids=ids)
    assert post(host, "items/unarchive", ids=ids, undo=True).json == {"unread": 0}
    post(host, "items/archive", ids=ids)
    post(host, "remove", ids=ids)
    assert listed(host) == listed(host, archived=True) == []
    assert listed(host, 2, unread_only=True) == ["all"]
    assert post(host, "remove", user=2, ids=ids).json == {"unread": 0}


def test_it_has_no_channel_group_action_or_snooze(host):
    host.notifier.add_channel(chat := Recorder())
    host.notifier.add_type(
        "like", group=True, channels=["chat"], render=lambda item, locale: locale
    )
    host.notifier.action("news", "ok")(lambda user_id, item: pytest.fail("it ran"))
    host.wrap_requests()
    for type in ("like", "like", "news"):
        id = announce(host, type=type)
    run_in(host, 3600)
    assert listed(host) == ["en", "en", "all"] and chat.take() == {}
    assert host.items(1)[0].actions == opening(host)[-1].data["actions"] == []
    assert post(host, "items/act", id=id, action="ok").status_code == 404
    for until in ("2020-01-01T00:00Z", "2999-01-01T00:00Z"):
        assert post(host, "items/snooze", ids=[id], until=until).json == {"unread": 3}
    assert host.call("unread_count", 1) == 3


def test_calls_about_a_users_own_key_leave_it_alone(host):
    announce(host, key="k")
    host.call("notify", 1, "own", key="k")
    host.call("notify", 1, "replaced", key="k", replace=True)
    host.call("update", 1, "k", title="updated")
    host.call("retract", subject="k")
    host.call("forget", 2)
    assert listed(host) == ["all", "updated"] and listed(host, 2) == ["all"]
    host.call("remove", 1, key="k")
    assert listed(host) == [] and listed(host, 2) == ["all"]


@pytest.mark.parametrize("switch", ["news", None])
def test_it_heeds_the_switch_as_that_was_when_it_was_made(host, server, switch):
    host.notifier.add_type("must", required=True)
    announce(host, "while on", type="news")
    host.call("set_preference", 1, switch, "inbox", False)
    stream = server.live_stream(1)
    for type in ("news", "must", "undeclared"):
        announce(host, type, type=type)
    assert stream.titles(2) == ["must", "undeclared"]
    assert listed(host) == titles(opening(host)) == ["while on", "must", "undeclared"]
    host.call("set_preference", 1, switch, "inbox", True)
    assert stream.next().data == {"type": "inbox", "unread": 3}
    announce(host, "on again", type="news")
    assert listed(host) == ["while on", "must", "undeclared", "on again"]
    assert len(listed(host, 2)) == 5


def test_open_streams_get_it_and_each_change_of_the_count(host, server):
    one, two = server.live_stream(1), server.live_stream(2)
    id = announce(host, key="k")
    for stream in (one, two):
        event = stream.next()
        assert (event.id, event.data) == (str(id), host.items(1)[0])
    host.send(1, "own")
    host.call("mark_read", 1, [id])
    assert one.until("silent-sync")[-1].data == {"type": "inbox", "unread": 1}
    host.call("mute", 2, "s")
    assert two.next().data == {"type": "inbox", "unread": 1}
    host.call("retract", key="k")
    assert [stream.next().data["unread"] for stream in (one, two)] == [1, 0]
    assert listed(host) == ["own"] and count(host, "notifications") == 1


@pytest.mark.parametrize("opened", ["before", "after"])
def test_expiry_corrects_the_badge_of_an_open_stream(host, server, opened):
    announce(host, "lasts")
    stream = server.live_stream(1) if opened == "before" else None

    def is_counted():
        nonlocal stream
        host.call("announce", "brief", expires_at=datetime.now(timezone.utc) + timedelta(seconds=1))
        if opened == "before":
            return True
        stream = server.stream(1)
        return stream.next().data["unread"] == 2  # or else this machine was too slow

    wait_until(is_counted)
    assert stream.until("silent-sync")[-1].data == {"type": "inbox", "unread": 1}
    assert listed(host) == titles(opening(host)) == ["lasts"]


def test_one_that_is_restored_reaches_a_stream_that_opened_without_it(host, server):
    id = announce(host)
    host.call("archive", 1, [id])
    stream = server.live_stream(1)
    post(host, "items/unarchive", ids=[id], undo=True)
    item, sync = stream.take(2)
    assert item.data["quiet"] and sync.data == {"type": "inbox", "unread": 1}


def test_replay_has_it_in_order_and_its_id_is_a_cursor(host):
    [own] = host.send(1, "a")
    first = announce(host, "b", key="k")
    host.send(1, "c")
    for n in range(12):  # more than one part of a replay holds
        last = announce(host, f"d{n}")
    rest = ["c", *(f"d{n}" for n in range(12))]
    for cursor, missed in [("start", ["a", "b", *rest]), (own, ["b", *rest]), (first, rest)]:
        events = opening(host, cursor)
        assert [e.name for e in events] == ["connect", *["notification"] * len(missed)]
        assert titles(events) == missed and events[0].data == {"unread": 15}
    assert [event.name for event in opening(host, last)] == ["connect"]
    assert opening(host, None, user=2)[-1].id == str(last)
    host.call("retract", key="k")
    assert titles(opening(host, first)) == rest
    expire(host)
    events = opening(host, last)
    assert [(e.name, e.data.get("unread")) for e in events[:2]] == [("connect", 2), ("resync", 2)]
    assert titles(events) == []


def test_announcements_count_towards_the_limit_of_a_replay(make_host):
    host = make_host(replay_limit=2)
    host.send(1, "a", "b")
    announce(host)
    assert opening(host)[1].data == {"reason": "gap", "unread": 3}


@pytest.mark.parametrize("cursor", ["start", None])
def test_one_that_commits_while_a_stream_opens_takes_no_item_along(
    host, server, monkeypatch, cursor
):
    announce(host, "old")
    others, heard = [lambda: (host.send(1, "own"), announce(host, "new"))], []

    def read(proceed, *args):
        heads = proceed()
        if others:
            thread = threading.Thread(target=others.pop())
            thread.start()
            thread.join()
            wait_until(lambda: heard)
        return heads

    intercept(monkeypatch, "read of the newest ids", read)
    intercept(monkeypatch, "the hub's announcement", lambda proceed, *args: heard.append(proceed()))
    expected = ["old", "own", "new"] if cursor else ["own", "new"]
    assert server.stream(1, cursor).titles(len(expected)) == expected


def test_one_whose_wakeup_is_not_heard_yet_is_not_passed_over(host, server, monkeypatch):
    stream = server.live_stream(1)
    others = [lambda: (announce(host), host.send(1, "b"))]

    def read(proceed, *args):
        if others:
            others.pop()()
        return proceed()

    intercept(monkeypatch, "the hub's read", read)
    host.send(1, "a")
    assert stream.titles(3) == ["a", "all", "b"]


def test_streams_that_are_owed_nothing_get_it_with_no_read_of_their_own(host, server, monkeypatch):
    streams, reads = [server.live_stream(user) for user in range(3)], []
    intercept(monkeypatch, "the hub's read", lambda proceed, *args: reads.append(1) or proceed())
    ids = [announce(host, "a"), announce(host, "b")]
    for stream in streams:
        assert [int(stream.next().id) for _ in ids] == ids
    assert not reads


@pytest.mark.parametrize("since", ["mark_read", "archive", "remove", "retract", "expiry"])
def test_hub_that_hears_of_it_late_sends_it_as_it_is_now(host, server, monkeypatch, since):
    stream, done = server.live_stream(1), threading.Event()

    def late(proceed, feed, prefix, id):
        if since == "expiry":
            sql(host.url, "UPDATE sse_notifications_announcements SET expires_at = '2001-01-01'")
        elif since == "retract":
            host.call("retract", key="k")
        else:
            host.call(since, 1, [id])
        proceed()
        done.set()

    intercept(monkeypatch, "the hub's announcement", late)
    host.call("announce", "all", key="k")
    wait_until(done.is_set)
    host.send(1, "own")
    first = stream.until("notification")[-1].data
    expected = ("all", True) if since == "mark_read" else ("own", False)
    assert (first["title"], bool(first["read_at"])) == expected


def test_one_that_is_retracted_as_it_goes_out_goes_no_further(host, server, monkeypatch):
    host.call("set_preference", 1, "news", "inbox", False)
    stream, done = server.live_stream(1), []

    def look(proceed, *args):
        host.call("retract", key="k")
        done.append(found := proceed())
        return found

    intercept(monkeypatch, "the hub's look for who has an announcement", look)
    host.call("announce", "all", type="news", key="k")
    wait_until(lambda: done)
    host.send(1, "own")
    assert stream.titles(1) == ["own"]


def test_stream_that_is_still_reading_its_opening_gets_it_once(host, server, monkeypatch):
    server.live_stream(2)
    heard, is_first = [], threading.Lock()

    def read(proceed, *args):
        if is_first.acquire(blocking=False):
            threading.Thread(target=host.call, args=["announce", "all"]).start()
            wait_until(lambda: heard)
        return proceed()

    intercept(monkeypatch, "read of the newest ids", read)
    intercept(monkeypatch, "the hub's announcement", lambda proceed, *args: heard.append(proceed()))
    stream = server.stream(1, "start")
    assert stream.titles(1) == ["all"]
    host.send(1, "own")
    assert stream.titles(1) == ["own"]


def test_it_is_marked_in_a_commit_that_has_already_written(host):
    id = announce(host)
    with host.app.app_context():
        host.notifier.notify(2, "another's")
        host.notifier.mark_read(1, [id])
        host.db.session.commit()
    assert host.call("unread_count", 1) == 0


def test_stream_that_opened_with_it_does_not_get_it_again(host, server, monkeypatch):
    server.live_stream(2)
    opened = []

    def late(proceed, *args):
        stream = server.stream(1, "start")
        assert stream.titles(1) == ["all"]
        wait_until(lambda: not host.internals.subscriptions(1)[0].opening)
        proceed()
        opened.append(stream)

    intercept(monkeypatch, "the hub's announcement", late)
    announce(host)
    wait_until(lambda: opened)
    host.send(1, "own")
    assert opened[0].titles(1) == ["own"]


def test_user_who_is_disconnected_in_the_same_commit_does_not_get_it(host, server):
    leaving, staying = server.live_stream(1), server.live_stream(2)
    with host.app.app_context():
        host.notifier.disconnect(1)
        host.notifier.announce("all")
        host.db.session.commit()
    assert staying.titles(1) == ["all"] and titles(leaving.rest()) == []


def test_one_after_more_items_than_the_hub_reads_at_once_waits_for_them(host, server):
    streams = [server.live_stream(user) for user in range(10)]
    with host.app.app_context():
        for n in range(120):
            host.notifier.notify_many(range(9), f"{n}")
        host.notifier.announce("all")
        host.db.session.commit()
    for stream in streams[:9]:
        assert stream.titles(121) == [*map(str, range(120)), "all"]
    assert streams[9].titles(1) == ["all"]


@pytest.mark.long
def test_racing_writers_and_reconnects_leave_no_hole_and_no_double(host, gunicorn):
    server = gunicorn(workers=2, stream_seconds=1, replay_limit=1000)
    clients = [server.event_source(user, cursor="start") for user in range(4)]

    def write(seed):
        rng = random.Random(seed)
        for n in range(80):
            if rng.random() < 0.2:
                host.call("announce", f"{seed} {n}")
            else:
                host.call("notify", rng.randrange(4), f"{seed} {n}")

    writers = [threading.Thread(target=write, args=[seed]) for seed in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for writer in writers:
            action(writer)
    for user, client in enumerate(clients):
        client.wait_for([title for _, title in sorted([*host.rows(user), *host.rows("")])])


def test_key_is_taken_while_it_is_live(host):
    for title in ("first", "retry"):
        announce(host, title, key="k")
    assert listed(host) == ["first"]
    expire(host)
    announce(host, "next year's", key="k")
    assert listed(host) == ["next year's"] and count(host, "notifications") == 1


def test_it_lasts_thirty_days_by_default(host):
    announce(host)
    [(until,)] = sql(host.url, "SELECT expires_at FROM sse_notifications_announcements")
    until = datetime.fromisoformat(str(until)[:19]).replace(tzinfo=timezone.utc)
    assert abs(until - NOW - timedelta(days=30)) < timedelta(hours=15)  # in any zone


def test_one_past_the_limit_is_refused_at_the_call(host, tune):
    tune({"announcements": 2})
    announce(host, "a", key="a")
    with host.app.app_context():
        host.notifier.announce("b")
        host.notifier.announce("a again", key="a")
        with pytest.raises(InvalidNotification, match="At most 2"):
            host.notifier.announce("c")
        host.notifier.retract(key="a")
        host.notifier.announce("c")
        host.db.session.commit()
    assert listed(host) == ["b", "c"]
    expire(host)
    announce(host, "d")


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    "bad",
    [
        {"title": None},
        {"url": "javascript:x"},
        {"key": ""},
        {"data": []},
        {"expires_at": datetime(2999, 1, 1)},
        {"expires_at": NOW},
        {"expires_at": "2999-01-01"},
    ],
)
def test_bad_input_is_refused(host, bad):
    with pytest.raises(InvalidNotification, match=next(iter(bad))):
        host.call("announce", **{"title": "t", **bad})


def test_prune_leaves_what_is_live_and_clears_up_after_what_is_not(host):
    host.call("mark_read", 1, [announce(host, "expires")])
    host.call("mark_read", 2, [announce(host, "retracted", key="k")])
    host.call("retract", key="k")
    host.call("mark_read", 1, [live := announce(host, "live", expires_at=NOW.replace(9999, 1, 1))])
    old = "UPDATE sse_notifications_announcements SET expires_at = '2020-01-01 00:00:00'"
    sql(host.url, f"{old} WHERE id < {live}")
    run(host.app, "prune", "--older-than", "0", "--include-unread")
    assert listed(host) == ["live"] and host.items(1)[0].read_at
    tables = ["notifications", "sse_notifications_announcements", "sse_notifications_receipts"]
    assert [count(host, table) for table in tables] == [1, 1, 1]


def test_forget_erases_the_receipts_that_export_gives(host):
    id = announce(host)
    for user in (1, 2):
        host.call("archive", user, [id])
    [receipt] = host.call("export", 1)["announcements"]
    assert receipt["item_id"] == id and receipt["archived_at"] and receipt["is_removed"] is False
    host.call("forget", 1)
    assert host.call("export", 1)["announcements"] == [] and listed(host, 2) == []


def test_capture_has_it_once(host):
    with capture(host.app) as sent:
        announce(host, key="k")
        host.call("retract", key="k")
    assert [item.title for item in sent.announcements + sent.removed] == ["all", "all"]
    assert sent.notifications == []


@pytest.mark.parametrize("has_announced", [False, True])
def test_with_none_live_no_statement_is_about_them(host, server, monkeypatch, has_announced):
    if has_announced:
        announce(host)
        expire(host)
    seen = []
    note_reads(monkeypatch, seen)
    stream = server.live_stream(1)
    ids = host.send(1, "a", "b", key=None, subject="s")
    host.call("notify", 1, "c", key="k", replace=True)
    post(host, "read", ids=ids[:1])
    post(host, "items/archive", ids=ids[:1])
    post(host, "items/unarchive", ids=ids[:1])
    host.call("mark_read", 1, subject="s")
    assert post(host, "read", up_to=host.ids(1)[-1]).json == {"unread": 0}
    assert listed(host) == titles(opening(host)) == stream.titles(3)
    assert seen and not [text for text in seen if "_receipts" in text or "prefix" in text]


def test_command_announces_and_retracts(host):
    said = run(host.app, "announce", "Down on Sunday", "--expires-at", "2999-01-01T09:00+01:00")
    key = said.output.split()[-1].rstrip(".")
    assert "until 2999-01-01 08:00 UTC" in said.output and listed(host) == ["Down on Sunday"]
    assert "Announced nothing" in run(host.app, "announce", "Again", "--key", key).output
    wrong = run(host.app, "announce", "--retract", "--key", "typo")
    assert wrong.exit_code == 1 and key in wrong.output
    for arguments in (["--retract"], [], ["t", "--expires-at", "2020-01-01T00:00Z"]):
        assert run(host.app, "announce", *arguments).exit_code
    assert "Ended" in run(host.app, "announce", "--retract", "--key", key).output
    assert listed(host) == []
