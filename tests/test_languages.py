"""A declared type's text is made when it is read, in the reader's language."""

import threading

import pytest
import sqlalchemy as sa
from babel.messages import Catalog
from babel.messages.mofile import write_mo
from flask import current_app, g, has_request_context, render_template_string, request
from flask_babel import Babel, LazyString, gettext, lazy_gettext

from notifications import Actor, ConfigurationError, InvalidNotification

from .support.postgres import sql

pytestmark = pytest.mark.databases("sqlite")
GERMAN = {"%(names)s replied": "%(names)s: Antwort", "Replies": "Antworten", "Accept": "Annehmen"}


def asked_for():
    return request.headers.get("X-Language")


@pytest.fixture
def babel(host, tmp_path):
    catalog = Catalog("de")
    for english, german in GERMAN.items():
        catalog.add(english, german)
    (folder := tmp_path / "de/LC_MESSAGES").mkdir(parents=True)
    with (folder / "messages.mo").open("wb") as file:
        write_mo(file, catalog)
    Babel(host.app, default_translation_directories=str(tmp_path), locale_selector=asked_for)
    host.notifier.add_type("reply", label=lazy_gettext("Replies"), render=replied, group=True)


def replied(item, locale):
    return gettext("%(names)s replied", names=item.actor_names)


def reply(host, *names):
    for name in names:
        host.call("notify", 1, type="reply", actor=Actor(name, name))


def get(host, path, language):
    headers = {"X-User": "1", "X-Language": language}
    return host.app.test_client().get(f"/notifications/{path}", headers=headers).json


def title(host, language):
    return get(host, "items", language)["items"][0]["title"]


@pytest.mark.databases("sqlite", "psycopg2", "pymysql")
def test_one_users_two_streams_each_get_their_own_language(host, babel, server):
    english, german = (server.live_stream(1, headers={"X-Language": each}) for each in ("en", "de"))
    reply(host, "Ann")
    assert (english.titles(1), german.titles(1)) == (["Ann replied"], ["Ann: Antwort"])
    reply(host, "Bo")
    assert english.titles(1) == ["Bo and Ann replied"]
    assert german.titles(1) == ["Bo und Ann: Antwort"]
    replay = server.stream(1, "start", headers={"X-Language": "de"})
    assert replay.titles(1) == [title(host, "de")] == ["Bo und Ann: Antwort"]


def test_call_stores_the_default_language_whatever_the_senders_is(host, babel):
    with host.app.test_request_context(headers={"X-Language": "de"}):
        assert gettext("Replies") == "Antworten"
        host.notifier.notify(1, type="reply", actor=Actor(2, "Ann"))
        host.db.session.commit()
        assert gettext("Replies") == "Antworten", "the request's own language was changed"
    assert host.titles(1) == ["Ann replied"]
    # With no request, the selector would raise if it were asked.
    assert host.items(1)[0].title == "Ann replied"


def test_labels_are_the_readers_too(host, babel):
    host.notifier.action("invite", "accept", label=lazy_gettext("Accept"))(lambda user, item: None)
    host.call("notify", 1, "t", type="invite")
    for language, labels in [("en", ["Accept", "Replies"]), ("de", ["Annehmen", "Antworten"])]:
        [action] = get(host, "items", language)["items"][0]["actions"]
        [type] = get(host, "me/preferences", language)["types"]
        assert [action["label"], type["label"]] == labels


def test_label_that_fails_gives_way_to_the_name(host):
    host.notifier.action("invite", "accept", label=LazyString(lambda: 1 / 0))(
        lambda user, item: None
    )
    host.call("notify", 1, "t", type="invite")
    assert host.items(1)[0].actions == [{"name": "accept", "label": "accept"}]


def test_loader_comes_before_flask_babel_and_may_be_odd(host, babel):
    host.notifier.locale_loader(lambda: {"en": "de-AT", "de": None, "fr": "../xx"}[asked_for()])
    reply(host, "Ann", "Bo")
    assert title(host, "en") == title(host, "de") == "Bo und Ann: Antwort"
    assert title(host, "fr") == "Bo and Ann replied"


