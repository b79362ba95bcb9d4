"""The demo's accounts, its forum, its form and its configuration."""

import gettext
import re
import stat
import time
from datetime import datetime, timedelta, timezone
from urllib.parse import urlencode

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po
from flask import Flask
from flask_migrate import upgrade
from werkzeug.security import generate_password_hash

import app as demo
from demo import accounts, config
from demo.models import Topic, User, db
from demo.notifying import notifier
from notifications import testing

from .support.host import close_app
from .support.postgres import sql
from .support.system import ROOT


@pytest.fixture
def app(request, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/demo.db"
    if "database_url" in request.fixturenames:
        url = request.getfixturevalue("database_url")
    monkeypatch.setenv("DATABASE_URL", url)
    monkeypatch.setenv("SECRET_KEY", "test")
    # The real hash takes a tenth of a second by design.
    monkeypatch.setattr(
        accounts,
        "generate_password_hash",
        lambda text: generate_password_hash(text, "pbkdf2:sha256:1"),
    )
    app = demo.create_app({"NOTIFICATIONS_BACKGROUND": False})
    with app.app_context():
        demo.db.create_all()
        demo.db.session.add_all(User(name=f"{name} Bot", password_hash="") for name in "ABCDE")
        demo.db.session.commit()
    yield app
    close_app(app)


def hidden_fields(client):
    page = client.get("/wire", follow_redirects=True).text
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page))


def submit(client, path, **form):
    return client.post(path, data={**hidden_fields(client), **form})


def signed_in(app, name):
    client = app.test_client()
    assert submit(client, "/login", name=name, password="secret").status_code == 302
    return client


def items(client, query):
    return client.get(f"/notifications/items?{query}").json["items"]


def titles(client, query="type=info"):
    return [item["title"] for item in items(client, query)]


def test_new_name_makes_an_account_with_a_bell(app):
    assert "<notification-bell" not in app.test_client().get("/").text
    assert '<notification-bell unread="3"' in signed_in(app, "first").get("/").text


def test_nobody_can_sign_in_as_a_bot(app):
    signed_in(app, "A Bot")
    with app.app_context():
        assert [user.is_bot for user in User.query.filter(User.name.ilike("a bot"))] == [
            True,
            False,
        ]


def test_names_and_posts_are_kept_as_typed_on_every_database(database_url, app):
    names = ["zoe", "zoë", "zoe 😀", "zoe 🎉", "a bot"]
    for name in names:
        client = signed_in(app, name)
        topic = items(client, "type=reply")[0]["url"].split("?")[0]
        submit(client, topic, text="שלום 🎉")
        page = client.get(topic).text
        assert f"Say hello to {name}" in page and "שלום 🎉" in page
    with app.app_context():
        assert sorted(user.name for user in User.query if not user.is_bot) == sorted(names)


def test_two_people_reply_like_unlike_and_read_by_visiting(app):
    first, second = signed_in(app, "first"), signed_in(app, "second")
    topic = items(first, "type=reply")[0]["url"].split("?")[0]
    post = re.search(r"/posts/\d+/like", first.get(topic).text)[0]
    assert titles(first, "unread_only=1") == ["C Bot invited you to follow “Say hello to C Bot”"]
    for _ in range(2):  # a double click
        submit(second, topic, text="<b>Hi")
        submit(second, post, likes="yes")
    liked, replied, _ = items(first, "unread_only=1")
    assert (liked["title"], replied["count"]) == ("second likes your post", 1)
    submit(second, post, likes="no")
    assert titles(first, "unread_only=1")[0] == "second replied to “Say hello to first”"
    assert "&lt;b&gt;Hi" in first.get(topic).text


def test_watcher_of_a_section_hears_of_its_topics_and_each_section_has_its_count(app):
    first, second = signed_in(app, "first"), signed_in(app, "second")
    for subject, status in [("section:help", 200), ("section:help/topic:1", 404), ("x", 404)]:
        assert (
            second.post("/notifications/me/watch", json={"subject": subject}).status_code == status
        )
    submit(first, "/bots/answer")
    assert titles(second, "type=reply")[0].endswith("replied to “first has a question”")
    page = second.get("/sections/help").text
    assert re.findall(r'<notification-badge unread="(\d+)"', page) == ["2", "1"]
    assert "has a question" in page and "Say hello" not in page
    [watched, *_] = second.get("/notifications/me/watches").json["watched"]
    assert (watched["label"], watched["url"]) == ("Help desk", "/sections/help")


