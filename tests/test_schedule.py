"""What has a `deliver_at` waits unseen, and arrives once, whoever runs the schedule."""

import random
import re
import threading
import time
from datetime import datetime, timedelta, timezone

import pytest
import sqlalchemy as sa

from notifications import Actor, ConfigurationError
from notifications.testing import run_due

from .support.away import Recorder
from .support.commands import flask, run
from .support.internals import intercept, note_reads
from .support.postgres import sql
from .support.system import wait_until

pytestmark = pytest.mark.long_on_postgres

only = pytest.mark.databases
TOMORROW = datetime.now(timezone(timedelta(hours=-7))).replace(microsecond=0) + timedelta(days=1)
WAITING = "SELECT count(*) FROM sse_notifications_schedule"


@pytest.fixture
def host(make_host):
    return make_host(background=False)


def schedule(host, users, title, **options):
    host.call("notify_many", users, title, **{"deliver_at": TOMORROW, **options})


def make_due(host):
    sql(host.url, "UPDATE sse_notifications_schedule SET deliver_at = '2020-01-01 00:00:00.000000'")


def test_it_waits_unseen_and_arrives_with_a_new_id_and_its_time(host, server):
    me = Actor(1, "Me")
    schedule(host, [1], "second", deliver_at=TOMORROW + timedelta(hours=1), subject="s")
    schedule(host, [1], "first", actor=me, body="b", url="/u", data={"n": 1}, key="k")
    [cursor] = host.send(1, "now")
    host.call("mark_all_read", 1)
    host.call("mark_read", 1, subject="s")
    stream = server.live_stream(1)
    run_due(host.app, TOMORROW - timedelta(seconds=1))
    assert host.titles(1) == ["now"]
    run_due(host.app, TOMORROW + timedelta(hours=1))
    assert stream.titles(2) == server.stream(1, cursor).titles(2) == ["first", "second"]
    second, first, _ = host.items(1)
    assert (first.created_at, first.read_at, second.read_at) == (TOMORROW, None, None)
    assert (first.body, first.url, first.data, first.key) == ("b", "/u", {"n": 1}, "k")
    assert first.actor_names == "Me" and sql(host.url, WAITING) == [(0,)]


@only("sqlite")
def test_past_time_means_now(host):
    schedule(host, [1], "late", deliver_at=TOMORROW - timedelta(days=9))
    [item] = host.items(1)
    assert item.created_at > TOMORROW - timedelta(days=2)


def test_it_holds_its_key_and_removals_cancel_it(host):
    schedule(host, range(1, 7), "reminder", key="k", subject="event:1/start")
    schedule(host, [1], "repeat", key="k")
    host.call("notify", 1, "repeat", key="k")
    host.call("notify", 2, "instead", key="k", replace=True)
    schedule(host, [2, 3], "moved", key="k", replace=True)
    assert host.titles(1) == host.titles(2) == []
    host.call("remove", 4, key="k")
    host.call("remove", 5, subject="event:1")
    host.call("forget", 6)
    host.call("notify", 7, "delivered", key="k")
    schedule(host, [7], "repeat", key="k")
    schedule(host, [8], "by key", key="gone")
    schedule(host, [8], "by subject", subject="event:2/start")
    host.call("retract", key="gone")
    host.call("retract", subject="event:2")
    run_due(host.app, TOMORROW)
    expected = [["reminder"], ["moved"], ["moved"], [], [], [], ["delivered"], []]
    assert [host.titles(user) for user in range(1, 9)] == expected


def test_preferences_mutes_and_groups_are_judged_when_it_is_due(host, tune):
    tune({"recipients in a runner's commit": 3, "steps in a runner's commit": 1})
    host.notifier.add_type("due", group=True)
    host.call("mute", 1, "s")
    for _ in range(2):
        schedule(host, [1, 2, 3, 4], "t", type="due", subject="s")
    host.call("unmute", 1, "s")
    host.call("mute", 2, "s")
    host.call("set_preference", 3, "due", "inbox", False)
    run_due(host.app, TOMORROW)
    assert [[item.count for item in host.items(user)] for user in (1, 2, 3, 4)] == [
        [2],
        [],
        [],
        [2],
    ]


