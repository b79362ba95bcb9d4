"""The stream's events and cursor rules, as a client sees them on the wire."""

import logging
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
import sqlalchemy as sa
from flask import request

from .support.internals import intercept
from .support.system import wait_until

READY = "/notifications/subscribe?ready=true"


def opening(server, user, cursor, path=READY):
    return server.stream(user, cursor, path=path).until("ready")[:-1]


def outline(events):
    return [(event.name, event.id) for event in events]


def replayed(ids):
    return [("notification", str(id)) for id in ids]


def test_first_connection_gets_the_newest_position_and_no_replay(host, server):
    ids = host.send(1, "a", "b")
    stream = server.stream(1)
    connect, position = stream.take(2)
    assert re.fullmatch(rb'retry: 1\d\d\d\nevent: connect\ndata: \{"unread":2\}\n\n', connect.raw)
    assert position.raw == b"id: %d\nevent: position\ndata: {}\n\n" % ids[-1]
    host.send(1, "c")
    assert stream.next().data["title"] == "c"


def test_headers_keep_caches_and_proxies_out_of_the_way(server):
    headers = server.stream(1).headers
    assert headers["Content-Type"] == "text/event-stream; charset=utf-8"
    assert headers["X-Accel-Buffering"] == "no"
    assert "no-store" in headers["Cache-Control"]


def test_item_is_the_same_live_replayed_and_listed(host, server):
    stream = server.live_stream(1)
    [id] = host.send(1, "Shipped", body="Soon", url="/orders/7", type="order", data={"n": 7})
    live = stream.next()
    assert live.id == str(id)
    assert live.data == {
        "id": id,
        "type": "order",
        "title": "Shipped",
        "body": "Soon",
        "url": "/orders/7",
        "data": {"n": 7},
        "created_at": live.data["created_at"],
        "read_at": None,
        "subject": None,
        "group_id": None,
        "count": 1,
        "actor_count": 0,
        "actors": [],
        "actions": [],
        "acted": None,
        "archived_at": None,
        "snoozed_until": None,
    }
    assert opening(server, 1, "start")[1].raw == live.raw
    assert server.get("/notifications/items", 1).json()["items"] == [live.data]
    assert host.call("inbox", 1).items == [live.data]


def test_times_are_utc_whatever_the_zone(host, server, monkeypatch, stack):
    stack.callback(time.tzset)
    stack.enter_context(monkeypatch.context()).setenv("TZ", "Pacific/Chatham")
    time.tzset()
    host.call("mark_read", 1, host.send(1, "a"))
    item = opening(server, 1, "start")[1].data
    for field in ("created_at", "read_at"):
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", item[field])
        moment = getattr(host.call("inbox", 1).items[0], field)
        assert abs(datetime.now(timezone.utc) - moment) < timedelta(minutes=10)


def test_replay_is_in_order_and_leaves_out_the_cursors_own_item(host, server, caplog):
    caplog.set_level(logging.INFO, "notifications")
    [seen] = host.send(1, "seen")
    host.send(2, "another user's")
    missed = host.send(1, "a", "b", "c")
    assert outline(opening(server, 1, seen)) == [("connect", None), *replayed(missed)]
    assert f"Replayed 3 notification(s) for user '1' after {seen}." in caplog.messages


def test_replay_goes_to_the_reconnecting_stream_only(host, server):
    host.send(1, "old")
    other_tab = server.live_stream(1)
    opening(server, 1, "start")
    host.send(1, "new")
    assert other_tab.next().data["title"] == "new"


@pytest.mark.parametrize("from_start", [False, True])
def test_100_are_replayed_and_101_are_skipped_whole(host, server, caplog, from_start):
    caplog.set_level(logging.INFO, "notifications")
    cursor = "start" if from_start else host.send(1, "seen")[0]
    missed = host.send(1, *map(str, range(100)))
    assert outline(opening(server, 1, cursor)) == [("connect", None), *replayed(missed)]

    [newest] = host.send(1, "one too many")
    events = opening(server, 1, cursor)
    assert outline(events) == [("connect", None), ("resync", None), ("position", str(newest))]
    assert events[1].data == {"reason": "gap", "unread": 101 if from_start else 102}
    assert any(message.startswith("Skipped the replay") for message in caplog.messages)


def test_cursor_that_is_no_id_is_a_first_connection(host, server):
    [id] = host.send(1, "a")
    for cursor in ["abc", "", "0", "-1", "+1", "1.0", "1 2", "1_0", "²", "9" * 19, "START", "1,1"]:
        assert outline(opening(server, 1, cursor)) == [("connect", None), ("position", str(id))]
    assert opening(server, 1, None, f"{READY}&last_event_id=%D9%A1")[1].name == "position"


