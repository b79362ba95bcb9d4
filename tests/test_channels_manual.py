"""The manual's examples of channels, and of an application's own tests."""

import inspect
import json
import re
from contextlib import closing
from types import SimpleNamespace

import pytest
from flask_login import login_required

from notifications import Recipient
from notifications.channels import EmailDigest
from notifications.testing import capture

from .support.away import run_in
from .support.examples import run_flask, run_python, use_templates
from .support.internals import intercept
from .support.mail import smtp_server
from .support.manual import find
from .support.push import PushService, Subscriber
from .support.reader import ANN, BO, TOPIC, Project

example = pytest.mark.example
SETTINGS, CHANNEL = find("how-to/send-email.md#top")


def deliveries(project, seconds):
    with capture(project.app) as captured:
        run_in(project, seconds)
    return captured.deliveries


def reply(project, user_id=1):
    project.call("notify", user_id, "Bo replied", "<b>", url="/posts/7", type="reply")


@example("README.md#group-replies-and-email-what-stays-unread")
def test_readme_groups_replies_and_mails_what_is_unread(project, blocks):
    project.follow(SETTINGS).start().follow(*blocks)
    for user in (ANN, BO):
        project.call("replied", user, TOPIC)
    project.call("mark_all_read", ANN.id)
    assert project.titles(3) == ["Bo and Ann replied"] and not deliveries(project, 14 * 60)
    mails = [each.message for each in deliveries(project, 16 * 60)]
    assert {mail["To"]: mail["Subject"] for mail in mails} == {
        "bo@example.com": "Ann replied",
        "cy@example.com": "Bo and Ann replied",
    }


@example("how-to/send-email.md#top", "how-to/send-email.md#use-your-own-templates")
def test_email_with_a_template_of_ones_own(project, blocks, monkeypatch, tmp_path):
    *code, template, preview = blocks
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    use_templates(project.app, {"sse_notifications/digest.html": template})
    reply(project.follow(*code).start())
    reply(project, user_id=99)  # who is gone
    [mail] = deliveries(project, 16 * 60)
    html = mail.message.get_body(["html"]).get_content()
    assert mail.message["To"] == "ann@example.com" and "JST<br>&lt;b&gt;" in html
    assert '<a href="https://forum.example/posts/7">Bo replied</a>' in html
    assert f'{mail.message["List-Unsubscribe"].strip("<>")}">Unsubscribe from Forum' in html
    reply(project, user_id=42)
    run_flask(preview, project.app)
    assert '<html lang="de"' in next(tmp_path.glob("*/digest.html")).read_text("utf-8")


@example("how-to/send-email.md#connect-a-mail-server:console")
def test_trying_the_mail_server(project, blocks, stack):
    mailbox = stack.enter_context(smtp_server())
    project.app.config.update(mailbox.config, MAIL_SUPPRESS_SEND=False)
    with project.follow(SETTINGS, CHANNEL).start().app.app_context():
        project.db.session.add(project.names["User"](id=42, name="di"))
        project.db.session.commit()
    run_flask(*blocks, project.app)
    assert mailbox.recipients == ["di@example.com"]


@example("how-to/send-email.md#connect-a-mail-server:python")
def test_printing_mail_in_development(project, blocks, capsys):
    project.notifier.add_type("reply", channels=["email"])
    project.notifier.recipient_loader(lambda user_id: Recipient(email="ann@example.com"))
    project.follow(SETTINGS, *blocks, EmailDigest=EmailDigest).start()
    for _ in range(2):
        reply(project)
        run_in(project, 1)
    printed = capsys.readouterr().out
    assert printed.count("Subject: Bo replied") == 2
    link = next(word for word in printed.split() if "/unsubscribe/" in word)
    assert project.app.test_client().get(link).status_code == 200


@example("how-to/send-push.md", "how-to/add-to-your-app.md#say-who-is-signed-in")
def test_push_until_a_sign_out(project, blocks, monkeypatch):
    intercept(monkeypatch, "a post to a push service", lambda *args: pytest.fail("It was posted."))
    vapid, *code = blocks
    with closing(Project()) as before:
        monkeypatch.setenv("VAPID_KEY", run_flask(vapid, before.start().app).stdout.strip())
    client = project.follow(*code).start().app.test_client()
    with client.session_transaction() as session:
        session["user_id"] = 1
    browser = Subscriber(SimpleNamespace(origin="https://fcm.googleapis.com"))
    assert client.post("/notifications/me/devices", json=browser.json).json["push"] == "on"
    reply(project)
    assert [(each.channel, each.user_id) for each in deliveries(project, 11)] == [("push", "1")]
    reply(project)
    assert client.post("/logout").status_code == 302 and not deliveries(project, 11)
    assert client.get("/notifications/badge").status_code == 401


@example("channels.md#a-channel-of-your-own")
def test_chat_webhook(project, blocks, stack):
    webhook = stack.enter_context(PushService())  # which takes any POST
    project.app.config["CHAT_WEBHOOK"] = f"{webhook.origin}/hook"
    project.notifier.add_type("reply", channels=["chat"])
    reply(project.follow(*blocks).start())
    for minutes, status in [(0.5, 200), (2, 500), (4, 200), (6, 404), (60, 200)]:
        webhook.answers["/hook"] = status
        if status == 404:
            reply(project)
        run_in(project, 60 * minutes)
    assert [post.status for post in webhook.posts] == [500, 200, 404]
    assert json.loads(webhook.posts[1].body) == {"user": "1", "text": "Bo replied"}


@example("how-to/test.md")
def test_the_examples_of_tests_pass(blocks, stack):
    """Each gets an application of its own, with the README's view, and its orders mailed."""

    def run(name):
        project = stack.enter_context(closing(Project()))

        def create_app(config):
            project.app.config.update(config)
            project.follow(SETTINGS, *find("README.md#top:python"), CHANNEL)
            project.notifier.add_type("info", channels=["email"])
            return project.start().app

        names = {**project.names, "create_app": create_app}
        for block in blocks:
            run_python(block, names)
        fixtures = {"app": names["app"].__wrapped__()}
        fixtures["client"] = names["client"].__wrapped__(**fixtures)
        names[name](*(fixtures[each] for each in inspect.signature(names[name]).parameters))

    for name in re.findall(r"^def (test_\w+)", "".join(b.text for b in blocks), re.MULTILINE):
        run(name)


@example("how-to/send-on-the-readers-time.md", "how-to/explain-a-missing-email.md")
def test_timing_and_the_log(project, blocks):
    timing, command, route = blocks
    project.app.config["NOTIFICATIONS_BASE_URL"] = "https://forum.example"
    project.notifier.add_channel(EmailDigest(lambda message: None))
    project.notifier.add_type("info", channels=["email"])
    project.notifier.recipient_loader(lambda user_id: Recipient(email="a@example.com"))
    project.follow(route, login_required=login_required).start().in_a_view(timing, user=ANN)
    project.call("notify", ANN.id, "t")
    [record] = project.client().get("/account/deliveries.json").json["deliveries"]
    assert (record["outcome"], record["detail"]) == ("waiting", None)
    assert "for the user's daily time" in project.call("deliveries", ANN.id)[0].detail
    project.call("set_preference", 42, None, "email", False)
    run_flask(command, project.app)