def test_separate_reminders_share_their_statements_and_each_is_judged_by_itself(host):
    host.notifier.add_channel(chat := Recorder(delay=0))
    host.notifier.add_type("due", channels=["chat"])
    host.notifier.add_type("bill", required=True)
    host.call("notify", 6, "kept", type="due", key="6")
    host.call("set_preference", 6, "due", "inbox", False)
    with host.app.app_context():
        notifier, later = host.notifier, {"deliver_at": TOMORROW, "replace": True}
        for n in range(200):
            about = {"subject": f"a/{n}/x", "key": str(n), "actor": Actor("a", "Ann")}
            notifier.notify(n, f"for {n}", type="due", **about, **later)
        notifier.notify(1, "required", type="bill", subject="a", deliver_at=TOMORROW)
        for user, subject in [(1, "a"), (2, "a/2/x"), (3, "a"), (40, "a/4"), (41, "a/41/x/y")]:
            notifier.mute(user, subject)
        notifier.watch(3, "a/3")
        notifier.set_preference(5, "due", "inbox", False)
        notifier.set_preference(6, "due", "inbox", True)
        host.db.session.commit()
    statements = []
    sa.event.listen(host.engine, "before_cursor_execute", lambda *args: statements.append(args[2]))
    make_due(host)
    assert "201 scheduled" in run(host.app, "work", "--once").output
    assert sum(len(re.findall(r"INSERT INTO \S*\bnotifications ", s)) for s in statements) <= 4
    assert [host.titles(user) for user in (1, 2, 5)] == [["required"], [], []]
    got = [0, 3, 4, *range(6, 200)]
    assert chat.take() == {str(n): [[f"for {n}"]] for n in got}
    for n in (3, 6, 40, 41):
        [item] = host.items(n)
        assert (item.title, item.key, item.subject) == (f"for {n}", str(n), f"a/{n}/x")
        assert (item.actor_count, item.actor_names, item.created_at.year < 2021) == (1, "Ann", True)


def test_users_reminders_of_several_types_keep_their_order(host, tune):
    tune({"steps in a runner's commit": 4})
    host.notifier.add_type("like", group=True)
    rng, expected = random.Random(26), {user: [] for user in range(3)}
    with host.app.app_context():
        for n in range(40):
            user, type = rng.randrange(3), rng.choice(["a", "b", "like"])
            host.notifier.notify(user, str(n), type=type, subject=f"s{n}", deliver_at=TOMORROW)
            expected[user].append(str(n))
        host.db.session.commit()
    run_due(host.app, TOMORROW)
    assert {user: host.titles(user) for user in expected} == expected


@only("sqlite")
def test_it_is_refused_where_nothing_would_run_it(make_host):
    host = make_host()
    for when in (TOMORROW, TOMORROW - timedelta(days=9)):
        with pytest.raises(ConfigurationError, match="NOTIFICATIONS_BACKGROUND"):
            schedule(host, [1], "t", deliver_at=when)
    threads = set(threading.enumerate())
    assert host.app.test_client().get("/page").status_code == 200
    assert set(threading.enumerate()) <= threads


@only("sqlite")
def test_id_that_was_given_to_a_later_call_meanwhile_is_left(host, monkeypatch):
    schedule(host, [1], "t")
    make_due(host)

    def reuse(proceed, change):
        monkeypatch.undo()
        later = "batch = 'other', deliver_at = '2090-01-01 00:00:00.000000'"
        sql(host.url, f"UPDATE sse_notifications_schedule SET {later}")
        proceed()

    intercept(monkeypatch, "a chore's commit", reuse)
    run(host.app, "work", "--once")
    assert host.titles(1) == [] and sql(host.url, WAITING) == [(1,)]


def test_runner_that_read_before_another_moved_or_cancelled_moves_nothing_more(host, monkeypatch):
    schedule(host, [1, 2], "t", key="k")
    schedule(host, [1], "no key")
    make_due(host)

    def overtake(proceed, change):
        monkeypatch.undo()
        host.call("remove", 2, key="k")
        run_due(host.app)
        proceed()

    intercept(monkeypatch, "a chore's commit", overtake)
    assert "0 scheduled notifications" in run(host.app, "work", "--once").output
    assert (host.titles(1), host.titles(2)) == (["t", "no key"], [])


def test_idle_runner_asks_once_in_each_wait_and_holds_no_connection(make_host, monkeypatch):
    host, waits, reads = make_host(background=True, engine={"pool_size": 5}), [], []
    schedule(host, [1], "t")

    def watch(proceed):
        reads.clear()
        seconds = proceed()
        waits.append((seconds, len(reads), host.engine.pool.checkedout()))
        return 0.001

    intercept(monkeypatch, "the schedule's turn", watch)
    note_reads(monkeypatch, reads)
    host.app.test_client().get("/nothing")
    wait_until(lambda: len(waits) > 3)
    assert set(waits[1:4]) == {(5, 1, 0)}


