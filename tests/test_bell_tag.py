"""What the template tags render, and how the bell's files are served."""

import gzip
import json
import logging
import re
from html.parser import HTMLParser

import pytest
import sqlalchemy as sa
from babel.messages.pofile import read_po
from flask import Blueprint, render_template, render_template_string, session
from flask_babel import LazyString
from jinja2 import DictLoader
from markupsafe import Markup

from notifications import Actor, ConfigurationError

from .support.internals import LABELS, change_static_file
from .support.postgres import sql
from .support.system import ROOT

pytestmark = pytest.mark.databases("sqlite")
on_postgres_too = pytest.mark.databases("sqlite", "psycopg2", "pymysql")

BELL = "{{ notification_bell() }}"
PAGES = "{{ notification_inbox() }}{{ notification_preferences() }}"
STATIC = ROOT / "notifications/ui/static"


class Tags(HTMLParser):
    """The attributes of the first tag of each name."""

    def __init__(self, html):
        super().__init__()
        self.first = {}
        self.feed(html)

    def handle_starttag(self, name, attributes):
        self.first.setdefault(name, dict(attributes))

    @property
    def options(self):
        return json.loads(self.first["notification-bell"]["data-options"])


def render(host, source=BELL, user="1", **values):
    with host.app.test_request_context(headers={"X-User": user} if user else {}):
        return render_template_string(source, **values)


def asset_url(host, name):
    return render(host, "{{ url_for('sse_notifications.static', filename=name) }}", name=name)


@on_postgres_too
def test_tag_carries_the_count_and_the_cursor(host):
    assert Tags(render(host)).options["cursor"] == "start"
    ids = host.send(1, "a", "b", "c")
    host.send(2, "another user's")
    host.call("mark_read", 1, ids[-1:])
    html = render(host)
    assert html.startswith('<notification-bell unread="2" ')
    assert Tags(html).options["cursor"] == str(ids[-1])


def test_badge_is_rendered_as_99_plus(host):
    host.send(1, *["a"] * 100)
    assert '<span part="badge">99+</span>' in render(host)


def test_nothing_is_rendered_for_a_signed_out_visitor(host):
    assert render(host, BELL + PAGES + "{{ notification_options() is none }}", user=None) == "True"


def test_nothing_is_rendered_outside_a_request(host):
    with host.app.app_context():
        assert render_template_string(BELL + PAGES) == ""
    assert host.app.jinja_env.from_string(BELL).render() == ""


def test_tag_works_in_an_imported_macro_beside_the_hosts_own_names(host):
    host.app.register_blueprint(Blueprint("notifications", __name__))
    host.app.jinja_env.loader = DictLoader(
        {
            "bell.html": "{% macro header() %}" + BELL + "{% endmacro %}",
            "notifications/bell.html": "{% from 'bell.html' import header %}{{ header() }}",
        }
    )
    with host.app.test_request_context(headers={"X-User": "1"}):
        assert render_template("notifications/bell.html") == render(host) != ""


def test_arguments_stay_text(host):
    text = "'\"><script>&amp;</script>"
    source = "{{ notification_bell(nonce=text, headers={'X-Token': text}, labels=labels) }}"
    labels = {"title": Markup(text), "more": LazyString(lambda: text)}
    html = render(host, source, text=text, labels=labels)
    tags = Tags(html)
    assert html.count("<script") == 1
    assert tags.first["script"]["nonce"] == tags.first["link"]["nonce"] == text
    assert tags.first["button"]["aria-label"] == tags.options["headers"]["X-Token"] == text
    assert json.loads(tags.first["notification-bell"]["data-labels"])["more"] == text


def test_misspelt_label_is_named(host):
    with pytest.raises(ConfigurationError, match=r"no label 'titel'\. It has .*title, "):
        render(host, "{{ notification_bell(labels={'titel': 'x'}) }}", user=None)


def test_one_page_takes_nothing_from_the_last(host):
    source = "{{ notification_bell(inbox_url=url, nonce=text, labels={'more': text}) }}"
    host.send("ann", "a")
    render(host, source, user="ann", url="/ann", text="ann")
    html = render(host, source, user="bo", url="/bo", text="bo")
    assert not re.search(r"\bann\b", html)
    assert (Tags(html).first["a"]["href"], Tags(html).options["unread"]) == ("/bo", 0)