def test_header_wins_over_the_query_string(host, server):
    a, b, c = host.send(1, "a", "b", "c")
    path = f"{READY}&last_event_id={a}"
    assert outline(opening(server, 1, None, path))[1:] == replayed([b, c])
    assert outline(opening(server, 1, b, path))[1:] == replayed([c])


def test_start_on_an_empty_inbox_needs_no_position(server):
    assert outline(opening(server, 1, None)) == [("connect", None), ("position", "start")]
    assert outline(opening(server, 1, "start")) == [("connect", None)]


def test_cursor_of_another_account_resyncs_and_replays(host, server):
    host.send(1, "older")
    [theirs] = host.send(2, "secret")
    [mine] = host.send(1, "newer")
    events = opening(server, 1, theirs)
    assert outline(events)[1:] == [("resync", None), *replayed([mine]), ("position", str(mine))]
    assert events[1].data == {"reason": "unknown-position", "unread": 2}


def test_unknown_cursor_far_behind_gets_one_resync_and_no_replay(make_host, serve):
    host = make_host(replay_limit=2)
    gone, *_, newest = host.send(1, "gone", "a", "b", "c")
    host.call("remove", 1, [gone])
    events = opening(serve(host.app), 1, gone)
    assert outline(events)[1:] == [("resync", None), ("position", str(newest))]


def test_cursor_from_the_future_does_not_hide_live_items(host, server):
    stream = server.stream(1, "9" * 18)
    assert outline(stream.take(3))[1:] == [("resync", None), ("position", "start")]
    host.send(1, "live")
    assert stream.titles(1) == ["live"]


def test_removed_top_id_is_not_reused(host):
    [first] = host.send(1, "a")
    host.call("remove", 1, [first])
    assert host.send(1, "b")[0] > first


@pytest.mark.long
def test_syncs_and_heartbeats_have_no_id(make_host, serve):
    host = make_host(heartbeat_seconds=0.1)
    ids = host.send(1, "a", "b")
    stream = serve(host.app).live_stream(1)
    assert stream.until("heartbeat")[-1].raw == b"event: heartbeat\ndata: {}\n\n"
    host.call("silent_sync", 1, "cart", {"items": 3})
    assert stream.next().raw == b'event: silent-sync\ndata: {"type":"cart","data":{"items":3}}\n\n'
    host.call("mark_read", 1, ids[:1])
    assert stream.next().raw == b'event: silent-sync\ndata: {"type":"inbox","unread":1}\n\n'


def test_silent_sync_is_not_stored_or_replayed(host, server):
    host.call("silent_sync", 1, "cart")
    assert outline(opening(server, 1, "start")) == [("connect", None)]


def test_equal_syncs_in_one_commit_all_arrive_in_order(host, server):
    stream = server.live_stream(1)
    # Each fills a wake-up of its own, and NOTIFY folds messages that are equal.
    sent = [{"state": state, "padding": "한" * 1350} for state in ("on", "off", "on")]
    with host.app.app_context():
        for data in sent:
            host.notifier.silent_sync(1, "lamp", data)
        host.db.session.commit()
    assert [event.data["data"] for event in stream.take(3)] == sent


@pytest.mark.parametrize("moment", ["before", "after"])
def test_commit_during_the_opening_arrives_exactly_once(host, server, monkeypatch, moment):
    """Before or after the opening reads the newest id, with the wake-up heard while it is open."""
    [seen, _] = host.send(1, "seen", "missed")
    witness = server.live_stream(1)

    def commit_and_let_it_be_heard():
        with ThreadPoolExecutor() as other:  # Flask-SQLAlchemy 2 has one session for a thread
            other.submit(host.send, 1, "racing").result()
        assert witness.titles(1) == ["racing"]

    def racing_head(proceed, user_ids):
        if moment == "before":
            commit_and_let_it_be_heard()
        result = proceed()
        if moment == "after":
            commit_and_let_it_be_heard()
        return result

    intercept(monkeypatch, "read of the newest ids", racing_head)
    stream = server.stream(1, seen)
    assert stream.titles(2) == ["missed", "racing"]
    host.send(1, "later")
    assert stream.titles(1) == ["later"]


