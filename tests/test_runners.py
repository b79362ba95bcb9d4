"""The outbox under real runners: threads that hang, leases that run out, and kills."""

import itertools
import json
import os
import random
import sys
import threading
import time
from collections import Counter
from datetime import timedelta

import pytest
import sqlalchemy as sa

from notifications import Recipient
from notifications.channels import EmailDigest
from notifications.testing import run_due

from .support.away import Flaky, Recorder, run_in, waiting, with_channels
from .support.commands import run
from .support.host import host_environment
from .support.internals import intercept, note_reads
from .support.mail import smtp_server
from .support.postgres import sql
from .support.programs import Program
from .support.system import PATIENCE, wait_until

pytestmark = pytest.mark.long

only = pytest.mark.databases
# TEST_KILLED_ITEMS=10000 makes it the full run, on each database.
KILLED_ITEMS = int(os.environ.get("TEST_KILLED_ITEMS", 1200))
KILLED_ON = ["sqlite", "psycopg2", "pymysql"] if "TEST_KILLED_ITEMS" in os.environ else ["psycopg2"]


@pytest.fixture(autouse=True)
def quick(tune):
    tune({"idle outbox": 0.02})


@pytest.fixture
def hang(stack):
    """A `before` that waits until it is set. It lists the users who have come."""

    class Hang(threading.Event):
        def __call__(self, recipient, items):
            self.users.append(recipient.user_id)
            self.wait(2 * PATIENCE)

    event = Hang()
    event.users = []
    stack.callback(event.set)
    return event


def start(host):
    assert host.app.test_client().get("/page").status_code == 200
    return host


def titles_by_user(channel):
    return {user: list(itertools.chain(*calls)) for user, calls in channel.take().items()}


@only("psycopg2")
def test_hung_channel_runs_ten_at_once_holds_no_connection_and_delays_nothing(host, hang, server):
    stuck, chat = Recorder("stuck", hang), Recorder()
    with_channels(host, stuck, chat)

    @host.notifier.recipient_loader
    def recipient(user_id):
        host.db.session.execute(sa.text("SELECT 1"))
        return Recipient()

    host.call("notify_many", range(30), "a")
    stream = server.live_stream(1)
    wait_until(lambda: len(chat.calls) == 30 and len(hang.users) == 10)
    wait_until(lambda: host.engine.pool.checkedout() == 0)
    assert host.most_checked_out <= 5
    host.call("notify_many", range(30), "b")
    assert stream.titles(1) == ["b"] and server.get("/page").status_code == 200
    wait_until(lambda: len(chat.calls) == 60)
    assert len(hang.users) == 10
    hang.set()
    wait_until(lambda: not waiting(host))
    assert titles_by_user(stuck) == {str(user): ["a", "b"] for user in range(30)}


def test_racing_runners_send_each_item_once_while_more_are_committed(make_host):
    chat, users = Recorder(), range(120)
    hosts = [start(with_channels(make_host(), chat)) for _ in range(3)]
    for title, host in zip("abc", hosts, strict=True):
        host.call("notify_many", users, title)
    wait_until(lambda: not waiting(hosts[0]))
    assert titles_by_user(chat) == {str(user): list("abc") for user in users}


@only("sqlite")
def test_quick_channel_that_then_hangs_keeps_its_results_and_loses_nothing(host, hang, tune):
    tune({"longest attempt": 1, "first retry": 0.01})
    arrivals = itertools.count()
    chat = Recorder(before=lambda *args: next(arrivals) < 25 or hang.is_set() or hang(*args))
    with_channels(host, chat).call("notify_many", range(100), "a")
    start(host)
    wait_until(lambda: waiting(host) == 75)
    # Those that had a lease and no thread are given up on too, for another runner to take.
    failures = "SELECT count(*) FROM sse_notifications_outbox WHERE failures > 0"
    wait_until(lambda: sql(host.url, failures)[0][0] > 10)
    assert len(hang.users) == 10
    hang.set()
    wait_until(lambda: not waiting(host))
    got = titles_by_user(chat)
    assert len(got) == 100 and {user for user in got if got[user] != ["a"]} <= set(hang.users)


