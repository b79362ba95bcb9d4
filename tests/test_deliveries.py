"""The log has the true outcome of each item on each channel, and no address and no text."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, time, timedelta, timezone

import pytest

from notifications import InvalidNotification, Recipient
from notifications.channels import EmailDigest, NotBefore, Undeliverable, WebPush
from notifications.testing import run_due

from .support.away import Recorder, run_in
from .support.commands import run
from .support.internals import intercept
from .support.mail import smtp_server
from .support.postgres import sql
from .support.push import SETTINGS

pytestmark = pytest.mark.long_on_postgres

DAY = 86_400
MAIL = {"MAIL_DEFAULT_SENDER": "Site <hello@site.example>"}


@pytest.fixture
def host(make_host):
    host = make_host(background=False, **SETTINGS)
    host.notifier.add_type("info", channels=["chat"])
    host.notifier.add_type("like", channels=["chat"], group=True)
    return host


@pytest.fixture
def chat(host):
    host.notifier.add_channel(channel := Recorder(delay=600))
    return channel


def outcomes(host, user=1):
    return [each.outcome for each in host.call("deliveries", user)][::-1]


def detail(host, user=1):
    return host.call("deliveries", user)[0].detail


def stored(host):
    tables = ("deliveries", "outbox", "leases")
    return str([sql(host.url, f"SELECT * FROM sse_notifications_{name}") for name in tables])


def elsewhere(function, *args, **kwargs):
    with ThreadPoolExecutor() as pool:
        return pool.submit(function, *args, **kwargs).result()


def test_each_outcome_against_a_real_mail_server(make_host, stack, tune):
    tune({"smtp timeout": 1})
    box = stack.enter_context(smtp_server())
    host = make_host(background=False, base_url="https://site.example", config=MAIL | box.config)
    host.notifier.add_channel(EmailDigest())
    host.notifier.add_type("info", channels=["email"])
    people = {"deleted": None, "no address": Recipient(), "odd": Recipient(email="a b@c.example")}
    host.notifier.recipient_loader(lambda id: people.get(id, Recipient(email=f"{id}@home.example")))
    box.answers["RCPT", "unknown@home.example"] = "550 5.1.1 <Unknown@home.example>: no such user"
    box.answers["DATA", "spam@home.example"] = '554 5.6.0 "Secret plans" to spam looks like junk'
    box.answers["RCPT", "full@home.example"] = "452 4.2.2 full@home.example is over quota"
    box.answers["RCPT", "grey@home.example"] = "451 4.7.1 Greylisted"
    box.answers["DATA", "slow@home.example"] = "hang"
    wanted = {
        **dict.fromkeys(["ann", "grey", "slow"], "sent"),
        **dict.fromkeys(["read", "archived"], "read_first"),
        **dict.fromkeys(["opted out", "opts out"], "turned_off"),
        **dict.fromkeys(["deleted", "no address"], "unreachable"),
        **dict.fromkeys(["unknown", "spam", "odd"], "refused"),
        **{"removed": "removed", "mutes": "muted", "full": "gave_up"},
    }
    host.call("set_preference", "opted out", None, "email", False)
    host.call("notify_many", wanted, "Secret plans", subject="topic:7")
    host.call("mark_all_read", "read")
    host.call("archive", "archived", host.ids("archived"))
    host.call("remove", "removed", host.ids("removed"))
    host.call("mute", "mutes", "topic:7")
    host.call("set_preference", "opts out", "info", "email", False)
    known_at_once = {"read_first", "turned_off", "removed", "muted"}
    for user, outcome in wanted.items():
        assert outcomes(host, user) == [outcome if outcome in known_at_once else "waiting"], user

    run_in(host, 901)
    assert box.recipients == ["ann@home.example"]
    for user, answer in [("grey", "451 4.7.1 Greylisted"), ("slow", "timed out")]:
        assert outcomes(host, user) == ["waiting"] and answer in detail(host, user)
        assert "for a retry" in detail(host, user)
    del box.answers["RCPT", "grey@home.example"]
    box.answers["DATA", "slow@home.example"] = "451 Too late for the first"
    run_in(host, 1000)
    del box.answers["DATA", "slow@home.example"]
    run_in(host, 1000 + DAY - 200)
    run_in(host, 2 * DAY)
    assert {user: outcomes(host, user) for user in wanted} == {u: [o] for u, o in wanted.items()}
    assert set(box.recipients) == {f"{u}@home.example" for u, o in wanted.items() if o == "sent"}
    assert "550 5.1.1 <…>: no such user" in detail(host, "unknown")
    assert "554 5.6.0" in detail(host, "spam") and "452 4.2.2" in detail(host, "full")
    assert "no email address" in detail(host, "no address") and "None" in detail(host, "deleted")
    assert "home.example" not in stored(host) and "Secret" not in stored(host)
    assert sql(host.url, "SELECT count(*) FROM sse_notifications_outbox") == [(0,)]


def test_it_is_newest_first_with_one_record_for_each_item_and_channel(host, chat):
    host.notifier.add_channel(WebPush())
    host.notifier.add_type("all", channels={"chat": True, "push": True, "sms": False})
    [old] = host.send(1, "old")
    host.send(1, "on no channel", type="other")
    host.send(2, "another's")
    sql(host.url, "UPDATE sse_notifications_outbox SET queued_at = '2020-01-01 00:00:00'")
    sql(host.url, "UPDATE sse_notifications_outbox SET waits_from = queued_at")
    run_due(host.app)
    [new] = host.send(1, "new", type="all")
    for _ in range(2):  # from the outbox, and then from the log
        *newer, oldest = found = host.call("deliveries", 1)
        assert {(each.item_id, each.channel, each.outcome) for each in newer} == {
            (new, "chat", "waiting"),
            (new, "push", "unreachable"),
            (new, "sms", "turned_off"),
        }
        assert (oldest.item_id, oldest.outcome, oldest.detail) == (old, "sent", None)
        assert abs(oldest.at - datetime.now(timezone.utc)) < timedelta(minutes=5)
        assert json.loads(json.dumps(found)) == found and len(found) == 4
        assert host.call("deliveries", 1, limit=2) == found[:2]
        run_due(host.app)
    for bad in (0, 1001, "many", None):
        with pytest.raises(InvalidNotification, match="limit"):
            host.call("deliveries", 1, limit=bad)


def test_waiting_says_for_what_and_until_when(host, chat):
    def until(**span):
        return f"until {datetime.now(timezone.utc) + timedelta(**span):%Y-%m-%d}"

    chat.min_interval = timedelta(days=3)
    host.send(1, "t")
    assert "for the channel's delay" in detail(host)
    run_in(host, 601)
    host.send(1, "t")
    waiting = host.call("deliveries", 1)[1].detail
    assert "interval" in waiting and until(days=3, seconds=601) in waiting
    host.call("set_timing", 2, "chat", "week", at=time(9, 30), timezone="Asia/Kathmandu")
    host.send(2, "t")
    for _ in range(2):  # before a runner has seen it, and after
        assert "03:45 UTC, for the user's weekly time" in detail(host, 2)
        run_due(host.app)
    host.call("set_quiet_hours", 2, time(3), time(4))
    assert "04:00 UTC, for the end of the user's quiet hours" in detail(host, 2)

    def hold(recipient, items):
        raise NotBefore(datetime(2040, 1, 1, tzinfo=timezone.utc) - timedelta(days=9999))

    chat.delay = timedelta()
    host.send(3, "t")
    assert "waits for a runner" in detail(host, 3)
    chat.before = hold
    run_due(host.app)
    assert "the time that the channel has asked for" in detail(host, 3)


@pytest.mark.parametrize("meanwhile", ["read", "muted", "removed", "read and filed"])
def test_what_was_sent_is_sent_whatever_its_user_did_meanwhile(host, chat, meanwhile):
    def change(recipient, items):
        if meanwhile == "muted":
            host.call("mute", 1, "s")
        else:
            host.call("remove" if meanwhile == "removed" else "mark_read", 1, subject="s")
        if meanwhile == "read and filed":
            run(host.app, "prune")

    chat.before = lambda *args: elsewhere(change, *args)
    host.send(1, "t", subject="s")
    run_in(host, 601)
    assert chat.take() == {"1": [["t"]]} and outcomes(host) == ["sent"]


@pytest.mark.parametrize("count", [1, 2])
def test_what_is_read_between_the_claim_and_the_attempt_is_not_called_sent(
    host, chat, monkeypatch, count
):
    ids = host.send(1, "a", "b")

    def attempt(proceed, *args):
        host.call("mark_read", 1, ids[-count:])
        return proceed()

    intercept(monkeypatch, "an attempt", attempt)
    run_in(host, 601)
    found = {each.item_id: each.outcome for each in host.call("deliveries", 1)}
    assert found == {ids[0]: "sent" if count == 1 else "read_first", ids[1]: "read_first"}


def test_read_and_marked_unread_again_stays_read_first(host, chat):
    ids = host.send(1, "t")
    host.call("mark_read", 1, ids)
    host.call("mark_unread", 1, ids)
    assert outcomes(host) == ["read_first"]
    run_in(host, 601)
    assert outcomes(host) == ["read_first"] and chat.take() == {}


@pytest.mark.parametrize("ending", ["sent", "read_first", "removed"])
def test_group_is_one_item_under_its_present_id(host, chat, ending):
    [other] = host.send(1, "older")
    for n in range(60):  # more than the limit
        [id] = host.send(1, "t", type="like", key=f"k{n}", subject="s")
    host.call("remove", 1, key="k59")

    def found():
        return sorted((each.item_id, each.outcome) for each in host.call("deliveries", 1))

    assert found() == [(other, "waiting"), (id, "waiting")]
    if ending != "sent":
        host.call("mark_read" if ending == "read_first" else "remove", 1, subject="s")
    run_in(host, 601)
    assert found() == [(other, "sent"), (id, ending)]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("kind", [Undeliverable, RuntimeError])
def test_answer_is_kept_without_what_it_quotes(host, chat, kind):
    @dataclass(frozen=True)
    class Phone(Recipient):
        number: str = ""

    def refuse(recipient, items):
        [item] = items
        raise kind(f"No {recipient.number} for {item.title!r}, {json.dumps(item.body)} {item.url}.")

    host.notifier.recipient_loader(lambda user_id: Phone(number="+4915112345678"))
    chat.before = refuse
    host.send(1, "Ann's " + "long " * 90, body="Grüße", url="/secret")
    run_in(host, 601)
    assert detail(host).endswith('No … for "…", "…" ….')


def test_it_is_kept_for_thirty_days_and_forget_erases_what_export_gives(host, chat):
    host.call("notify_many", [1, 2], "t")
    run_in(host, 601)
    assert [each["outcome"] for each in host.call("export", 1)["deliveries"]] == ["sent"]
    host.call("forget", 1)
    run_in(host, 29 * DAY)
    assert (outcomes(host, 1), outcomes(host, 2)) == ([], ["sent"])
    sql(host.url, "UPDATE sse_notifications_deliveries SET settled_at = '2020-01-01 00:00:00'")
    assert outcomes(host, 2) == []
    assert run(host.app, "work", "--once").exit_code == 0
    assert sql(host.url, "SELECT count(*) FROM sse_notifications_deliveries") == [(0,)]


def test_broadcast_that_most_have_turned_off_is_filed_by_a_runner(host, chat):
    host.notifier.add_type("opt in", channels={"chat": False})
    host.call("notify_many", range(1200), "t", type="opt in")
    assert "chat: 0 sent" in run(host.app, "work", "--once").output
    counts = "SELECT outcome, count(*) FROM sse_notifications_{} GROUP BY outcome"
    assert sql(host.url, counts.format("deliveries")) == [("turned_off", 1200)]
    assert sql(host.url, counts.format("outbox")) == []


@pytest.mark.parametrize("error", [ValueError, Undeliverable])
def test_what_a_loader_raises_leaves_no_address(host, chat, error):
    @host.notifier.recipient_loader
    def load(user_id):
        raise error("invalid address ann.smith@corp.example" + " of Ann" * (error is ValueError))

    host.send(1, "t")
    run_in(host, 700)
    assert ("ValueError" if error is ValueError else "invalid address") in detail(host)
    assert "smith" not in stored(host) and "Ann" not in stored(host)


@pytest.mark.parametrize("then", ["unsubscribes", "mutes", "deletes", "snoozes"])
def test_read_first_stays_whatever_the_user_does_next(host, chat, then):
    [id] = host.send(1, "t", subject="s")
    host.call("mark_read", 1, [id])
    calls = {
        "unsubscribes": ("set_preference", 1, None, "chat", False),
        "mutes": ("mute", 1, "s"),
        "deletes": ("remove", 1, [id]),
        "snoozes": ("snooze", 1, [id], datetime.now(timezone.utc) - timedelta(seconds=1)),
    }
    host.call(*calls[then])
    assert [r.outcome for r in host.call("deliveries", 1) if r.item_id == id] == ["read_first"]


@pytest.mark.databases("sqlite")
def test_mail_that_is_cut_for_size_says_so(make_host):
    host = make_host(background=False, base_url="https://site.example")
    host.notifier.recipient_loader(lambda id: Recipient(email="a@example.com"))
    host.notifier.add_type("info", channels=["email"])
    host.notifier.add_channel(EmailDigest(send=lambda message: None))
    for _ in range(100):
        host.call("notify", 1, "t" * 255, body="b" * 1000, url="/" + "u" * 1500)
    run_in(host, 1000)
    assert outcomes(host)[0] == "sent" and "The mail had room for" in detail(host)
