"""Daily and weekly mail, quiet hours and NotBefore. `run_due` sets the clock, so nothing waits."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
import pytz

from notifications import ConfigurationError, InvalidNotification, Recipient
from notifications.channels import EmailDigest, NotBefore, WebPush
from notifications.testing import capture, run_due

from .support.away import Recorder, run_in, waiting
from .support.internals import intercept, moment
from .support.postgres import sql

pytestmark = pytest.mark.long_on_postgres

only = pytest.mark.databases
BERLIN, CHATHAM = "Europe/Berlin", "Pacific/Chatham"
DAY = 86_400


def utc(text):
    """In 2040, whose 2 January is a Monday."""
    return datetime.fromisoformat(f"2040-{text}").replace(tzinfo=timezone.utc)


@pytest.fixture
def host(make_host):
    host = make_host(background=False, base_url="https://example.com")
    host.zone = None
    host.notifier.recipient_loader(lambda id: Recipient(email="a@example.com", timezone=host.zone))
    host.notifier.add_type("info", label="Messages", channels=["chat"])
    host.notifier.add_type("alarm", channels=["chat"], urgent=True)
    return host


@pytest.fixture
def chat(host):
    host.notifier.add_channel(channel := Recorder(delay=900, min_interval=DAY))
    return channel


def send(host, at, title="t", user=1, **options):
    """As if it were committed at that time."""
    [id] = host.send(user, title, **options)
    outbox = host.db.metadata.tables["sse_notifications_outbox"]
    with host.engine.begin() as connection:
        update = outbox.update().where(outbox.c.item_id == id)
        connection.execute(update.values(queued_at=utc(at), waits_from=utc(at)))
    return id


def due(host, chat, at):
    run_due(host.app, utc(at))
    return chat.take().get("1", [])


def post(host, route, user=1, **body):
    client = host.app.test_client()
    return client.post(f"/notifications/me/{route}", json=body, headers={"X-User": str(user)})


def shown(host, user=1):
    return host.app.test_client().get("/notifications/me/timing", headers={"X-User": str(user)})


def test_daily_mail_takes_the_place_of_the_delay_and_the_interval(host, chat):
    host.call("set_timing", 1, "chat", "day", timezone=BERLIN)
    send(host, "01-02 06:59", "just in time")
    assert due(host, chat, "01-02 06:59:30") == []
    assert due(host, chat, "01-02 07:00:30") == [["just in time"]]
    for at in ("01-02 07:01", "01-02 20:00"):
        send(host, at, at)
        assert due(host, chat, "01-02 21:00") == []
    assert due(host, chat, "01-03 06:59") == []
    assert due(host, chat, "01-03 07:00:01") == [["01-02 07:01", "01-02 20:00"]]
    assert due(host, chat, "01-04 07:01") == [] and waiting(host) == 0


def test_weekly_mail_has_what_is_still_unread(host, chat):
    host.call("set_timing", 1, "chat", "week", weekday=6, at=time(17, 30))
    read = send(host, "01-02 09:00", "read")
    send(host, "01-03 09:00", "unread")
    assert due(host, chat, "01-03 18:00") == due(host, chat, "01-08 17:29") == []
    host.call("mark_read", 1, [read])
    assert due(host, chat, "01-08 17:30:01") == [["unread"]]


def test_time_is_used_once_also_by_a_test_that_runs_ahead_of_the_clock(host, chat):
    host.call("set_timing", 1, "chat", "day")
    for title, at, sent in [("a", "01-02 09:00", [["a"]]), ("b", "01-02 10:00", [])]:
        host.send(1, title)
        assert due(host, chat, at) == sent
    assert due(host, chat, "01-03 08:01") == [["b"]]


@pytest.mark.parametrize(
    ("zone", "at", "times"),
    [
        (BERLIN, time(2, 30), ["03-24 01:30", "03-25 01:30", "03-26 00:30"]),  # skipped
        (BERLIN, time(2, 30), ["10-27 00:30", "10-28 00:30", "10-29 01:30"]),  # repeated
        (BERLIN, time(8), ["03-24 07:00", "03-25 06:00", "03-26 06:00"]),
        (BERLIN, time(8), ["10-27 06:00", "10-28 07:00", "10-29 07:00"]),
        ("Asia/Kathmandu", time(8), ["03-24 02:15", "03-25 02:15", "03-26 02:15"]),
        (CHATHAM, time(3), ["03-30 13:15", "03-31 13:15", "04-01 14:15"]),  # repeated
    ],
)
def test_each_days_mail_comes_once_whatever_the_clocks_do(host, chat, zone, at, times):
    host.call("set_timing", 1, "chat", "day", at=at, timezone=zone)
    sent = []
    for day in times:
        for minutes in (-75, -1, 0, 30, 60, 75):
            now = f"{utc(day) + timedelta(minutes=minutes, seconds=2):%m-%d %H:%M:%S}"
            send(host, now)
            sent += [now[:-3]] * len(due(host, chat, now))
    assert sent == times


@pytest.mark.parametrize("library", [ZoneInfo, pytz.timezone])
def test_local_time_is_the_first_moment_at_which_the_clocks_have_reached_it(library):
    rng = random.Random(25)
    days = {BERLIN: [(3, 28), (10, 31)], CHATHAM: [(4, 4), (9, 26)]}
    days |= {"America/Havana": [(3, 14), (11, 7)], "Australia/Lord_Howe": [(4, 4), (10, 3)]}
    for name, (month, number) in ((key, each) for key in days for each in days[key]):
        day, zone = date(2021, month, number), ZoneInfo(name)
        for clock in (time(rng.randrange(5), rng.choice([0, 15, 30, 45])) for _ in range(30)):
            wanted = datetime.combine(day, clock, zone).astimezone(timezone.utc)
            assert moment(day, clock, library(name)) == wanted, (name, day, clock)


@pytest.mark.parametrize(
    ("saved", "theirs", "at"),
    [
        ("america/new york ", BERLIN, "01-02 13:00"),
        (ZoneInfo("Asia/Calcutta"), None, "01-02 02:30"),
        (None, BERLIN, "01-02 07:00"),
        (None, timezone(timedelta(hours=2)), "01-02 06:00"),
        (None, "No/Where", "01-02 08:00"),
        (None, None, "01-02 08:00"),
    ],
)
@only("sqlite")
def test_zone_is_the_saved_one_or_the_recipients_or_utc(host, chat, saved, theirs, at):
    host.zone = theirs
    host.call("set_timing", 1, "chat", "day", timezone=saved)
    send(host, "01-02 00:00")
    assert due(host, chat, f"{utc(at) - timedelta(seconds=5):%m-%d %H:%M:%S}") == []
    assert due(host, chat, f"{at}:01") == [["t"]]


@pytest.mark.parametrize(
    ("change", "at"),
    [
        ({"every": "week", "timezone": "Asia/Tokyo", "weekday": 2}, "01-03 23:00"),
        ({"every": "week", "weekday": 0, "at": time(11)}, "01-02 11:00"),
        ({"every": "day"}, "01-03 08:00"),
        ({"every": "week", "weekday": 6}, "01-08 08:00"),
        ({"every": None}, "01-02 09:15"),
    ],
)
def test_change_applies_to_what_waits(host, chat, change, at):
    host.call("set_timing", 1, "chat", "week", weekday=4)
    send(host, "01-02 09:00")
    assert due(host, chat, "01-02 09:01") == []
    host.call("set_timing", 1, "chat", **change)
    assert due(host, chat, f"{utc(at) - timedelta(seconds=5):%m-%d %H:%M:%S}") == []
    assert due(host, chat, f"{at}:01") == [["t"]] and due(host, chat, "02-01 00:00") == []


def test_change_to_daily_waits_for_the_next_time_however_old_the_items_are(host, chat):
    host.call("set_timing", 1, "chat", "week")
    host.send(1, "old")
    sql(host.url, "UPDATE sse_notifications_outbox SET queued_at = '2020-01-01 00:00:00'")
    soon = datetime.now(timezone.utc) + timedelta(hours=1)
    host.call("set_timing", 1, "chat", "day", at=soon.time())
    run_due(host.app)
    assert chat.take() == {}
    run_in(host, 3601)
    assert chat.take() == {"1": [["old"]]}


def test_saving_the_same_again_does_not_skip_a_time_that_has_come(host, chat):
    host.call("set_timing", 1, "chat", "day")
    host.send(1, "t")
    sql(host.url, "UPDATE sse_notifications_outbox SET queued_at = '2020-01-01 00:00:00'")
    sql(host.url, "UPDATE sse_notifications_timings SET counts_from = '2020-01-01 00:00:00'")
    host.call("set_timing", 1, "chat", "day")
    run_due(host.app)
    assert chat.take() == {"1": [["t"]]}


def test_recipients_own_zone_may_change_while_mail_waits(host, chat):
    host.call("set_timing", 1, "chat", "day")
    send(host, "01-02 00:00")
    assert due(host, chat, "01-02 00:01") == []
    host.zone = "America/New_York"
    assert due(host, chat, "01-02 08:01") == [] and due(host, chat, "01-02 13:01") == [["t"]]


def test_change_that_comes_during_an_attempt_is_not_lost(host, chat):
    changes = [lambda: host.call("set_timing", 1, "chat", None)]

    def load(user_id):
        with ThreadPoolExecutor() as pool:
            return (pool.submit(changes.pop()).result() if changes else None) or Recipient()

    host.call("set_timing", 1, "chat", "week")
    host.notifier.recipient_loader(load)
    send(host, "01-03 09:00")
    assert due(host, chat, "01-03 10:00") == [["t"]]


def test_mail_of_a_runner_that_was_down_for_days_comes_once_when_it_returns(host, chat):
    host.call("set_timing", 1, "chat", "day")
    send(host, "01-02 09:00", "a")
    assert due(host, chat, "01-02 09:01") == []
    send(host, "01-04 09:00", "b")
    assert due(host, chat, "01-06 15:00") == [["a", "b"]]
    send(host, "01-06 15:01", "c")
    assert due(host, chat, "01-06 16:00") == [] and due(host, chat, "01-07 08:01") == [["c"]]


@pytest.mark.parametrize(
    ("hours", "unread_at", "at"),
    [
        ((22, 7), "01-02 20:44", "01-02 20:59"),
        ((22, 7), "01-02 20:46", "01-03 06:00"),
        ((22, 7), "01-03 02:00", "01-03 06:00"),
        ((12, 14), "01-02 11:00", "01-02 13:00"),
        ((22, 7), "03-24 23:00", "03-25 05:00"),
        ((22, 2), "10-27 22:00", "10-28 00:00"),
        ((22, 2), "10-28 00:50", "10-28 01:05"),  # 02:05 for the second time, after their end
    ],
)
def test_quiet_hours_hold_a_channel_and_not_the_inbox(host, chat, hours, unread_at, at):
    host.call("set_quiet_hours", 1, *map(time, hours), timezone=BERLIN)
    send(host, unread_at)
    assert host.call("unread_count", 1) == 1
    assert due(host, chat, f"{utc(at) - timedelta(seconds=5):%m-%d %H:%M:%S}") == []
    assert due(host, chat, f"{at}:01") == [["t"]]


def test_daily_time_in_quiet_hours_comes_at_their_end_each_day(host, chat):
    host.call("set_timing", 1, "chat", "day", at=time(23))
    host.call("set_quiet_hours", 1, time(22), time(7))
    for day in (2, 3):
        send(host, f"01-0{day} 12:00")
        assert due(host, chat, f"01-0{day} 23:01") == due(host, chat, f"01-0{day + 1} 06:59") == []
        assert due(host, chat, f"01-0{day + 1} 07:01") == [["t"]]


def test_ending_quiet_hours_lets_go_of_what_they_held(host, chat):
    host.call("set_quiet_hours", 1, time(22), time(7))
    send(host, "01-02 23:00")
    assert due(host, chat, "01-02 23:30") == []
    host.call("set_quiet_hours", 1, None, None)
    assert due(host, chat, "01-02 23:31") == [["t"]]


def test_urgent_item_heeds_neither_and_leaves_the_others_their_time(host, chat):
    host.call("set_timing", 1, "chat", "day")
    host.call("set_quiet_hours", 1, time(22), time(7))
    send(host, "01-02 22:30", "plain")
    send(host, "01-02 23:00", "fire", type="alarm")
    assert due(host, chat, "01-02 23:00:01") == [["fire"]]
    send(host, "01-03 08:00", "flood", type="alarm")
    assert due(host, chat, "01-03 08:00:01") == [["flood"], ["plain"]]


def test_timing_is_one_users_and_one_channels(host, chat):
    host.notifier.add_channel(sms := Recorder("sms"))
    host.notifier.add_type("both", channels=["chat", "sms"])
    host.call("set_timing", 1, "chat", "week")
    for user in (1, 2):
        send(host, "01-03 09:00", user=user, type="both")
    run_due(host.app, utc("01-03 10:00"))
    assert (sorted(chat.take()), sorted(sms.take())) == (["2"], ["1", "2"])


def raising(*errors):
    errors = list(errors)

    def before(recipient, items):
        before.calls += 1
        if errors:
            raise errors.pop(0)

    before.calls = 0
    return before


def test_channel_may_hold_a_delivery_for_thirty_hours(host, chat, caplog):
    chat.before = raising(NotBefore(utc("01-03 16:00").astimezone(ZoneInfo(BERLIN))))
    send(host, "01-02 09:00", "a")
    assert due(host, chat, "01-02 10:00") == []
    send(host, "01-02 11:00", "b")
    host.call("set_quiet_hours", 1, time(1), time(2))
    assert due(host, chat, "01-02 12:00") == due(host, chat, "01-03 15:59") == []
    assert chat.before.calls == 1 and not caplog.text
    assert due(host, chat, "01-03 16:00:01") == [["a", "b"]]


@only("sqlite")
def test_hold_until_the_past_or_for_ever_is_bounded_and_a_naive_one_is_a_failure(host, chat):
    forever = datetime.max.replace(tzinfo=timezone(-timedelta(hours=5)))
    chat.before = raising(NotBefore(utc("01-01 00:00")), NotBefore(forever))
    send(host, "01-02 09:00")
    assert due(host, chat, "01-02 10:00") == [] and chat.before.calls == 1
    assert due(host, chat, "01-02 10:01") == [] and chat.before.calls == 2
    run_due(host.app, utc("01-04 00:00").replace(year=2041))
    assert chat.take() == {"1": [["t"]]}
    with pytest.raises(InvalidNotification, match="aware"):
        NotBefore(datetime(2040, 1, 1))


@pytest.mark.parametrize("by", ["channel", "quiet hours"])
def test_waiting_uses_none_of_the_day_of_retries(host, chat, by):
    hold = [NotBefore(utc("01-03 09:00"))] if by == "channel" else []
    chat.before = raising(OSError(), *hold, OSError(), OSError(), OSError())
    if not hold:
        host.call("set_quiet_hours", 1, time(10, 1), time(9))
    send(host, "01-02 09:00")
    for at in ("01-02 10:00", "01-02 10:02", "01-03 09:01", "01-03 10:00:30"):
        assert due(host, chat, at) == [] and waiting(host) == 1
    host.call("set_quiet_hours", 1, None, None)
    assert due(host, chat, "01-04 09:30") == [] and waiting(host) == 0
    assert [each.outcome for each in host.call("deliveries", 1)] == ["gave_up"]


def test_weekly_mail_that_fails_has_its_whole_day_of_retries(host, chat):
    chat.before = raising(OSError(), OSError())
    host.call("set_timing", 1, "chat", "week")
    send(host, "01-02 09:00")
    assert due(host, chat, "01-09 08:01") == due(host, chat, "01-09 20:00") == []
    assert due(host, chat, "01-09 21:00") == [["t"]]


def test_what_waits_for_next_week_is_not_looked_at_again_nor_is_the_loader_asked(host, chat):
    asked = []
    host.notifier.recipient_loader(lambda user_id: asked.append(user_id) or Recipient())
    host.call("set_timing", 1, "chat", "week")
    for day in range(3, 9):
        send(host, f"01-0{day} 09:00")
        assert due(host, chat, f"01-0{day} 10:00") == []
    times = sql(host.url, "SELECT DISTINCT waits_from FROM sse_notifications_outbox")
    assert asked == ["1"] and len(times) == 1


def test_rollback_discards_and_forget_erases_the_settings_that_export_gives(host, chat):
    with host.app.app_context():
        host.notifier.set_timing(1, "chat", "week")
        host.db.session.rollback()
        host.notifier.set_quiet_hours(1, time(22), time(7, 30), timezone=BERLIN)
        host.db.session.commit()
    [hours] = host.call("export", 1)["timing"]
    assert (hours["channel"], hours["ends"], hours["timezone"]) == (None, "07:30:00", BERLIN)
    host.call("forget", 1)
    assert host.call("export", 1)["timing"] == []


@only("sqlite")
@pytest.mark.parametrize(
    "bad",
    [
        {"channel": "inbox"},
        {"channel": "emial"},
        {"every": "daily"},
        {"every": timedelta(days=1)},
        {"at": "08:00"},
        {"at": None},
        {"at": time(8, tzinfo=timezone.utc)},
        {"weekday": 7},
        {"weekday": True},
        {"timezone": "../../etc/passwd"},
        {"timezone": "Europe"},
        {"timezone": ""},
        {"timezone": timezone(timedelta(hours=1))},
        {"timezone": 1},
    ],
)
def test_bad_timing_is_refused(host, chat, bad):
    with pytest.raises(InvalidNotification, match=next(iter(bad))):
        host.call("set_timing", 1, **{"channel": "chat", "every": "day", **bad})


@only("sqlite")
@pytest.mark.parametrize("hours", [(time(1), None), (None, time(1)), (time(1), time(1)), (22, 7)])
def test_bad_quiet_hours_are_refused(host, hours):
    with pytest.raises(InvalidNotification, match=r"start|end"):
        host.call("set_quiet_hours", 1, *hours)


@only("sqlite")
@pytest.mark.parametrize("bad", [0, 101, "3", True, 1.5])
def test_bad_concurrency_is_refused(host, bad):
    for channel in (EmailDigest(concurrency=bad), WebPush(concurrency=bad)):
        with pytest.raises(ConfigurationError, match="concurrency must be"):
            host.notifier.add_channel(channel)


@pytest.fixture
def mails(host):
    host.notifier.add_channel(EmailDigest(lambda message: None))
    for name in ("Replies", "Likes", "Invitations"):
        host.notifier.add_type(name.lower(), label=f"<{name}>", channels=["email"])

    def mails():
        with capture(host.app) as captured:
            run_in(host, 8 * DAY)
        return [each.message for each in captured.deliveries]

    return mails


def test_routes_set_and_show_only_the_users_own(host, mails):
    host.zone = "Asia/Tokyo"
    assert post(host, "timing", channel="email", every="week", at="17:30", weekday=4).json
    assert post(host, "quiet-hours", start="17:00", end="18:15", timezone="Asia/Seoul").json
    mine, theirs = shown(host).json, shown(host, user=2).json
    [channel], now = mine["channels"], datetime.now(timezone.utc)
    soonest = datetime.fromisoformat(channel.pop("next"))
    assert f"{soonest:%a %H:%M}" == "Fri 09:15" and now < soonest < now + timedelta(days=8)
    setting = {"every": "week", "at": "17:30", "weekday": 4, "timezone": None}
    assert channel == {"name": "email", "label": "Email", **setting}
    assert mine["quiet_hours"] == {"start": "17:00", "end": "18:15", "timezone": "Asia/Seoul"}
    assert mine["timezone"] == "Asia/Tokyo"
    assert theirs["quiet_hours"] is theirs["channels"][0]["every"] is None
    wait = datetime.fromisoformat(theirs["channels"][0]["next"]) - now
    assert timedelta(minutes=14) < wait < timedelta(minutes=16)
    host.call("set_preference", 1, None, "email", False)
    assert shown(host).json["channels"][0]["next"] is None


@only("sqlite")
def test_routes_refuse_bad_input_and_a_site_with_no_channel(host, mails, make_host):
    good = {"channel": "email", "every": "day"}
    for bad in ({"at": "25:00"}, {"at": "08:00Z"}, {"at": None}, {"every": []}, {"timezone": {}}):
        assert post(host, "timing", **good | bad).status_code == 400
    assert post(host, "timing", channel="email").status_code == 400
    for bad in ({}, {"start": "22:00"}, {"start": "22:00", "end": None}, {"start": 1, "end": 2}):
        assert post(host, "quiet-hours", **bad).status_code == 400
    plain = make_host()
    assert shown(plain).status_code == post(plain, "timing", **good).status_code == 404


@pytest.mark.parametrize("every", ["day", "week"])
def test_periodic_mail_has_a_section_for_each_type_with_its_true_count(host, mails, every):
    host.call("set_timing", 1, "email", every)
    host.send(1, "the one invitation", type="invitations")
    host.send(1, *(f"reply {n}" for n in range(3)), type="replies")
    host.send(1, *(f"like {n}" for n in range(150)), type="likes")
    [mail] = mails()
    name = {"day": "daily", "week": "weekly"}[every]
    assert mail["Subject"] == f"Your {name} summary: 154 new notifications"
    text, html = (part.get_content() for part in mail.iter_parts())
    headings = [line.strip("= ") for line in text.splitlines() if line.startswith("==")]
    assert headings == ["<Replies> (3)", "<Likes> (150)", "<Invitations> (1)"]
    for body in (text, html):
        assert "the one invitation" in body and "like 149" in body and "like 53" not in body
        assert body.count("See 54 more") == body.count(" more") == 1
    assert "<Likes>" not in html and "/email/unsubscribe/" in mail["List-Unsubscribe"]
    found = host.call("deliveries", 1, limit=200)
    assert [each.outcome for each in found] == ["sent"] * 154 and mails() == []
    assert sum("did not list" in (each.detail or "") for each in found) == 54


def test_items_that_come_as_a_full_daily_mail_is_made_take_no_place_in_it(host, mails, monkeypatch):
    host.call("set_timing", 1, "email", "day")
    host.send(1, *(f"old {n}" for n in range(101)), type="likes")
    host.send(1, "the one invitation", type="invitations")

    def let_more_come(proceed):
        monkeypatch.undo()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(host.send, 1, *(f"new {n}" for n in range(99)), type="likes").result()
        return proceed()

    intercept(monkeypatch, "the choice of a full mail's items", let_more_come)
    text = next(mails()[0].iter_parts()).get_content()
    assert text.count("old ") == 99 and "the one invitation" in text and "new 0" not in text


def test_item_that_comes_before_a_time_deferred_by_quiet_hours_goes_with_it(host, chat):
    host.call("set_timing", 1, "chat", "day", at=time(23))
    host.call("set_quiet_hours", 1, time(22), time(7))
    send(host, "01-03 02:00", "at night")
    assert due(host, chat, "01-03 06:59") == []
    assert due(host, chat, "01-03 07:00:01") == [["at night"]]
    send(host, "01-03 07:01", "after")
    assert due(host, chat, "01-03 23:30") == due(host, chat, "01-04 06:59") == []
    assert due(host, chat, "01-04 07:00:01") == [["after"]]


def test_loader_that_fails_before_the_weekly_time_uses_up_no_retries(host, chat):
    host.call("set_timing", 1, "chat", "week", weekday=6)
    host.notifier.recipient_loader(lambda id: 1 / 0)
    send(host, "01-02 09:00")
    assert due(host, chat, "01-02 09:01") == due(host, chat, "01-03 11:00") == []
    host.notifier.recipient_loader(lambda id: Recipient())
    assert due(host, chat, "01-03 13:00") == []
    assert due(host, chat, "01-08 08:00:01") == [["t"]]
    host.notifier.recipient_loader(lambda id: 1 / 0)  # for good
    send(host, "01-08 09:00")
    assert due(host, chat, "01-08 09:01") == due(host, chat, "01-16 09:01") == []
    assert waiting(host) == 0


@only("sqlite")
@pytest.mark.parametrize("zone", ["america/new_york", " America/New York "])
def test_recipients_zone_is_read_as_people_type_it(host, chat, zone):
    host.zone = zone
    host.call("set_timing", 1, "chat", "day")
    send(host, "01-02 07:00")
    assert due(host, chat, "01-02 12:59") == [] and due(host, chat, "01-02 13:01") == [["t"]]