def test_with_another_library_or_none(host):
    host.notifier.add_type(
        "reply", render=lambda item, locale: f"{locale}: {item.actor_names}", group=True
    )
    reply(host, *"ABCDEFG")
    assert title(host, "ru") == "en: G, F and 5 others"
    host.notifier.locale_loader(asked_for)
    assert title(host, "de") == "de: G, F und 5 weitere Personen"
    assert host.items(1)[0].actor_names == "G, F and 5 others"


def test_name_in_another_script_is_isolated(host, babel):
    reply(host, "مريم")
    assert title(host, "en") == "\u2068مريم\u2069 replied"
    assert host.items(1)[0].actors[0]["name"] == "مريم"
    reply(host, "\u2069\u202eBo")  # its own controls would reach the rest of the sentence
    assert title(host, "en") == "Bo and \u2068مريم\u2069 replied"


def test_render_gets_the_calls_own_text_and_new_wording_reaches_old_items(host):
    wording = {"form": "Re: {}"}
    host.notifier.add_type("a", render=lambda item, locale: wording["form"].format(item.title))
    host.notifier.add_type(
        "b", render=lambda item, locale: (item.key, wording["form"].format(item.body))
    )
    host.call("notify", 1, "title", "body", type="a")
    host.call("notify", 1, body="body", type="b", key="key")
    wording["form"] = "On {}"
    texts = [(item.title, item.body) for item in host.items(1)]
    assert texts == [("key", "On body"), ("On title", "body")]


@pytest.mark.parametrize("result", [ZeroDivisionError("x\nforged"), "t" * 501, None, ("t", 7)])
def test_failing_render_affects_no_other_item_or_reader(host, server, caplog, result):
    def render(item, locale):
        if locale != "de" or not item.data["fails"]:
            return f"{locale} {item.data['n']}"
        item["title"] = "changed before it failed"
        if isinstance(result, Exception):
            raise result
        return result

    host.notifier.add_type("t", render=render)
    host.notifier.locale_loader(asked_for)
    german, french = (server.live_stream(1, headers={"X-Language": each}) for each in ("de", "fr"))
    for n in (1, 2, 3):
        host.call("notify", 1, type="t", data={"n": n, "fails": n < 3})
    assert german.titles(3) == ["en 1", "en 2", "de 3"]
    assert french.titles(3) == ["fr 1", "fr 2", "fr 3"]
    assert [item["title"] for item in get(host, "items", "de")["items"]] == ["de 3", "en 2", "en 1"]
    [warning] = [
        record.getMessage() for record in caplog.records if "render" in record.getMessage()
    ]
    assert "'t'" in warning and "\n" not in warning


@pytest.mark.databases("psycopg2")
@pytest.mark.parametrize("culprit", ["render", "loader"])
def test_query_that_fails_never_makes_the_hosts_commit_a_silent_rollback(host, culprit):
    session = host.db.session

    def text(who):
        if who == culprit and has_request_context():
            session.scalar(sa.select(host.Order.id / 0))
        return "en"

    host.notifier.add_type("t", render=lambda item, locale: text("render"))
    host.notifier.locale_loader(lambda: text("loader"))
    host.call("notify", 1, type="t")
    with host.app.test_request_context():
        session.add(host.Order())
        with pytest.raises(sa.exc.DataError):
            host.notifier.inbox(1)
    if culprit == "render":
        sql(host.url, "INSERT INTO orders DEFAULT VALUES")
        with host.app.test_request_context(headers={"X-User": "1"}):
            host.notifier.user_loader(lambda: 1)  # with no query, which would flush
            session.add(host.Order())
            render_template_string("{{ notification_inbox() }}")
            session.commit()
        assert sql(host.url, "SELECT count(*) FROM orders") == [(2,)]
        assert title(host, "de") == "en"