@only("psycopg2")
def test_plain_host_that_ends_sessions_only_after_requests_loses_no_connection(make_host, hang):
    host = with_channels(make_host(plain=True), chat := Recorder(before=hang))
    host.call("notify_many", range(30), "a")
    host.app.teardown_appcontext_funcs.clear()
    host.app.teardown_request(lambda error: host.db.session.remove())
    host.notifier.recipient_loader(lambda id: host.db.session.get(host.Order, 1) or Recipient())
    start(host)
    wait_until(lambda: len(hang.users) == 10 and host.engine.pool.checkedout() == 0)
    hang.set()
    wait_until(lambda: len(chat.calls) == 30)


@only("pymysql")
def test_slow_attempt_keeps_its_lease_from_other_runners(make_host, hang, tune):
    tune({"lease": 1.5})
    slow, other = Recorder(before=hang), Recorder()
    host = start(with_channels(make_host(), slow))
    host.send(1, "a")
    wait_until(lambda: hang.users)
    start(with_channels(make_host(), other))
    renewals, ends = set(), "SELECT busy_until FROM sse_notifications_leases"
    wait_until(lambda: renewals.update(sql(host.url, ends)) or len(renewals) > 4)
    hang.set()
    wait_until(lambda: not waiting(host))
    assert (slow.take(), other.take()) == ({"1": [["a"]]}, {})


@only("sqlite")
def test_attempt_that_never_ends_is_given_up_on_and_repeated(host, hang, tune, caplog):
    tune({"longest attempt": 0.1, "first retry": 0.01})
    chat = Recorder(before=lambda *args: hang.users or hang(*args))
    start(with_channels(host, chat)).send(1, "a")
    wait_until(lambda: chat.calls)
    assert "No answer in 0.1 seconds" in caplog.text


@only("psycopg2")
@pytest.mark.parametrize("where", ["loader", "render"])
def test_loader_or_render_that_hangs_holds_up_only_its_own_users(host, hang, tune, where):
    tune({"quick loader": 0.05})
    stuck = {str(user) for user in range(3 if where == "loader" else 12)}
    with_channels(host, mail := Recorder("mail"), chat := Recorder())

    def render(item, locale):
        if where == "render" and item.data["user"] in stuck and item.id:
            hang(Recipient(user_id=item.data["user"]), [])
        return "a"

    @host.notifier.recipient_loader
    def recipient(user_id):
        host.db.session.execute(sa.text("SELECT 1"))  # whose connection it keeps
        if where == "loader" and user_id in stuck:
            hang(Recipient(user_id=user_id), [])
        return Recipient()

    host.notifier.add_type("like", channels=["mail", "chat"], render=render)
    for user in range(40):
        host.call("notify", user, type="like", data={"user": str(user)})
    start(host)
    wait_until(lambda: len(mail.calls) == len(chat.calls) == 40 - len(stuck))
    assert set(hang.users) <= stuck and host.most_checked_out <= 8
    hang.set()
    wait_until(lambda: len(mail.calls) == len(chat.calls) == 40)


@only("psycopg2")
def test_loaders_that_all_hang_leave_the_host_its_pool(host, hang, tune):
    tune({"quick loader": 0.3})  # time enough for each to take its connection

    @with_channels(host, Recorder("a"), Recorder("b")).notifier.recipient_loader
    def recipient(user_id):
        host.db.session.execute(sa.text("SELECT 1"))
        hang(Recipient(user_id=user_id), [])

    host.call("notify_many", range(40), "a")
    start(host)
    leases = "SELECT count(*) FROM sse_notifications_leases"
    wait_until(lambda: len(hang.users) >= 7 and sql(host.url, leases)[0][0] >= 27)
    assert len(hang.users) == 7  # of a pool of 5, with 10 more


