"""notifications.testing, in the set-ups that applications use for their own tests."""

import threading
from datetime import datetime, timezone

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import scoped_session, sessionmaker

from notifications import Actor, NotificationsError
from notifications.testing import SentSync, capture, read_stream, run_due

from .support.postgres import sql

AS_1 = {"X-User": "1"}
LATER = datetime(2999, 1, 1, tzinfo=timezone.utc)


@pytest.fixture
def host(make_host):
    return make_host(background=True, config={"TESTING": True})


def exercise(host):
    client = host.app.test_client()
    threads = set(threading.enumerate())

    def call(method, *args, **kwargs):
        assert client.post("/call", json=[method, args, kwargs]).status_code == 200

    call("notify", 1, "before")
    with capture(host.app) as captured:
        call("notify_many", [1, 2], "hello", key="k", data={"n": 1})
        call("notify", 1, "skipped for its key", key="k")
        call("silent_sync", 1, "cart")
        call("remove", 2, key="k")
        with host.app.app_context():
            host.notifier.notify(1, "rolled back")
            host.db.session.rollback()
    call("notify", 1, "after")

    sent = [(item.user_id, item.title, item.key, item.data) for item in captured.notifications]
    assert sent == [("1", "hello", "k", {"n": 1}), ("2", "hello", "k", {"n": 1})]
    assert captured.syncs == [SentSync("1", "cart", {})]
    connect, *events = read_stream(client, headers=AS_1)
    assert (connect.name, connect.data) == ("connect", {"unread": 3})
    assert [event.data["title"] for event in events] == ["before", "hello", "after"]
    assert read_stream(client, events[1].id, headers=AS_1)[1:] == events[2:]
    assert read_stream(client, None, headers=AS_1)[1].name == "position"
    assert [(item.user_id, item.key) for item in captured.removed] == [("2", "k")]
    exercise_groups_and_the_schedule(host)
    assert set(threading.enumerate()) <= threads


def exercise_groups_and_the_schedule(host):
    host.notifier.add_type("like", group=True, render=lambda item, locale: item.actor_names)
    with capture(host.app) as captured:
        host.call("notify", 3, type="like", actor=Actor(8, "Ann"), key="a")
        host.call("notify", 3, type="like", actor=Actor(9, "Bo"), key="b", deliver_at=LATER)
        run_due(host.app)
        assert len(captured.notifications) == 1
        run_due(host.app, LATER)
        host.call("retract", key="a")
    sent = [(item.title, item.count, item.key) for item in captured.notifications]
    assert sent == [("Ann", 1, "a"), ("Bo and Ann", 2, "b")]
    assert [(item.user_id, item.title, item.key) for item in captured.removed] == [
        ("3", "Ann", "a")
    ]


def test_with_real_commits(host):
    exercise(host)


@pytest.mark.databases("sqlite")
def test_on_in_memory_sqlite(make_host):
    exercise(make_host("sqlite://", background=True))


@pytest.mark.parametrize("style", ["savepoint", "rollback_only", "engines"])
@pytest.mark.not_on_lowest
def test_inside_a_transaction_that_the_test_rolls_back(host, style):
    with host.engine.connect() as connection:
        outer = connection.begin()
        if host.engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN")  # the driver sends none before a SAVEPOINT
        with host.app.app_context():
            if style == "engines":
                host.db.engines[None] = connection
                host.db.session.configure(join_transaction_mode="create_savepoint")
        if style != "engines":
            mode = "create_savepoint" if style == "savepoint" else style
            host.db.session = scoped_session(sessionmaker(connection, join_transaction_mode=mode))
        if style == "rollback_only":  # where a session's rollback would end the test's own
            host.call("notify", 1, "hello")
        else:
            exercise(host)
        plain = host.app.test_client().get(
            "/notifications/subscribe?last_event_id=start", headers=AS_1
        )
        assert '"title":"hello"' in plain.text
        outer.rollback()
    assert sql(host.url, "SELECT count(*) FROM notifications") == [(0,)]


def test_inside_a_transaction_that_the_test_rolls_back_with_no_savepoints(host):
    with host.engine.connect() as connection:
        outer = connection.begin()
        host.db.session.registry.createfunc = sessionmaker(connection)
        with capture(host.app) as captured:
            host.call("notify", 1, "hello")
        [_, event] = read_stream(host.app.test_client(), headers=AS_1)
        assert event.data["title"] == captured.notifications[0].title == "hello"
        outer.rollback()
    assert sql(host.url, "SELECT count(*) FROM notifications") == [(0,)]


@pytest.mark.databases("sqlite")
@pytest.mark.not_on_lowest
def test_in_memory_reads_and_streams_do_not_roll_back_the_hosts_work(make_host, stack):
    host = make_host("sqlite://")
    host.notifier.user_loader(lambda: 1)
    with host.app.app_context():
        host.db.session.execute(sa.insert(host.Order))
        with capture(host.app) as captured:
            assert host.notifier.unread_count(1) == 0
            reply = stack.enter_context(host.app.test_client().get("/notifications/subscribe"))
            host.notifier.notify(1, "live")
            host.db.session.commit()
        assert host.Order.query.count() == len(captured.notifications) == 1
    frames = iter(reply.response)
    assert b"event: connect" in next(frames) and b'"title":"live"' in next(frames)


@pytest.mark.databases("sqlite")
def test_stream_that_does_not_open_says_why(host):
    with pytest.raises(NotificationsError, match="401"):
        read_stream(host.app.test_client())
    sql(host.url, "DROP TABLE notifications")
    with pytest.raises(NotificationsError, match="could not read the database"):
        read_stream(host.app.test_client(), headers=AS_1)