def test_only_the_links_that_are_given_are_rendered(host):
    assert "<a " not in render(host)
    html = render(host, "{{ notification_bell(preferences_url=url) }}", url='/a?b="c"')
    assert (html.count("<a "), Tags(html).first["a"]["href"]) == (1, '/a?b="c"')


@pytest.mark.parametrize(
    ("locale", "markings", "name"),
    [
        (None, (None, None), "Notifications, 2 unread"),
        ("pt_BR", ("pt-BR", "ltr"), "Notificações, 2 não lidas"),
        ("ar", ("ar", "rtl"), "الإشعارات، غير المقروءة: 2"),
        ("ar-EG-u-nu-latn", ("ar-EG-u-nu-latn", "rtl"), "الإشعارات، غير المقروءة: 2"),
        ("pt_BR@euro", ("pt-BR", "ltr"), "Notificações, 2 não lidas"),
        ("en-GB", ("en-GB", "ltr"), "Notifications, 2 unread"),
        *[
            (locale, ("en", "ltr"), "Notifications, 2 unread")
            for locale in ["it", "he", "zh-TW", "zh_Hant", "zh_HK.UTF-8", "ru-Latn", "ar-Latn"]
        ],
    ],
)
def test_bell_is_in_the_readers_language_and_script_or_says_that_it_is_not(
    host, locale, markings, name
):
    host.notifier.locale_loader(lambda: locale)
    host.send(1, "a", "b")
    tags = Tags(render(host)).first
    assert tuple(map(tags["notification-bell"].get, ("lang", "dir"))) == markings
    assert tags["button"]["aria-label"] == name


@pytest.mark.parametrize("locale", ["zh", "zh-CN", "zh_SG", "zh-Hans-HK"])
def test_simplified_chinese_goes_by_several_names(host, locale):
    host.notifier.locale_loader(lambda: locale)
    assert Tags(render(host)).first["button"]["aria-label"] == "通知"


def test_bell_that_the_host_has_translated_is_marked_as_the_readers(host):
    host.notifier.locale_loader(lambda: "he")
    html = render(host, "{{ notification_bell(labels=own) }}", own=dict.fromkeys(LABELS, "א"))
    assert 'lang="he" dir="rtl"' in html


def test_locale_loader_that_fails_costs_the_page_only_its_language(host, caplog):
    host.notifier.locale_loader(lambda: session["never set"])
    host.notifier.add_type("reply", label="Replies")
    host.send(1, "a", actor=Actor(2, "Ann"))
    html = render(host, BELL + PAGES)
    assert "Mark all read" in html and '<bdi part="title">a</bdi>' in html
    assert "Could not tell the reader's language" in caplog.text


def test_every_label_is_in_the_catalogues():
    with (ROOT / "notifications/locale/de/LC_MESSAGES/notifications.po").open("rb") as file:
        ids = {each.id[1] if each.pluralizable else each.id for each in read_po(file)}
    assert set(LABELS.values()) - ids == set()


@pytest.mark.parametrize("loader_needs_it", [True, False])
def test_error_page_is_served_with_the_database_down(host, caplog, loader_needs_it):
    @sa.event.listens_for(host.engine, "before_cursor_execute", retval=True)
    def fail(connection, cursor, statement, parameters, *rest):
        return "SELECT * FROM gone", ()

    if not loader_needs_it:
        host.notifier.user_loader(lambda: 1)
    host.app.errorhandler(500)(lambda error: (render_template_string("Sorry" + BELL + PAGES), 500))
    with caplog.at_level(logging.WARNING):
        page = host.app.test_client().get("/page", headers={"X-User": "1"}).text
    assert "The bell could not use the database: no such table: gone. If this lasts" in caplog.text
    if loader_needs_it:
        assert page == "Sorry"
    else:
        assert Tags(page).options["cursor"] is None


@on_postgres_too
def test_tag_renders_in_a_session_whose_flush_failed(host):
    host.notifier.user_loader(lambda: 1)
    with host.app.test_request_context():
        host.db.session.execute(sa.insert(host.Order).values(id=1))
        host.db.session.add(host.Order(id=1))
        with pytest.raises(sa.exc.IntegrityError):
            host.db.session.flush()
        assert render_template_string(BELL).startswith('<notification-bell unread="0"')