@only("psycopg2")
def test_hung_loader_holds_up_nobody_on_a_small_or_busy_pool(make_host, hang, tune, stack):
    tune({"quick loader": 0.05})
    host = with_channels(make_host(engine={"pool_size": 2}), chat := Recorder())
    for _ in range(8):
        stack.enter_context(host.engine.connect())

    @host.notifier.recipient_loader
    def recipient(user_id):
        host.db.session.execute(sa.text("SELECT 1"))
        return hang(Recipient(), []) if user_id == "1" else Recipient()

    start(host).send(1, "a")
    wait_until(lambda: hang.users)
    host.send(2, "b")
    wait_until(lambda: chat.calls)


@only("sqlite")
@pytest.mark.parametrize("where", ["loader", "deliver"])
def test_retries_for_a_user_who_hangs_do_not_take_every_thread(host, hang, tune, where):
    waits = {"longest attempt": 0.05, "first retry": 0.0001, "wait for the same user": 0.01}
    tune({"quick loader": 0.02, **waits})

    def hang_for_1(recipient, items=()):
        if recipient.user_id == "1":
            hang(recipient, items)
        return recipient

    with_channels(host, chat := Recorder(before=hang_for_1 if where == "deliver" else None))
    if where == "loader":
        host.notifier.recipient_loader(lambda user_id: hang_for_1(Recipient(user_id=user_id)))
    start(host).send(1, "a")
    wait_until(lambda: sql(host.url, "SELECT 1 FROM sse_notifications_outbox WHERE failures > 11"))
    host.send(2, "b")
    wait_until(lambda: chat.calls)
    assert len(hang.users) == (2 if where == "deliver" else 1)


def test_leases_that_are_over_are_deleted_with_nothing_for_the_host_to_run(make_host):
    def leases():
        return sql(host.url, "SELECT user_id FROM sse_notifications_leases ORDER BY user_id")

    chat = Recorder(before=lambda recipient, _: 1 / (recipient.user_id != "2"), min_interval=3600)
    host = with_channels(make_host(), chat)
    host.call("notify_many", [1, 2], "a")
    run_due(host.app)
    host.call("mark_all_read", 2)
    for seconds, left in [(3000, "12"), (3700, "2"), (2 * 86_400, "")]:
        run_in(host, seconds)
        assert leases() == [(user,) for user in left]
    host.send(3, "a")
    run_due(host.app)
    sql(host.url, "UPDATE sse_notifications_leases SET rests_until = '2020-01-01 00:00:00.000000'")
    start(host)
    wait_until(lambda: not leases())


def test_runner_that_lost_its_lease_records_nothing(make_host):
    def overtaken(recipient, items):
        run_in(second, 30)
        assert not other.calls
        run_in(second, 61)
        raise OSError("late")

    other = Recorder(min_interval=3600)
    host = with_channels(make_host(background=False), Recorder(before=overtaken))
    second = with_channels(make_host(background=False), other)
    host.send(1, "a")
    run_due(host.app)
    host.send(1, "b")
    run_in(second, 3000)
    assert other.take() == {"1": [["a"]]}  # the failure has not cut the rest short


def test_what_is_read_between_the_claim_and_the_attempt_is_left_out(make_host, monkeypatch):
    host = with_channels(make_host(background=False), chat := Recorder())
    read, _ = host.send(1, "a", "b")
    host.send(2, "c")

    def read_after(proceed, change):
        proceed()
        host.call("mark_read", 1, [read])
        host.call("mark_all_read", 2)

    intercept(monkeypatch, "a chore's commit", read_after)
    assert "chat: 1 sent, 0 to be tried again." in run(host.app, "work", "--once").output
    assert chat.take() == {"1": [["b"]]} and not waiting(host)


@only("sqlite")
def test_result_is_kept_through_an_outage(host, tune, caplog):
    def outage(recipient, items):
        sql(host.url, "ALTER TABLE sse_notifications_leases RENAME TO away")

    tune({"runner retry": 0.01})
    start(with_channels(host, chat := Recorder(before=outage))).send(1, "a")
    wait_until(lambda: "Can't run the outbox" in caplog.text)
    sql(host.url, "ALTER TABLE away RENAME TO sse_notifications_leases")
    wait_until(lambda: not waiting(host))
    assert chat.take() == {"1": [["a"]]}