@only("sqlite")
def test_runner_outlives_an_outage_and_says_so_once(make_host, tune, caplog):
    tune({"idle runner": 0.01, "runner retry": 0.01})
    host = make_host(background=True, metrics_token="t" * 32)
    client = host.app.test_client()

    def metric(name):
        page = client.get("/notifications/metrics", headers={"Authorization": f"Bearer {'t' * 32}"})
        return sum(
            float(line.split()[-1]) for line in page.text.splitlines() if f"_{name}{{" in line
        )

    schedule(host, [1, 2], "t")
    client.get("/page")
    sql(host.url, "ALTER TABLE sse_notifications_schedule RENAME TO away")
    wait_until(lambda: metric("background_failures_total") >= 3)
    sql(host.url, "ALTER TABLE away RENAME TO sse_notifications_schedule")
    make_due(host)
    wait_until(lambda: metric("scheduled_total") == 2)
    assert host.titles(1) == ["t"] and caplog.text.count("Can't run the schedule") == 1


@only("sqlite")
def test_no_runner_under_testing_or_for_a_command(make_host):
    threads = set(threading.enumerate())
    make_host(background=True, config={"TESTING": True}).app.test_client().get("/page")
    run(make_host(background=True).app, "doctor")
    assert "notifications-schedule" not in [
        each.name for each in set(threading.enumerate()) - threads
    ]


@only("psycopg2")
def test_gunicorns_workers_run_it_with_no_request(host, stack, gunicorn, monkeypatch):
    schedule(host, [1], "t", deliver_at=datetime.now(timezone.utc) + timedelta(seconds=1))
    monkeypatch.setattr("tests.support.servers.Gunicorn._answers", lambda server: host.titles(1))
    gunicorn("--preload", background=True)
    assert host.titles(1) == ["t"]


@pytest.mark.long
def test_runners_killed_at_random_deliver_each_once_and_in_order(host, stack):
    users, titles, chance = range(20), [str(n) for n in range(60)], random.Random(1)
    with host.app.app_context():
        for title in titles:
            host.notifier.notify_many(users, title, deliver_at=TOMORROW)
        host.db.session.commit()
    make_due(host)

    def start():
        constants = {"recipients in a runner's commit": 7}
        return stack.enter_context(flask(host.url, "work", background=False, constants=constants))

    runners = [start(), start()]
    for left in (1100, 700, 300):
        wait_until(lambda: sql(host.url, WAITING)[0][0] < left, timeout=60)  # noqa: B023
        time.sleep(chance.random() / 100)
        runners.pop(0).kill()
        runners.append(start())
    wait_until(lambda: sql(host.url, WAITING) == [(0,)], timeout=60)
    assert all(host.titles(user) == titles for user in users)


@only("sqlite")
def test_commands(host):
    host.notifier.add_type("reply", render=lambda item, locale: f"{item.actor_names} replied")

    def send(*args):
        return run(host.app, "send", "1", *args).output

    options = ["--type", "reply", "--subject", "topic:7", "--actor", "9", "Ann", "--avatar", "/a"]
    assert send(*options) == "Sent to user 1.\n"
    [item] = host.items(1, subject="topic:7")
    assert (item.title, item.actors[0]["avatar"]) == ("Ann replied", "/a")
    host.call("mute", 1, "topic:7")
    assert "has muted the subject" in send(*options)
    assert "is the actor" in send("t", "--actor", "1", "Me")
    assert "--avatar needs --actor" in send("t", "--avatar", "/a")
    assert "must be a time such as" in send("t", "--deliver-at", "tomorrow")
    assert "time zone" in send("t", "--deliver-at", "2099-01-01 09:00")
    assert "Scheduled" in send("later", "--key", "k", "--deliver-at", " 2099-01-01t09:00z")
    assert "already has the key" in send("t", "--key", "k", "--deliver-at", "2099-01-01T09:00Z")

    assert "nothing is overdue" in run(host.app, "doctor").output
    make_due(host)
    assert "overdue.\n" in (report := run(host.app, "doctor").output) and "warn  schedule" in report
    assert run(host.app, "work", "--once").output == "1 scheduled notification came due.\n"
    assert host.titles(1) == ["Ann replied", "later"]
