"""`explain`, `preview`, and what `test` and `doctor` say of a user who gets no mail."""

import re
from datetime import time, timedelta
from pathlib import Path

import pytest
from jinja2 import DictLoader, FileSystemLoader

from notifications import Recipient
from notifications.channels import EmailDigest, WebPush

from .support.away import run_in
from .support.commands import run
from .support.mail import smtp_server
from .support.postgres import sql
from .support.push import SETTINGS

pytestmark = pytest.mark.long_on_postgres

only = pytest.mark.databases


@pytest.fixture
def box(stack):
    return stack.enter_context(smtp_server())


@pytest.fixture
def host(make_host, box, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    config = {"MAIL_DEFAULT_SENDER": "Site <hello@site.example>", **box.config}
    host = make_host(background=False, base_url="https://site.example", config=config, **SETTINGS)
    host.notifier.add_channel(EmailDigest(min_interval=timedelta()))
    host.notifier.add_type("info", label="Messages", channels=["email"])
    host.notifier.add_type("news", label="News", channels={"email": False})
    host.notifier.add_type("hello", channels=["email"], render=lambda item, locale: f"In {locale}")
    people = {"gone": None, "silent": Recipient()}
    host.notifier.recipient_loader(lambda id: people.get(id, Recipient(email=f"{id}@home.example")))
    return host


def explain(host, user=1):
    result = run(host.app, "explain", str(user))
    assert result.exit_code == 0, result.output
    return result.output


def test_explain_tells_what_became_of_each_item_and_of_nobody_elses(host):
    host.send(1, "Mailed\x1b[2J")
    host.send(2, "Another's")
    run_in(host, 901)
    host.call("mark_read", 1, host.send(1, "Seen"))
    host.send(1, "Not wanted", type="news")
    host.send(1, "Fresh")
    said = explain(host)
    for sentence in [
        "They have 3 unread.",
        "They have muted nothing.",
        "They have not opted in to email for: News.",
        "Their address is 1@home.example.",
        "Any email for them goes once an item has been unread for 15 minutes.",
        '"Mailed\\x1b[2J" was sent by email.',
        '"Seen" needed no email, as they saw it first.',
        '"Not wanted" was not sent by email, as they had that turned off.',
        '"Fresh" has not gone out by email yet. It waits until',
    ]:
        assert sentence in said
    assert "Another" not in said and "no runner" not in said and "refused" not in said


@only("sqlite")
def test_explain_tells_why_nothing_was_stored(host):
    host.call("mute", 1, "topic:7")
    host.call("set_preference", 1, "info", "inbox", False)
    host.call("set_preference", 1, None, "email", False)
    host.call("set_timing", 1, "email", "week", weekday=4, timezone="Europe/Berlin")
    host.call("set_quiet_hours", 1, time(22), time(7))
    host.send(1, "t")
    said = explain(host)
    for sentence in [
        "Their inbox is empty.",
        "They have muted topic:7. Nothing about those is stored",
        "nothing of these is stored or sent, and none of it is in the log: Messages.",
        "They have turned email off altogether",
        "each Friday at 08:00 (Europe/Berlin)",
        "from 22:00 to 07:00 (UTC)",
        "There are none in the last 30 days.",
    ]:
        assert sentence in said


@only("sqlite")
def test_explain_tells_of_a_user_who_cannot_be_reached(host, make_host):
    host.notifier.add_channel(WebPush())
    assert "They have no email address." in explain(host, "silent")
    assert "loader returns None" in explain(host, "gone")
    assert "They have allowed it in no browser" in explain(host)
    host.notifier.recipient_loader(lambda user_id: int("x"))
    assert "The recipient loader fails for them" in explain(host)
    assert "There is no channel" in explain(make_host())
    assert run(host.app, "explain", "").exit_code == 2


@only("sqlite")
def test_explain_promises_no_mail_to_a_user_who_gets_none(host):
    host.notifier.add_channel(WebPush())
    host.call("set_preference", "unsubscribed", None, "email", False)
    assert "Any email for them" in explain(host) and "Any push" not in explain(host)
    for user in ["silent", "gone", "unsubscribed"]:
        assert "Any email" not in explain(host, user)


def test_explain_tells_when_no_runner_is_at_work(host):
    host.send(1, "t")
    long_ago = "'2020-01-01 00:00:00'"
    sql(
        host.url,
        f"UPDATE sse_notifications_outbox SET queued_at = {long_ago}, waits_from = {long_ago}",
    )
    assert "no runner is at work" in explain(host) and "It waits for a runner" in explain(host)
    run(host.app, "work", "--once")
    assert "runner" not in explain(host)


def test_explain_tells_when_the_mail_server_refuses_us(host, box):
    box.answers["RCPT", "1@home.example"] = "554 5.7.1 Relay access denied"
    host.send(1, "t")
    run_in(host, 901)
    assert "for a retry. The last attempt failed" in explain(host)
    assert re.search("It is failing for 1 of the 1 .*Relay access denied", explain(host, 2))


def test_doctor_warns_of_a_run_of_refusals_until_a_mail_is_taken(host, box):
    def refuse(*users):
        for user in users:
            box.answers["RCPT", f"{user}@home.example"] = "550 5.1.1 User unknown"
            host.send(user, "t")
            run_in(host, 901)
        return run(host.app, "doctor").output

    assert "refused" not in refuse(1, 2, 3, 4, 4, 4)
    assert re.search(r"warn .* to 5 users, were all refused.*5\.1\.1", refuse(5), re.IGNORECASE)
    assert "were all refused" in explain(host, 9)
    host.send(9, "t")
    run_in(host, 902)
    assert "refused" not in refuse()


@only("sqlite")
@pytest.mark.parametrize(
    ("switch", "words"),
    [
        ((None, "email"), "turned email off altogether"),
        (("info", "email"), "turned email off for: Messages"),
        ((None, "inbox"), "turned off all notifications in the inbox"),
    ],
)
def test_test_says_that_a_real_mail_would_be_stopped(host, box, switch, words):
    host.call("set_preference", 1, "news", "email", True)
    assert run(host.app, "test", "email", "1").output == "Sent to user 1 by email.\n"
    host.call("set_preference", 1, *switch, False)
    host.call("set_timing", 1, "email", "day")
    said = run(host.app, "test", "email", "1").output
    assert "but only as it is a test" in said and words in said and "each day at 08:00" in said
    assert len(box.accepted) == 2 and host.call("deliveries", 1) == []


def preview(host, *arguments):
    result = run(host.app, "preview", "1", *arguments)
    assert result.exit_code == 0, result.output
    paths = re.findall(r"^Wrote (.*)", result.output, re.MULTILINE)
    return [Path(path).read_text("utf-8") for path in paths]


def test_preview_is_the_mail_that_would_be_sent_and_changes_nothing(host, box):
    host.call("set_timing", 1, "email", "day")
    host.call("mark_read", 1, host.send(1, "Read"))
    host.send(1, "On no channel", type="other")
    host.send(1, *(f"<{n}>" for n in range(120)))
    host.call("notify", 1, type="hello")
    before = host.call("export", 1)
    html, text = preview(host)
    assert host.call("export", 1) == before and not box.envelopes
    run_in(host, 86_401)
    [mail] = box.messages
    sent_text, sent_html = (
        p.get_content().replace("\r\n", "\n").strip() for p in mail.iter_parts()
    )
    assert (
        html.strip() == sent_html and text.strip() == f"Subject: {mail['Subject']}\n\n{sent_text}"
    )


@only("sqlite")
def test_preview_takes_a_locale_a_period_a_folder_and_the_hosts_templates(host, tmp_path):
    host.call("notify", 1, type="hello")
    html, text = preview(host, "--locale", "de", "--every", "week", "--out", str(tmp_path / "a/b"))
    assert 'lang="de"' in html and "In de" in html and (tmp_path / "a/b/digest.txt").exists()
    assert text.startswith("Subject: Wöchentliche Zusammenfassung")
    own = "{% for s in sections %}{{ every }} {{ s.type }} {{ s.count }} {{ s.items[0].title }}"
    host.app.jinja_loader = DictLoader({"sse_notifications/digest.html": own + "{% endfor %}"})
    assert preview(host, "--every", "day")[0] == "day hello 1 In en"


@only("sqlite")
def test_preview_says_why_there_is_none(host, make_host, tmp_path):
    assert "no unread item" in run(host.app, "preview", "1").output
    assert "add_channel" in run(make_host().app, "preview", "1").output
    host.send(1, "t")
    (tmp_path / "file").touch()
    assert "Could not write" in run(host.app, "preview", "1", "--out", f"{tmp_path}/file/x").output
    (folder := tmp_path / "sse_notifications").mkdir()
    (folder / "subject.txt").write_text("\n{{ items[0].nothing.at_all }}")
    host.app.jinja_loader = FileSystemLoader(tmp_path)
    result = run(host.app, "preview", "1")
    assert result.exit_code == 1 and "subject.txt, line 2" in result.output


def test_commands_tell_of_a_wrong_zone_or_locale_and_of_no_address(host):
    host.notifier.recipient_loader(lambda id: Recipient(timezone="Mars/Olympus"))
    host.notifier.add_type("alarm", channels=["email"], urgent=True)
    host.send(1, "Ordinary")
    host.send(1, "Fire", type="alarm")
    assert "'Mars/Olympus', is not known" in explain(host)
    said = run(host.app, "preview", "1", "--locale", "german").output
    assert "none for 'german'" in said and "no email address" in said
    assert "Fire" not in preview(host, "--every", "day")[0]
    assert "email: 1 refused or unreachable" in run(host.app, "work", "--once").output