@only("sqlite")
def test_idle_runner_asks_once_for_all_channels(host, monkeypatch, tune):
    tune({"idle outbox": 5})
    with_channels(host, Recorder("a", delay=600), Recorder("b")).call("mute", 1, "s")
    turns, reads = [], []

    def watch(proceed):
        reads.clear()
        turns.append((proceed(), sum("_outbox" in read for read in reads)))
        return 0.001

    intercept(monkeypatch, "the outbox's turn", watch)
    note_reads(monkeypatch, reads)
    start(host)
    wait_until(lambda: len(turns) > 3)
    assert set(turns[1:4]) == {(5, 1)}


@only("sqlite")
def test_no_runner_under_testing_or_with_background_off(make_host):
    threads = set(threading.enumerate())
    for settings in ({"config": {"TESTING": True}}, {"background": False}):
        start(with_channels(make_host(**settings), Recorder()))
    assert set(threading.enumerate()) <= threads


@only("sqlite")
def test_gunicorn_worker_from_another_project_starts_the_runner(host, monkeypatch):
    monkeypatch.setenv("SERVER_SOFTWARE", "gunicorn/23.0")
    with_channels(host, chat := Recorder()).send(1, "a")
    host.app.test_client().get("/page", multiprocess=True)  # as uvicorn's gives it
    wait_until(lambda: chat.calls)


@only("sqlite")
def test_doctor_metrics_and_the_test_command(make_host):
    host = make_host(background=False, metrics_token="t" * 32)
    with_channels(host, chat := Recorder("ops"))
    host.notifier.add_type("typo", channels=["emial"])
    assert run(host.app, "test", "ops", "7").output == "Sent to user 7 by ops.\n"
    assert chat.take() == {"7": [["A test notification"]]} and host.titles(7) == []
    assert "There are: ops." in run(host.app, "test", "emial", "7").output
    report = run(host.app, "doctor").output
    assert "A type lists 'emial'" in report and "ops: 0 waiting, and nothing is overdue" in report

    host.call("notify_many", [1, 2], "t")
    long_ago = "'2020-01-01 00:00:00.000000'"
    sql(
        host.url,
        f"UPDATE sse_notifications_outbox SET waits_from = {long_ago}, queued_at = {long_ago}",
    )
    assert "overdue. No runner is at work." in run(host.app, "doctor").output
    chat.before = lambda recipient, items: {"1": None}[recipient.user_id]
    assert "ops: 1 sent, 1 to be tried again." in run(host.app, "work", "--once").output
    assert "it has failed for 1. KeyError: '2'" in run(host.app, "doctor").output
    refused = run(host.app, "test", "ops", "7")
    assert refused.exit_code == 1 and "Not sent. KeyError: '7'" in refused.output

    token = {"Authorization": f"Bearer {'t' * 32}"}
    page = host.app.test_client().get("/notifications/metrics", headers=token).text
    values = {
        line.split("{")[0].removeprefix("sse_notifications_channel_"): float(line.split()[-1])
        for line in page.splitlines()
        if 'channel="ops"' in line
    }
    assert [values[f"{name}_total"] for name in ("sent", "failed", "given_up")] == [1, 1, 0]
    assert values["lag_seconds_sum"] > 86_400