@pytest.mark.databases("sqlite", "psycopg2", "psycopg")
@pytest.mark.parametrize("engine", [{}, {"isolation_level": "AUTOCOMMIT"}], ids=["plain", "auto"])
def test_tag_that_fails_leaves_the_hosts_writes_to_commit(make_host, engine):
    host = make_host(engine=engine)
    assert Tags(render(host)).options["cursor"] == "start"
    sql(host.url, "DROP TABLE notifications")
    with host.app.test_request_context(headers={"X-User": "1"}):
        host.db.session.execute(sa.insert(host.Order))
        assert Tags(render_template_string(BELL)).options["cursor"] is None
        host.db.session.commit()
    assert sql(host.url, "SELECT count(*) FROM orders") == [(1,)]


@pytest.mark.databases("psycopg2", "psycopg")
def test_tag_hides_no_error_that_aborts_the_hosts_transaction(host):
    host.notifier.user_loader(lambda: host.db.session.scalar(sa.text("SELECT id FROM gone")))
    with host.app.test_request_context():
        with pytest.raises(sa.exc.ProgrammingError):
            render_template_string(BELL)
        assert render_template_string(BELL) == ""  # as the error page would draw it
        host.notifier.user_loader(lambda: 1)
        assert Tags(render_template_string(BELL)).options["cursor"] is None


def test_every_script_and_stylesheet_is_served_gzipped(host):
    client = host.app.test_client()
    files = [*STATIC.rglob("*.js"), *STATIC.rglob("*.css")]
    assert len(files) >= 3
    for file in files:
        reply = client.get(
            asset_url(host, file.relative_to(STATIC).as_posix()),
            headers={"Accept-Encoding": "gzip"},
        )
        assert gzip.decompress(reply.data) == file.read_bytes()


def test_files_are_cached_only_under_their_own_version(host):
    client, url = host.app.test_client(), asset_url(host, "bell.js")
    reply = client.get(url)
    assert (reply.mimetype, reply.data) == ("text/javascript", (STATIC / "bell.js").read_bytes())
    assert reply.cache_control.immutable and reply.cache_control.max_age == 365 * 86_400
    other = client.get("/notifications/static/older/bell.js")
    assert (other.data, other.headers["Cache-Control"]) == (reply.data, "no-store")
    assert other.headers["Notifications-Version"] == url.split("/")[-2]


def test_cached_files_do_not_depend_on_the_session_cookie(host):
    host.app.before_request(lambda: session.update(seen=True))
    headers = host.app.test_client().get(asset_url(host, "bell.css")).headers
    assert (headers["Vary"], headers.get("Set-Cookie")) == ("Accept-Encoding", None)


def test_change_to_one_file_moves_them_all(host, monkeypatch):
    before = asset_url(host, "bell.js")
    change_static_file(monkeypatch, "bell.css")
    assert asset_url(host, "bell.js") != before


@pytest.mark.parametrize("name", ["types.d.ts", "missing.js", ".."])
def test_no_other_file_is_served(host, name):
    assert host.app.test_client().get(f"/notifications/static/any/{name}").status_code == 404


@on_postgres_too
def test_tags_of_one_request_follow_a_commit_and_a_change_of_user(host):
    def unread():
        return Tags(render_template_string(BELL)).options["unread"]

    host.call("notify", 1, "t")
    signed_in = [1]
    host.notifier.user_loader(lambda: signed_in[0])
    with host.app.test_request_context():
        assert unread() == 1
        host.notifier.notify(1, "another")
        host.db.session.commit()
        host.db.session.execute(sa.text("SELECT 1"))
        assert unread() == 2
        signed_in[0] = 2
        assert unread() == 0


def test_markup_that_is_kept_for_other_pages_has_nothing_of_this_one(host):
    def draw(user, base="", **values):
        request = {"headers": {"X-User": user}, "base_url": f"http://localhost{base}"}
        with host.app.test_request_context(**request):
            tag = "{{ notification_bell(nonce=nonce, headers={'X-Token': token}) }}"
            return render_template_string(tag, **{"nonce": None, "token": "", **values})

    first = draw("1", nonce="first-nonce", token="first-token")
    second = draw("2", nonce='a"b', token="second-token")
    assert "first-" not in second and Tags(second).first["script"]["nonce"] == 'a"b'
    assert Tags(first).options["account"] != Tags(second).options["account"]
    assert "nonce" not in draw("2")
    assert Tags(draw("2", "/shop")).first["link"]["href"].startswith("/shop/notifications/")