def test_selector_that_fails_on_our_routes_gives_the_default_language(host, babel, server, caplog):
    host.notifier.locale_loader(lambda: g.set_by_the_hosts_blueprint)
    stream = server.live_stream(1)
    reply(host, "Ann")
    assert stream.titles(1) == [title(host, "de")] == ["Ann replied"]
    assert get(host, "me/preferences", "de")["types"][0]["label"] == "Replies"
    assert "Could not tell the reader's language" in caplog.text


def test_errors_are_raised_at_the_call(host):
    host.notifier.add_type("t", render=lambda item, locale: item.data["title"])
    with pytest.raises(KeyError):
        host.call("notify", 1, type="t")
    with pytest.raises(InvalidNotification, match=r"render of the type 't'.*500"):
        host.call("notify", 1, type="t", data={"title": "t" * 501})
    with pytest.raises(InvalidNotification, match="render"):
        host.call("notify", 1, type="undeclared")
    assert host.titles(1) == []


def test_stored_text_stands_in_once_the_type_is_gone(host, make_host):
    host.notifier.add_type("t", render=lambda item, locale: ("title", "body"))
    host.call("notify", 1, type="t")
    [item] = make_host().items(1)
    assert (item.title, item.body) == ("title", "body")


def test_slow_render_holds_up_only_its_own_stream(host, server):
    go_on, contexts = threading.Event(), []

    def render(item, locale):
        if locale == "slow":
            contexts.append((current_app.name, has_request_context()))
            assert go_on.wait(30)
        return locale

    host.notifier.add_type("t", render=render)
    host.notifier.locale_loader(asked_for)
    slow, quick = (server.live_stream(1, headers={"X-Language": each}) for each in ("slow", "de"))
    for _ in range(2):
        host.call("notify", 1, type="t")
        assert quick.titles(1) == ["de"]
    go_on.set()
    assert slow.titles(2) == ["slow", "slow"] and contexts[0] == (host.app.name, False)


def test_host_that_declares_nothing_is_never_asked_for_a_locale(host, server):
    asked = []
    host.notifier.locale_loader(lambda: asked.append(True))
    stream = server.live_stream(1)
    host.send(1, "plain")
    assert stream.titles(1) == [title(host, "de")] == ["plain"]
    assert not asked


def test_bad_declarations_name_their_cause(host):
    notifier = host.notifier

    def handler(user_id, item):
        pass

    for _ in range(2):  # as an application factory does
        notifier.add_type("like", group=True, render=lambda item, locale: "t")
        for name in "abc":
            notifier.action("invite", name)(handler)
    for message, declare in {
        "already declared": lambda: notifier.add_type("like"),
        "name": lambda: notifier.add_type(""),
        r"\(item, locale\)": lambda: notifier.add_type("t", render=lambda item: "t"),
        "lazy_gettext": lambda: notifier.add_type("t", label=lambda: "t"),
        "list or a dict": lambda: notifier.add_type("t", channels="email"),
        "Take 'inbox' out": lambda: notifier.add_type("t", channels=["inbox"]),
        "True or False": lambda: notifier.add_type("t", channels={"email": "no"}),
        "'like' can't both": lambda: notifier.action("like", "a")(handler),
        "'invite' can't both": lambda: notifier.add_type("invite", group=True),
        "at most 3": lambda: notifier.action("invite", "d")(handler),
        "already has an action": lambda: notifier.action("invite", "a")(lambda user, item: None),
        r"\(user_id, item\)": lambda: notifier.action("t", "a")(lambda item: None),
    }.items():
        with pytest.raises(ConfigurationError, match=message):
            declare()


def test_page_keeps_its_language_and_a_request_cannot_make_one_up(host, babel):
    reply(host, "Ann")
    with host.app.test_request_context(headers={"X-User": "1", "X-Language": "de"}):
        signed = render_template_string("{{ notification_options().language }}")

    def asked_in_english(language):
        return get(host, f"items?language={language}", "en")["items"][0]["title"]

    assert asked_in_english(signed) == "Ann: Antwort"
    for made_up in ("de", "de.", f"de_AT{signed[2:]}", "de.é"):
        assert asked_in_english(made_up) == "Ann replied"
