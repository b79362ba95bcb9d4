"""What goes out on a channel, and when. `run_due` sets the clock, so nothing here waits."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

import pytest

from notifications import Actor, ConfigurationError, Recipient, Tenant
from notifications.channels import Channel, EmailDigest, Undeliverable
from notifications.testing import capture, run_due

from .support.away import Recorder, run_in, waiting
from .support.commands import run
from .support.postgres import sql
from .support.system import ROOT

pytestmark = pytest.mark.long_on_postgres

only = pytest.mark.databases
DAY = 86_400


@pytest.fixture
def host(make_host):
    return make_host(background=False)


def add(host, channel):
    notifier = host.notifier
    notifier.add_channel(channel)
    notifier.add_type("info", channels=["chat"])
    notifier.add_type("warning", channels=["chat"], required=True)
    notifier.add_type("opt in", channels={"chat": False})
    notifier.add_type("like", channels=["chat"], group=True, render=lambda i, _: f"{i.count} likes")
    return channel


@pytest.fixture
def chat(host):
    return add(host, Recorder(delay=600))


def age(host, seconds):
    """What is waiting has been for this much longer."""
    then = datetime.now(timezone.utc) - timedelta(seconds=seconds)
    table = host.db.metadata.tables["sse_notifications_outbox"]
    with host.engine.begin() as connection:
        connection.execute(table.update().values(queued_at=then, waits_from=then))


def test_all_that_is_unread_goes_once_when_the_oldest_has_waited(host, chat):
    host.send(1, "a")
    age(host, 500)
    host.call("notify_many", [1, 2], "b")
    host.send(1, "no channel", type="other")
    run_in(host, 50)
    assert chat.take() == {}
    run_in(host, 101)
    assert chat.take() == {"1": [["a", "b"]]}
    host.send(1, "c")
    run_in(host, 601)
    assert chat.take() == {"1": [["c"]], "2": [["b"]]}
    run_in(host, 9 * DAY)
    assert chat.take() == {} and waiting(host) == 0


def test_past_100_items_the_newest_go_and_the_rest_never_do(host, chat):
    host.send(1, *map(str, range(130)))
    run_in(host, DAY)
    assert chat.take() == {"1": [[str(n) for n in range(30, 130)]]} and waiting(host) == 0


def test_what_was_undone_in_time_is_never_sent_then_or_later(host, chat):
    users = range(1, 12)
    host.call("notify_many", users, "t", key="k", subject="topic:7/post:1", actor=Actor(99, "A"))
    with host.app.app_context():
        host.notifier.notify(12, "rolled back")
        host.db.session.rollback()
    host.call("mark_all_read", 1)
    host.call("mark_all_read", 2)
    host.call("mark_unread", 2, host.ids(2))
    host.call("remove", 3, key="k")
    host.call("mute", 4, "topic:7")
    host.call("unmute", 4, "topic:7")
    switches = [("info", "chat"), (None, "chat"), ("info", "inbox"), (None, "inbox")]
    for user, switch in enumerate(switches, 5):
        host.call("set_preference", user, *switch, False)
        host.call("set_preference", user, *switch, True)
    host.call("forget", 9)
    host.call("mute", 10, "topic:70")
    host.call("set_preference", 11, "like", "chat", False)
    run_in(host, 601)
    assert chat.take() == {"10": [["t"]], "11": [["t"]]}
    host.call("notify_many", users, "next")
    run_in(host, DAY)
    assert chat.take() == {str(user): [["next"]] for user in users}


def test_choice_made_by_a_process_with_no_channel_is_heeded_too(host, chat, make_host):
    host.call("notify_many", range(1, 5), "t", subject="topic:7/post:1")
    host.call("notify_many", range(1, 5), "required", subject="topic:7", type="warning")
    other = make_host()
    other.notifier.add_type("info", channels=["chat"])
    other.call("mute", 1, "topic:7")
    other.call("set_preference", 2, None, "inbox", False)
    other.call("set_preference", 3, None, "chat", False)
    run_in(host, 601)
    assert chat.take() == {"1": [["required"]], "2": [["required"]], "4": [["t", "required"]]}


@only("pymysql")
def test_commit_sees_past_the_hosts_old_snapshot(host, chat, make_host):
    other = make_host(background=False)
    add(other, Recorder())
    with host.app.app_context():
        assert host.notifier.unread_count(1) == 0  # which takes the snapshot
        other.call("notify_many", [1, 2, 3], "a", type="like", key="k")
        other.call("set_preference", 2, "opt in", "chat", True)
        other.call("mark_all_read", 3)
        other.call("notify", 4, "has no channel", type="other", key="taken")
        host.notifier.notify(1, type="like")
        host.notifier.notify(2, "opted in", type="opt in")
        host.notifier.mark_unread(3, other.ids(3))
        host.notifier.notify(4, "skipped for its key", key="taken")
        host.db.session.commit()
    run_in(host, 601)
    assert chat.take() == {"1": [["2 likes"]], "2": [["1 likes", "opted in"]]}


def test_defaults_switches_and_required_types(host, chat):
    host.call("set_preference", 2, "opt in", "chat", True)
    host.call("set_preference", 3, "warning", "chat", False)
    for type in ("opt in", "warning"):
        host.call("notify_many", [1, 2, 3], type, type=type, subject="s")
    host.call("mute", 1, "s")
    host.call("set_preference", 1, "opt in", "chat", True)  # too late
    host.call("set_preference", 3, "warning", "chat", True)
    run_in(host, 601)
    assert chat.take() == {"1": [["warning"]], "2": [["opt in", "warning"]]}


@only("sqlite")
def test_what_came_before_its_type_had_the_channel_or_was_skipped_for_its_key_is_not_sent(host):
    host.send(1, "before", key="k")
    chat = add(host, Recorder())
    host.call("notify_many", [1, 2], "repeat", key="k")
    host.call("notify", 2, "instead", key="k", replace=True)
    run_due(host.app)
    assert chat.take() == {"2": [["instead"]]}


def test_group_waits_from_its_first_unsent_call_and_goes_again_if_it_grows(host, chat):
    def like(key, users=(1,)):
        host.call("notify_many", users, type="like", key=key)

    like("a", [1, 2])
    age(host, 590)
    like("b", [1, 2])
    host.call("remove", 2, key="a")
    run_in(host, 11)
    assert chat.take() == {"1": [["2 likes"]]}
    like("c")
    run_in(host, 601)
    assert chat.take() == {"1": [["3 likes"]], "2": [["1 likes"]]}
    like("taken back")
    host.call("remove", 1, key="taken back")
    run_in(host, DAY)
    assert chat.take() == {}


def test_item_that_keeps_being_replaced_waits_from_its_first_unsent_version(host, chat):
    def replace(title, users=(1, 2, 3, 4)):
        host.call("notify_many", users, title, key="k", replace=True)

    replace("10%", [1, 2, 3])
    age(host, 590)
    host.call("mark_all_read", 2)
    host.call("remove", 3, key="k")
    replace("20%")
    replace("30%")
    run_in(host, 11)
    assert chat.take() == {"1": [["30%"]]}
    replace("40%", [1])
    run_in(host, 500)
    assert chat.take() == {}
    run_in(host, 601)
    assert chat.take() == {"1": [["40%"]], **{user: [["30%"]] for user in "234"}}


def test_replacement_that_comes_while_its_item_is_being_sent_waits_anew(host):
    def replace(*args):
        with ThreadPoolExecutor() as pool:
            pool.submit(host.call, "notify", 1, "newer", key="k", replace=True).result()

    chat = add(host, Recorder(delay=600))
    host.send(1, "first", key="k")
    age(host, 601)
    chat.before = lambda *args: chat.calls or replace()
    run_due(host.app)
    run_in(host, 500)
    assert chat.calls == [("1", ["first"])]
    run_in(host, 601)
    assert chat.take() == {"1": [["first"], ["newer"]]}


def test_scheduled_one_waits_from_when_it_arrives(host, chat):
    host.call("notify", 1, "t", deliver_at=datetime.now(timezone.utc) + timedelta(days=1))
    run_in(host, DAY + 500)
    assert chat.take() == {} and host.titles(1) == ["t"]
    run_in(host, DAY + 601)
    assert chat.take() == {"1": [["t"]]}


def test_min_interval_gathers_what_comes_meanwhile(host):
    chat = add(host, Recorder(min_interval=3600))
    host.send(1, "a")
    run_due(host.app)
    host.send(1, "b", "c")
    host.send(2, "d")
    run_in(host, 3500)
    assert chat.take() == {"1": [["a"]], "2": [["d"]]}
    run_in(host, 3601)
    assert chat.take() == {"1": [["b", "c"]]}


def failing(error, users=("1",)):
    def before(recipient, items):
        if recipient.user_id in users:
            before.count += 1
            raise error

    before.count = 0
    return before


def test_failure_is_retried_within_30_seconds_with_what_is_still_unread(host, caplog):
    chat = add(host, Recorder(before=failing(OSError("down\nsecond line"))))
    read, _ = host.send(1, "a", "b")
    host.send(2, "c")
    run_due(host.app)
    run_in(host, 5)
    assert chat.take() == {"2": [["c"]]} and chat.before.count == 1
    assert "'chat' failed, and will try again, for user '1': OSError: down\n" in caplog.text
    chat.before = None
    host.call("mark_read", 1, [read])
    run_in(host, 29)
    assert chat.take() == {"1": [["b"]]}


def test_retries_back_off_and_end_after_a_day(host):
    chat = add(host, Recorder(before=failing(SystemExit())))
    host.send(1, "a")
    for seconds in range(0, 600, 30):
        run_in(host, seconds)
    assert 4 <= chat.before.count <= 6
    run_in(host, DAY - 100)
    assert waiting(host) == 1
    run_in(host, DAY + 6000)
    assert waiting(host) == 0


@only("sqlite")
def test_undeliverable_is_not_retried_and_keeps_nothing_else_back(host):
    chat = add(host, Recorder(before=failing(Undeliverable("gone")), min_interval=3600))
    host.send(1, "a")
    run_due(host.app)
    chat.before = None
    host.send(1, "b")
    run_in(host, 60)
    assert chat.take() == {"1": [["b"]]}


@only("sqlite")
def test_recipient_loader_and_the_readers_language(host, caplog):
    @dataclass(frozen=True)
    class WithRoom(Recipient):
        room: str = ""

    chat = add(host, Recorder())
    host.notifier.add_type("greeting", channels=["chat"], render=lambda item, locale: locale)
    answers = {"1": WithRoom(locale="de", room="r"), "2": Recipient(), "3": None, "4": "a@b.c"}
    host.notifier.recipient_loader(lambda user_id: answers[user_id])
    host.call("notify_many", range(1, 6), type="greeting")
    with capture(host.app) as captured:
        run_due(host.app)
    assert chat.take() == {"1": [["de"]], "2": [["en"]]}
    first, _ = captured.deliveries
    assert (first.channel, first.user_id, first.recipient.room) == ("chat", "1", "r")
    assert [item.title for item in first.items] == ["de"] and first.message is None
    assert waiting(host) == 2 and "Return a Recipient, or None" in caplog.text


@only("sqlite")
def test_run_due_works_in_memory_and_names_a_missing_setting(make_host):
    host = make_host("sqlite://", config={"TESTING": True})
    chat = add(host, Recorder())
    host.send(1, "a")
    run_due(host.app)
    assert chat.take() == {"1": [["a"]]}
    host.notifier.add_channel(EmailDigest())
    host.notifier.add_type("mail", channels=["email"])
    host.send(1, "b", type="mail")
    with pytest.raises(ConfigurationError, match="NOTIFICATIONS_BASE_URL"):
        run_in(host, DAY)


@only("sqlite")
def test_bad_channels_are_refused_when_added(host):
    class Nameless(Channel):
        def deliver(self, recipient, items): ...

    class Async(Recorder):
        async def deliver(self, recipient, items): ...

    host.notifier.add_channel(Recorder("email"))
    host.notifier.add_channel(Recorder("email"))  # as a factory does
    for channel, message in [
        (EmailDigest, r"Write EmailDigest\(\)"),
        (print, "instance of Channel"),
        (Nameless(), "Nameless has no name"),
        (Async(), "can't be async"),
        (Recorder("inbox"), "is taken"),
        (Recorder("a b"), "letters, digits"),
        (Recorder(delay=-1), "delay must be a timedelta"),
        (EmailDigest(min_interval=60), "min_interval must be a timedelta"),
        (EmailDigest(), "already a channel named 'email'"),
    ]:
        with pytest.raises(ConfigurationError, match=message):
            host.notifier.add_channel(channel)
    with pytest.raises(ConfigurationError, match=r"function of \(user_id\)"):
        host.notifier.recipient_loader(lambda: None)


@only("sqlite")
def test_channels_label_is_in_the_preferences(host, chat):
    chat.label = "Team chat"
    host.notifier.add_channel(chat)
    page = host.app.test_client().get("/notifications/me/preferences", headers={"X-User": "1"})
    assert [channel["label"] for channel in page.json["channels"]] == ["In app", "Team chat"]


@only("psycopg2")
def test_it_is_refused_in_a_tenants_tables(host, chat):
    host.notifier.tenant_loader(lambda: Tenant("acme", schema="public"))
    with host.app.app_context():
        host.notifier.notify(1, "t", type="with no channel")
        with pytest.raises(ConfigurationError, match="can have channels"):
            host.notifier.notify(1, "t")


@only("sqlite")
def test_without_a_channel_nothing_touches_the_outbox_or_imports_it(host, statements):
    host.notifier.add_type("info")
    with statements(host) as seen:
        host.call("mark_unread", 1, host.send(1, "t", subject="s"))
        host.call("mute", 1, "s")
        host.call("set_preference", 1, "info", "inbox", False)
    assert seen and not [statement for statement in seen if "_outbox " in statement]
    code = """if True:
        import sys, notifications
        unused = "smtplib pywebpush notifications.channels notifications.features.outbox.chore"
        assert not sys.modules.keys() & unused.split()
        from notifications.channels import WebPush
        WebPush()
        assert "requests" not in sys.modules  # before gevent has patched ssl
    """
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_prune_clears_what_a_dropped_channel_has_left(host, chat, make_host):
    host.call("notify_many", [1, 2], "t")
    host.call("mark_all_read", 1)
    run(make_host().app, "prune")
    assert sql(host.url, "SELECT user_id FROM sse_notifications_outbox") == [("2",)]