@only(*KILLED_ON)
def test_four_runners_killed_at_random_miss_nothing_and_send_nothing_undone(host, stack, tmp_path):
    log, chance, users = tmp_path / "log", random.Random(1), range(KILLED_ITEMS // 2)
    with_channels(host, Flaky())
    for title in ("first", "read", "second"):
        host.call("notify_many", users, title, key=title)
    with host.app.app_context():
        host.notifier.notify_many(users, "rolled back")
        host.db.session.rollback()
        for user in users:
            host.notifier.mark_read(user, key="read")
        host.db.session.commit()

    constants = {"lease": 3, "first retry": 0.1, "idle outbox": 0.1}
    env = host_environment(host.url, background=False, constants=constants)
    env |= {"TEST_CHANNEL": "flaky", "TEST_LOG": str(log)}
    env["FLASK_APP"] = "tests.support.away:from_environment()"
    command = [sys.executable, "-m", "flask", "notifications", "work"]
    runners = [stack.enter_context(Program(command, env)) for _ in range(4)]
    total, kills = waiting(host), max(3, KILLED_ITEMS // 500)
    killed = set()
    for left in range(kills, 0, -1):
        wait_until(lambda: waiting(host) < total * left / (kills + 1), timeout=90)  # noqa: B023
        time.sleep(chance.random() / 100)
        victim = runners.pop(chance.randrange(4))
        victim.kill()
        killed.add(victim.process.pid)
        runners.append(stack.enter_context(Program(command, env)))
    wait_until(lambda: not waiting(host), timeout=90)

    lines = [json.loads(line) for line in log.read_text().splitlines()]
    sent = Counter(user for _, what, user, _ in lines if what == "sent")
    failed = Counter(user for _, what, user, _ in lines if what == "failed")
    assert sent.keys() == set(map(str, users))
    assert {tuple(titles) for *_, titles in lines} == {("first", "second")}
    # Of a user's sends, all but the last were in an attempt that failed, or that a kill cut off.
    last_pid, cut_off = {}, Counter()
    for pid, what, user, _ in lines:
        if what == "sent" and user in last_pid:
            cut_off[last_pid[user]] += 1
        last_pid[user] = pid
        if what == "failed":
            del last_pid[user]
    assert cut_off.keys() <= killed and max(cut_off.values(), default=0) <= 50
    repeats = sent.total() - len(sent)
    print(f"{kills} kills, {failed.total()} failures, {cut_off.total()} cut off, {repeats} repeats")
    assert 0 < repeats <= failed.total() + cut_off.total()


def test_urgent_item_goes_before_a_backlog(host):
    gate = threading.Semaphore(60)  # enough for the channel to count as quick, and stock up
    chat = Recorder(before=lambda *args: gate.acquire(timeout=PATIENCE))
    with_channels(host, chat).call("notify_many", range(400), "backlog")
    host.notifier.add_type("alarm", channels=["chat"], urgent=True)
    start(host)
    wait_until(lambda: len(chat.calls) == 60)
    host.call("notify", "late", "fire", type="alarm")
    queue = host.internals.queued_for
    wait_until(lambda: "late" in queue("chat"))
    assert queue("chat")[0] == "late" and len(chat.calls) == 60
    gate.release(1000)
    wait_until(lambda: not waiting(host))
    assert len(chat.calls) == 401


def test_concurrency_holds_for_all_runners_together(make_host, stack, monkeypatch):
    turns = []
    intercept(monkeypatch, "the outbox's turn", lambda proceed: turns.append(1) or proceed())
    box = stack.enter_context(smtp_server())
    config = {"MAIL_DEFAULT_SENDER": "a@site.example", **box.config}
    at_once = {"delay": timedelta(), "min_interval": timedelta()}
    hosts = [make_host(base_url="https://site.example", config=config) for _ in range(3)]
    for host in hosts:
        start(with_channels(host, EmailDigest(concurrency=3, **at_once)))
    for user in range(60):
        box.answers["DATA", f"{user}@example.com"] = "hang"
    hosts[0].call("notify_many", range(60), "t")
    wait_until(lambda: len(box.envelopes) == 3)
    turns.clear()
    wait_until(lambda: len(turns) > 30)
    assert len(box.envelopes) == 3
    box.answers.clear()
    wait_until(lambda: len(box.accepted) == 60)
    # The runner that had the channel gives it up, so that any other can go on.
    for host in hosts:
        host.internals.stop()
    other = with_channels(
        make_host(base_url="https://site.example", config=config),
        EmailDigest(concurrency=3, **at_once),
    )
    start(other).call("notify", "later", "t")
    wait_until(lambda: len(box.accepted) == 61)