def test_streams_that_open_together_each_get_their_own_opening(host, server, monkeypatch):
    host.let_streams_share_a_read()
    a, b = host.send(1, "a", "b")
    host.send(2, "c")
    batches = []
    with ThreadPoolExecutor() as pool:
        waiting = []

        def let_others_arrive(proceed, user_ids):
            result = proceed()
            batches.append(len(user_ids))
            if not waiting:
                host.send(2, "after the first read")
                for user, cursor in [(1, a), (1, b), (2, "start")]:
                    waiting.append(pool.submit(opening, server, user, cursor))
                wait_until(lambda: host.internals.streams_waiting_to_read() == 3)
            return result

        intercept(monkeypatch, "read of the newest ids", let_others_arrive)
        opening(server, 2, None)
    got = [outline(future.result())[1:] for future in waiting]
    assert got == [replayed([b]), [], replayed(host.ids(2))]
    assert batches == [1, 3]


@pytest.mark.databases("sqlite")
def test_read_waits_for_more_streams_only_after_a_crowd(host, server, monkeypatch, tune):
    tune({"linger": 5000})
    host.let_streams_share_a_read()
    lingered, real_sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda s: lingered.append(s) if s == 1000 else real_sleep(s))
    with ThreadPoolExecutor() as pool:
        crowd = []

        def let_a_crowd_arrive(proceed, user_ids):
            if not crowd:
                crowd.extend([pool.submit(opening, server, user, None) for user in (2, 3)])
                wait_until(lambda: host.internals.streams_waiting_to_read() == 2)
            return proceed()

        intercept(monkeypatch, "read of the newest ids", let_a_crowd_arrive)
        opening(server, 1, None)
    counts = [len(lingered)]
    for user in (4, 5):
        opening(server, user, None)
        counts.append(len(lingered))
    assert counts == [0, 5, 5]


@pytest.mark.not_on_lowest
def test_opposite_commit_order_loses_nothing_for_a_client_between(host, server):
    first, second = host.app.app_context(), host.app.app_context()
    with first:
        host.notifier.notify(1, "called first")
        with second:
            host.notifier.notify(1, "called second")
            host.db.session.commit()
        [_, event] = opening(server, 1, "start")
        assert event.data["title"] == "called second"
        host.db.session.commit()
    assert [e.data["title"] for e in opening(server, 1, event.id)[1:]] == ["called first"]


def test_empty_inbox_loses_nothing_across_a_timeout(make_host, serve):
    host = make_host(stream_seconds=0.3)
    server = serve(host.app)
    events = server.stream(1).rest()
    host.send(1, "in between")
    assert server.stream(1, events[-1].id).titles(1) == ["in between"]


def test_deadlines_fall_in_the_last_tenth_of_thirty_minutes(host, server):
    began = time.monotonic()
    for _ in range(10):
        server.live_stream(1)
    deadlines = [subscription.deadline for subscription in host.internals.subscriptions(1)]
    assert began + 1620 <= min(deadlines) < max(deadlines) - 10
    assert max(deadlines) <= time.monotonic() + 1800


def test_open_stream_holds_no_connection_of_the_pool(make_host, serve):
    host = make_host(engine={"pool_size": 5})
    host.send(1, "a")
    serve(host.app).stream(1, "start").titles(1)
    assert host.engine.pool.checkedout() == 0


def test_count_is_of_what_the_stream_has_sent(host, server):
    stream = server.live_stream(1)
    host.send(1, "v1", key="k")
    assert stream.titles(1) == ["v1"]
    host.send(1, "v2", key="k", replace=True)
    new, sync = stream.take(2)
    assert (new.data["title"], sync.data) == ("v2", {"type": "inbox", "unread": 1})


def test_any_text_arrives_unchanged(host, server):
    stream = server.live_stream("1")
    texts = [
        "a\nb\r\nc\rd\u2028e\u2029f\x85g\x0bh\x0ci",
        "\n\nid: 999\nevent: resync\ndata: {}\n\n",
        "👩‍👩‍👧 알림이 도착했습니다 \ufeff\uffff\x7f\x01",
        "'); DROP TABLE notifications; -- %s %(x)s :user ? $1 \\ \" {}",
        " <script>alert(1)</script> ",
    ]
    for text in texts:
        host.send("1", text, body=text, type=text, key=text, data={text: [text]})
        item = stream.next().data
        assert [item["title"], item["body"], item["type"]] == [text] * 3
        assert item["data"] == {text: [text]}
    host.send("1", "😀" * 500, body="😀" * 10_000, data={"k": "é" * 8188})
    item = stream.next().data
    assert (item["title"], item["body"]) == ("😀" * 500, "😀" * 10_000)