def test_announcement_reaches_someone_who_signs_up_later_once(app):
    client = signed_in(app, "first")
    for _ in range(2):
        submit(client, "/bots/announce")
    assert titles(signed_in(app, "later"), "type=news") == ["Maintenance on Sunday"]


def test_mail_page_shows_the_users_own_log(app):
    first, second = signed_in(app, "first"), signed_in(app, "second")
    submit(second, "/bots/alarm")
    testing.run_due(app)
    assert (
        "Email: Sent" in second.get("/mail").text and "Email: Sent" not in first.get("/mail").text
    )
    assert (
        "Email: Waiting" in first.get("/mail").text
        and "Push: Unreachable" in first.get("/mail").text
    )


def test_reminder_that_is_asked_for_twice_comes_once_and_in_the_readers_language(app):
    client = signed_in(app, "first")
    for _ in range(2):
        submit(client, "/remind")
    assert titles(client, "type=reminder") == []
    testing.run_due(app, at=datetime.now(timezone.utc) + timedelta(seconds=11))
    submit(client, "/language", language="de")
    submit(client, "/language", language="none such")
    assert titles(client, "type=reminder") == ["Erinnerung: „Say hello to first“"]


def test_what_stays_unread_is_mailed_to_its_owners_page_and_push_needs_no_setting(app):
    first, second = signed_in(app, "first"), signed_in(app, "second")
    submit(first, "/language", language="de")
    assert "No mail yet" in second.get("/mail").text
    testing.run_due(app, at=datetime.now(timezone.utc) + timedelta(seconds=21))
    page = first.get("/mail").text
    [frame] = re.findall(r'<iframe src="(.*?)"', page)
    assert "3 neue Mitteilungen" in page and second.get(frame).status_code == 404
    links = re.findall(r'target="_top" href="(.*?)"', first.get(frame).text)
    assert [first.get(link).status_code for link in links] == [200] * 5
    assert app.test_client().post(links[-1]).status_code == 200
    assert "push-switch" in first.get("/settings").text


@pytest.mark.parametrize("path", ["/inbox", "/settings", "/wire", "/topics/1"])
def test_page_of_the_forum_needs_a_login(app, path):
    client = app.test_client()
    sign_in = client.get(f"{path}?post=1").location
    assert "Sign in" in client.get(sign_in).text
    assert submit(client, sign_in, name="first", password="secret").location == f"{path}?post=1"


@pytest.mark.parametrize(
    "next", ["//elsewhere.example", "/\\elsewhere.example", "https://x", "/\t/x"]
)
def test_signing_in_leads_to_no_other_site(app, next):
    path = f"/login?{urlencode({'next': next})}"
    assert submit(app.test_client(), path, name="first", password="secret").location == "/"


def test_old_tab_does_nothing_as_the_account_that_has_signed_in_since(app):
    client = signed_in(app, "first")
    old = {**hidden_fields(client), "text": "in the wrong name", "likes": "yes", "language": "de"}
    submit(client, "/logout")
    submit(client, "/login", name="second", password="secret")
    before = items(client, "")
    for path in ("/topics/1", "/posts/1/like", "/bots/reply", "/language", "/snooze", "/logout"):
        assert "Nothing was done" in client.post(path, data=old, follow_redirects=True).text
    assert items(client, "") == before
    assert "wrong name" not in client.get("/topics/1").text


def test_account_keeps_its_language_unless_another_is_chosen_as_it_signs_in(app):
    submit(signed_in(app, "first"), "/language", language="de")
    client = signed_in(app, "first")
    assert '<html lang="de"' in client.get("/").text
    submit(client, "/logout")
    submit(client, "/language", language="ar")
    submit(client, "/login", name="first", password="secret")
    submit(client, "/logout")
    submit(client, "/login", name="second", password="secret")
    assert '<html lang="en"' in client.get("/").text
    assert '<html lang="ar"' in signed_in(app, "first").get("/").text


