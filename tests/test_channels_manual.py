"""The manual's examples of channels, run as they are printed."""

import json
import os
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import flask
import pytest
from flask_sqlalchemy import SQLAlchemy
from jinja2 import DictLoader

from notifications import Notifications
from notifications.testing import capture, run_due

from .support.away import run_in
from .support.host import close_app
from .support.internals import intercept
from .support.manual import blocks
from .support.push import SETTINGS, PushService, Subscriber
from .support.system import free_port

PAGE = "channels.md"


@pytest.fixture
def webhook(stack):
    return stack.enter_context(PushService())  # which takes any POST


@pytest.fixture
def site(stack, webhook, monkeypatch):
    """Under TESTING nothing is mailed or pushed. If that broke, it still could not leave."""
    intercept(monkeypatch, "a post to a push service", lambda *args: pytest.fail("It was posted."))
    monkeypatch.setenv("VAPID_KEY", SETTINGS["vapid_key"])
    app = flask.Flask(__name__)
    app.config.update(TESTING=True, SECRET_KEY="test", SQLALCHEMY_DATABASE_URI="sqlite://")
    app.config.update(CHAT_WEBHOOK=f"{webhook.origin}/hook", MAIL_PORT=free_port())
    app.config["SQLALCHEMY_TRACK_MODIFICATIONS"] = False  # or release 2.5 warns
    db = SQLAlchemy(app)
    notifier = Notifications(db=db)
    notifier.user_loader(lambda: flask.session.get("user_id"))

    class User(db.Model):
        id = db.Column(db.Integer, primary_key=True)
        email, locale, timezone = "ann@example.com", "en", "Asia/Tokyo"

    @app.post("/orders/7/ship")
    def ship():
        notifier.notify(1, "Your order shipped", "<b>", url="/orders/7", type="reply")
        notifier.notify(2, "For a user who is gone", type="reply")
        db.session.commit()
        return ""

    names = {**vars(flask), "app": app, "db": db, "notifier": notifier, "User": User}
    names |= {"os": os, "timedelta": timedelta}

    def follow(*headings):
        for heading in (None, *headings):
            exec(blocks(PAGE, heading)[-1], names)
        notifier.init_app(app)
        stack.callback(close_app, app)
        with app.app_context():
            db.create_all()
            db.session.add(User(id=1))
            db.session.commit()
        return app.test_client()

    return SimpleNamespace(app=app, follow=follow)


def deliveries(site, seconds):
    with capture(site.app) as captured:
        run_in(site, seconds)
    return captured.deliveries


def test_email_with_a_template_of_ones_own(site):
    [template] = blocks(PAGE, "Your own email templates")
    site.app.jinja_loader = DictLoader({"sse_notifications/digest.html": template})
    site.follow("Email").post("/orders/7/ship")
    [mail] = deliveries(site, 16 * 60)
    html = mail.message.get_body(["html"]).get_content()
    assert mail.message["To"] == "ann@example.com" and "JST<br>&lt;b&gt;" in html
    assert '<a href="https://forum.example/orders/7">Your order shipped</a>' in html
    assert f'{mail.message["List-Unsubscribe"].strip("<>")}">Unsubscribe from Forum' in html


def test_the_example_of_a_test(site):
    names = {"datetime": datetime, "timedelta": timedelta, "timezone": timezone}
    names |= {"capture": capture, "run_due": run_due}
    exec(*blocks("testing.md", "What goes out on a channel"), names)
    names["test_an_unread_order_is_mailed"](site.app, site.follow("Email"))


def test_push_until_a_sign_out(site):
    client = site.follow("Push", "Signing out")
    with client.session_transaction() as session:
        session["user_id"] = 1
    browser = Subscriber(SimpleNamespace(origin="https://fcm.googleapis.com"))
    assert client.post("/notifications/me/devices", json=browser.json).json["push"] == "on"
    client.post("/orders/7/ship")
    assert [(each.channel, each.user_id) for each in deliveries(site, 11)] == [("push", "1")]
    client.post("/orders/7/ship")
    assert client.post("/logout").status_code == 302 and not deliveries(site, 11)


def test_chat_webhook(site, webhook):
    client = site.follow("A channel of your own")
    client.post("/orders/7/ship")
    for minutes, status in [(0.5, 200), (2, 500), (4, 200), (6, 404), (60, 200)]:
        webhook.answers["/hook"] = status
        if status == 404:
            client.post("/orders/7/ship")
        run_in(site, 60 * minutes)
    assert [post.status for post in webhook.posts] == [500, 200, 404]
    assert json.loads(webhook.posts[1].body) == {"user": "1", "text": "Your order shipped"}