def test_any_user_id_survives_in_a_wakeup(host, serve, caplog):
    caplog.set_level(logging.INFO, "notifications")
    users = ['a,"b"\\{c}\n', "NULL", "%s :user", "😀" * 255, "\x01" * 255]
    current = []
    host.notifier.user_loader(current.pop)
    server = serve(host.app)
    for user in users:
        current.append(user)
        stream = server.stream(None, "start")
        stream.until("connect")
        host.call("notify_many", users, "hello", key=str(users.index(user)))
        host.call("silent_sync", user, "\x01" * 64, {"k": "😀" * 1022})
        assert stream.until("silent-sync")[-1].data["data"] == {"k": "😀" * 1022}
        assert len(host.ids(user)) == users.index(user) + 1
    assert not any(
        "\n" in record.getMessage() for record in caplog.records if record.name != "werkzeug"
    )


def test_thousands_of_recipients_each_get_one(host, server):
    streams = [server.live_stream(user) for user in (1, 2999, 6000)]
    long_ids = [f"{'알' * 200}{n}" for n in range(50)]
    host.call("notify_many", [*long_ids, *range(1, 6001), 1, "1"], "all")
    host.call("notify_many", [1, 2999, 6000], "end")
    for stream in streams:
        assert stream.titles(2) == ["all", "end"]
    with host.engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM notifications")) == 6053


@pytest.mark.parametrize("body", ["", "x" * 9000], ids=["small", "large"])
def test_burst_is_read_in_bounded_parts_and_arrives_whole(host, server, monkeypatch, body):
    users = list(range(1, 13))
    streams = [server.live_stream(user) for user in users]
    feed, sizes = host.internals.feed(), []
    read = feed.items_after

    def measured(cursors):
        sizes.append(len((found := read(cursors)).rows))
        return found

    monkeypatch.setattr(feed, "items_after", measured)
    titles = [str(n) for n in range(120)]
    with host.app.app_context():
        for title in titles:
            host.notifier.notify_many(users, title, body)
        host.db.session.commit()
    for stream in streams:
        assert stream.titles(120) == titles
    assert max(sizes) == 400


def test_disconnect_ends_that_users_streams_after_their_last_sync(host, server):
    mine, theirs = server.live_stream(1), server.live_stream(2)
    with host.app.app_context():
        host.notifier.silent_sync(1, "bye")
        host.notifier.disconnect(1)
        host.db.session.commit()
    assert [event.data["type"] for event in mine.rest()] == ["bye"]
    host.send(2, "still here")
    assert theirs.titles(1) == ["still here"]


def disconnect_during_next_login_check(host, server, users):
    """The next request is let in, and the process hears of this before its view returns."""
    witnesses = [server.live_stream(users[0])]

    @host.notifier.user_loader
    def load_user():
        if witnesses:
            for user in users:
                host.notifier.disconnect(user)
            host.db.session.commit()
            witnesses.pop().rest()
        return request.headers["X-User"]


@pytest.mark.parametrize("others", [0, 5])
def test_disconnect_ends_a_stream_that_was_still_authenticating(host, server, tune, others):
    tune({"disconnects remembered": 3})
    disconnect_during_next_login_check(host, server, [1, *range(2, 2 + others)])
    assert [event.name for event in server.stream(1).rest()] == ["connect", "position"]
    assert host.internals.disconnects_remembered() <= 3

    signed_in_again = server.live_stream(1)
    host.send(1, "welcome back")
    assert signed_in_again.titles(1) == ["welcome back"]


def test_anothers_disconnect_leaves_an_authenticating_stream_open(host, server):
    disconnect_during_next_login_check(host, server, [2])
    stream = server.live_stream(1)
    host.send(1, "still here")
    assert stream.titles(1) == ["still here"]


def test_forget_deletes_and_disconnects(host, server):
    host.send(1, "a", key="k")
    host.send(2, "b")
    stream = server.live_stream(1)
    host.call("forget", 1)
    stream.rest()
    assert (host.titles(1), host.titles(2)) == ([], ["b"])
    wait_until(lambda: host.streams() == 0)


@pytest.mark.databases("psycopg2", "pymysql")
def test_commit_after_the_logins_snapshot_is_not_missed(make_host, serve):
    host = make_host(engine={"isolation_level": "REPEATABLE READ"})
    server, [cursor] = serve(host.app), host.send(1, "seen")
    witness = server.live_stream(1)

    @host.notifier.user_loader
    def slow_login():
        host.db.session.execute(sa.text("SELECT count(*) FROM orders"))
        with ThreadPoolExecutor() as other:
            other.submit(host.send, 1, "racing").result()
        assert witness.titles(1) == ["racing"]
        return 1

    stream = server.stream(1, cursor)
    assert stream.next().data == {"unread": 2} and stream.titles(1) == ["racing"]