def test_every_invitation_can_be_accepted(app):
    client, urls = signed_in(app, "first"), []
    for _ in range(2):
        submit(client, "/bots/invite")
        for item in items(client, "type=invitation&unread_only=1"):
            body = {"id": item["id"], "action": "accept"}
            urls.append(client.post("/notifications/items/act", json=body).json["url"])
    assert len(urls) == 3 and urls[0] == urls[1] != urls[2]


def test_blank_reply_gets_a_message_and_home_leads_to_every_topic(app):
    client = [signed_in(app, f"user {n}") for n in range(11)][-1]
    assert (
        "Write something first" in client.get(submit(client, "/topics/1", text=" ").location).text
    )
    [older] = re.findall(r'href="(.*?)">Older topics', client.get("/").text)
    assert "Say hello to user 0" in client.get(older).text


def test_message_is_mailed_and_an_alert_at_once(app):
    client = signed_in(app, "first")
    submit(client, "/send", to="first", title="From the wire")
    submit(client, "/bots/alarm")
    with testing.capture(app) as captured:
        testing.run_due(app)
        testing.run_due(app, at=datetime.now(timezone.utc) + timedelta(seconds=21))
    alert, digest = ([item.title for item in each.items] for each in captured.deliveries)
    assert alert == ["Someone signed in from a new device"] and "From the wire" in digest


def test_snooze_button_takes_the_newest_away_for_ten_seconds(app):
    client = signed_in(app, "first")
    before = titles(client, "")
    submit(client, "/snooze")
    assert titles(client, "") == before[1:]
    testing.run_due(app, at=datetime.now(timezone.utc) + timedelta(seconds=11))
    assert titles(client, "") == before


@pytest.mark.parametrize("language", ["de", "ar"])
def test_every_text_is_translated_and_compiled(language):
    methods = [("**.py", "python"), ("**.html", "jinja2")]
    keywords = {"_": None, "_l": None, "ngettext": (1, 2)}
    texts = {found[2] for found in extract_from_dir(ROOT / "demo", methods, keywords=keywords)}
    folder = ROOT / "demo/translations"
    with (folder / language / "LC_MESSAGES/messages.po").open("rb") as file:
        messages = list(read_po(file))[1:]
    assert {message.id for message in messages} == texts
    compiled = gettext.translation("messages", folder, [language])
    assert all(compiled.gettext(m.id) == m.string for m in messages if not m.pluralizable)


def test_name_in_another_spelling_is_the_same_account(app):
    submit(signed_in(app, "first"), "/send", to="first", title="Hello")
    assert titles(signed_in(app, " FIRST ")) == ["Hello"]


def test_wrong_password_does_not_sign_in(app):
    signed_in(app, "first")
    reply = submit(client := app.test_client(), "/login", name="first", password="other")
    assert reply.status_code == 401
    assert "this is not its password" in reply.text
    assert client.get("/notifications/badge").status_code == 401


@pytest.mark.parametrize(
    ("name", "password"),
    [("", "x"), ("a", ""), ("a" * 41, "x"), ("\0", "x"), ("\u200c", "x"), ("a\u200cb", "x")],
)
def test_unusable_name_or_password_is_refused(app, name, password):
    assert submit(app.test_client(), "/login", name=name, password=password).status_code == 400


@pytest.mark.parametrize("name", ["علی\u200cقلی", "ශ්\u200dරී"])
def test_name_may_have_the_joiners_that_its_script_needs(app, name):
    assert name in signed_in(app, name).get("/").text


@pytest.mark.parametrize("path", ["/login", "/logout", "/send"])
def test_address_of_a_form_leads_to_the_page(app, path):
    assert "Sign in" in app.test_client().get(path, follow_redirects=True).text


def test_page_that_is_hours_old_can_still_sign_out(app, monkeypatch):
    client = signed_in(app, "first")
    fields, later = hidden_fields(client), time.time() + 5 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    client.post("/logout", data=fields)
    assert client.get("/notifications/badge").status_code == 401


def test_signed_in_page_is_not_kept_for_back(app):
    assert signed_in(app, "first").get("/").cache_control.no_store


def test_form_from_an_ended_session_leads_back_and_says_why(app):
    reply = app.test_client().post("/logout", data={"csrf_token": "old"}, follow_redirects=True)
    assert "That page was out of date" in reply.text


def test_repeated_key_sends_once_for_each_sender(app):
    first, second = signed_in(app, "first"), signed_in(app, "second")
    for client in (first, first, second):
        submit(client, "/send", to="first", title="a", key="k")
    assert titles(first) == ["a", "a"]


def test_name_stays_text(app):
    assert "<b>" not in signed_in(app, '"><b>').get("/").text


def test_signing_out_closes_the_inbox(app):
    submit(client := signed_in(app, "first"), "/logout")
    assert client.get("/notifications/badge").status_code == 401


def test_form_notifies_one_user_or_everyone(app):
    first, second = signed_in(app, "first"), signed_in(app, "second")
    submit(first, "/send", to="second", title="One", body="Body", url="/?order=7")
    [item] = items(second, "type=info")
    assert (item["body"], item["url"]) == ("Body", "/?order=7")
    assert submit(first, "/send", everyone="on", title="All").json["message"] == "Sent to 2 people."
    assert (titles(first), titles(second)) == (["All"], ["All", "One"])


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"to": "nobody", "title": "a"}, "Nobody has that name"),
        ({"title": "a"}, "Nobody has that name"),
        ({"to": "first", "title": ""}, "title"),
        ({"to": "first", "title": "a", "url": "javascript:void 0"}, "url must be"),
    ],
)
def test_bad_form_says_why_and_sends_nothing(app, form, cause):
    reply = submit(client := signed_in(app, "first"), "/send", **form)
    assert (reply.status_code, titles(client)) == (400, [])
    assert cause in reply.json["message"]


def test_sending_takes_a_login_and_a_csrf_token(app):
    client, form = signed_in(app, "first"), {"to": "first", "title": "a"}
    assert submit(app.test_client(), "/send", **form).status_code == 401
    assert client.post("/send", data=form).status_code == 400
    assert titles(client) == []


def test_each_installation_makes_its_own_secret_key_and_keeps_it(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "sqlite://")
    monkeypatch.delenv("SECRET_KEY", raising=False)

    def key_of(folder):
        monkeypatch.setattr(Flask, "auto_find_instance_path", lambda app: str(tmp_path / folder))
        close_app(app := demo.create_app())
        return app.secret_key

    assert key_of("one") == key_of("one") != key_of("two")
    assert len(key_of("one")) == 64
    assert stat.S_IMODE((tmp_path / "one/secret_key").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("postgres://u:p@db/x", "postgresql+psycopg2://u:p@db/x"),
        ("postgresql://u:p@db/x", "postgresql+psycopg2://u:p@db/x"),
        ("postgresql+psycopg://u:p@db/x", "postgresql+psycopg://u:p@db/x"),
        (" ", "sqlite:///demo.db"),
    ],
)
def test_database_url_takes_the_spellings_that_hosts_give(monkeypatch, given, used):
    monkeypatch.setenv("DATABASE_URL", given)
    assert config.database_url().render_as_string(hide_password=False) == used


@pytest.mark.long
def test_followers_become_watchers_and_its_mutes_still_hold(database_url):
    app = demo.create_app({"SECRET_KEY": "test", "SQLALCHEMY_DATABASE_URI": database_url})
    with app.app_context():
        upgrade(revision="0005")
    sql(database_url, "INSERT INTO topics (id, author_id, title) VALUES (7, 1, 't')")
    sql(database_url, "INSERT INTO followers (user_id, topic_id) VALUES (1, 7), (2, 7)")
    mute = "INSERT INTO sse_notifications_mutes (user_id, subject, created_at)"
    sql(database_url, f"{mute} VALUES ('2', 'topic:7', CURRENT_TIMESTAMP)")
    with app.app_context():
        upgrade()
        assert notifier.watchers(db.session.get(Topic, 7).subject) == ["1"]
    close_app(app)
