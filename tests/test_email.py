"""The digest, through a real SMTP server, and its link to unsubscribe."""

import re
import socket
from datetime import datetime, timedelta, timezone

import pytest
from flask import redirect, request, url_for
from flask_babel import Babel
from flask_wtf.csrf import CSRFProtect
from itsdangerous import URLSafeSerializer
from jinja2 import DictLoader

from notifications import Actor, ConfigurationError, Recipient
from notifications.channels import EmailDigest
from notifications.testing import capture, run_due

from .support.away import run_in, waiting, with_channels
from .support.commands import run
from .support.host import host_environment
from .support.mail import PASSWORD, parse, smtp_server, tls_server
from .support.postgres import sql
from .support.servers import Gunicorn
from .support.system import free_port, wait_until

pytestmark = [
    pytest.mark.databases("sqlite"),
    pytest.mark.filterwarnings("ignore:Session.login_data:DeprecationWarning"),  # aiosmtpd's own
]
BASE = "https://forum.example"
SENDER = {"MAIL_DEFAULT_SENDER": "Forum <hello@forum.example>"}
NOW = {"delay": timedelta(0), "min_interval": timedelta(0)}


@pytest.fixture
def mailbox(stack):
    return stack.enter_context(smtp_server())


@pytest.fixture
def mailing(make_host):
    def make(config=(), channel=None, **settings):
        settings = {"background": False, "base_url": BASE, **settings}
        host = make_host(config={**SENDER, **dict(config)}, **settings)
        return with_channels(host, channel or EmailDigest(**NOW))

    return make


@pytest.fixture
def host(mailing, mailbox):
    return mailing(mailbox.config)


@pytest.fixture
def tls(tmp_path, monkeypatch):
    context, file = tls_server(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", file)
    return context


def bodies(message):
    return [message.get_body([kind]).get_content() for kind in ("plain", "html")]


def test_one_digest_after_15_minutes_with_starttls_and_a_login(mailing, stack, tls):
    mailbox = stack.enter_context(smtp_server(starttls=tls))
    host = mailing(mailbox.config, EmailDigest())
    host.send(1, "First", body="Its\nbody", url="/topics/7?a=1&b=ü x")
    host.send(1, "Second", url="https://other.example/x")
    host.send(1, "Third", url="http://[")
    host.send(2, "Only one")
    run_in(host, 14 * 60)
    assert not mailbox.accepted
    run_in(host, 15 * 60 + 1)
    digest, single = mailbox.messages
    assert (digest["Subject"], single["Subject"]) == ("3 new notifications", "Only one")
    assert (digest["From"], digest["To"]) == (SENDER["MAIL_DEFAULT_SENDER"], "1@example.com")
    assert mailbox.accepted[0].mail_from == "hello@forum.example" and mailbox.logins == 1
    text, html = bodies(digest)
    unsubscribe = digest["List-Unsubscribe"].strip("<>")
    links = [f"{BASE}/topics/7?a=1&b=%C3%BC%20x", "https://other.example/x", BASE, unsubscribe]
    assert re.findall(r"https://\S+", text) == links and "First\r\nIts body" in text
    assert re.findall('href="(.*?)"', html.replace("&amp;", "&")) == [f"{BASE}/", *links]
    assert digest["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    raw = mailbox.accepted[0].content
    assert f"\r\nList-Unsubscribe: <{unsubscribe}>\r\n".encode() in raw and raw.isascii()
    assert not [part.defects for part in digest.walk() if part.defects]

    host.send(1, "Later")
    run_in(host, 74 * 60)
    assert len(mailbox.accepted) == 2
    run_in(host, 76 * 60)
    assert mailbox.messages[2]["Subject"] == "Later"


def test_it_is_in_the_recipients_language_and_time_zone(host, mailbox):
    Babel(host.app, locale_selector=lambda: request.args["never asked"])
    people = {
        "1": {"locale": "de", "timezone": "Asia/Tokyo"},
        "2": {"locale": "ar", "timezone": timezone(timedelta(hours=-1), "X")},
        "3": {"locale": 'no"such', "timezone": "../no/such"},
    }
    host.notifier.recipient_loader(lambda id: Recipient(email="a@example.com", **people[id]))
    host.notifier.add_type("like", channels=["email"], render=lambda item, locale: f"in {locale}")
    for _ in range(2):
        host.call("notify_many", people, type="like")
    sql(host.url, "UPDATE notifications SET created_at = '2026-03-31 20:05:00.000000'")
    run_due(host.app)
    german, arabic, unknown = mailbox.messages
    assert german["Subject"] == "2 neue Mitteilungen"
    for body in bodies(german):
        assert "in de" in body and "1. Apr., 05:05 JST" in body and "Abbestellen" in body
    assert '<html lang="ar" dir="rtl">' in bodies(arabic)[1] and "19:05 X" in bodies(arabic)[1]
    assert "Mar 31, 20:05 UTC" in bodies(unknown)[0] and 'no"such' not in bodies(unknown)[1]


def test_text_adds_no_header_and_no_markup(host, mailbox):
    titles = [
        "a\r\nBcc: x@example.com\r\n\r\n<b>",
        "=?utf-8?q?a=0D=0ABcc:_x@example.com?=",
        "ü\u2028Bcc: x\x85\x0b<b>" + "😀" * 400,
        " ",
    ]
    host.notifier.add_type("by", channels=["email"], render=lambda item, _: f"{item.actor_names}.")
    for user, title in enumerate(titles):
        host.send(user, title, body="<script>\n.\nQUIT", url='/"><b>')
    host.call("notify", 9, type="by", actor=Actor(8, "<b>\nBcc: x@example.com"))
    run_due(host.app)
    assert len(mailbox.recipients) == 5
    for envelope, message in zip(mailbox.accepted, mailbox.messages, strict=True):
        assert message.keys() == mailbox.messages[3].keys() and "Bcc" not in message
        assert not re.search("<b>|<script>", bodies(message)[1])
        assert max(map(len, envelope.content.split(b"\r\n"))) < 200
    subjects = [message["Subject"] for message in mailbox.messages]
    assert subjects[:2] == ["a Bcc: x@example.com <b>", titles[1]] and subjects[3] == "Notification"
    assert subjects[2].startswith("ü Bcc: x <b>😀") and subjects[2].endswith("😀…")


def test_bad_or_missing_address_affects_nobody_else(host, mailbox):
    addresses = [None, "", "nobody", "a@example.com\r\nBcc: b@example.com", "a@example.com, b@x.y"]
    addresses += ["A <a@example.com>", "ü@example.com", "a@..", "=?utf-8?q?=0A?=@example.com"]
    addresses += ["a" * 300 + "@example.com", " O'Neil+x@bücher.example\n"]
    host.notifier.recipient_loader(lambda id: Recipient(email=addresses[int(id)]))
    host.call("notify_many", range(len(addresses)), "t")
    run_due(host.app)
    assert mailbox.recipients == ["O'Neil+x@xn--bcher-kva.example"] and not waiting(host)


def test_4xx_and_a_hang_are_retried_with_the_same_id(host, mailbox, tune):
    tune({"smtp timeout": 1})
    answers = [("DATA", "451 Later"), ("RCPT", "450 Busy"), ("RCPT", "hang"), ("RCPT", None)]
    for user, (command, answer) in enumerate(answers):
        mailbox.answers[command, f"{user}@example.com"] = answer
    host.call("notify_many", range(4), "t")
    run_due(host.app)
    assert mailbox.recipients == ["3@example.com"] and waiting(host) == 3
    mailbox.answers.clear()
    run_in(host, 29)
    assert mailbox.recipients == [f"{user}@example.com" for user in range(4)]
    ids = [(each.rcpt_tos[0], parse(each.content)["Message-ID"]) for each in mailbox.envelopes]
    assert (len(ids), len(set(ids)), len({id for _, id in ids})) == (5, 4, 4)


OF_THE_SITE = [
    ("RCPT", "530 Log in"),
    ("RCPT", "554 5.7.1 <a@example.com>: Relay access denied"),
    ("RCPT", "550 relay not permitted"),
    ("RCPT", "550 5.4.5 Daily user sending quota exceeded"),
    ("RCPT", "550 5.1.0 <hello@forum.example>: Sender address rejected: User unknown"),
    ("RCPT", "550 Sender verify failed: unknown user"),
    ("RCPT", "550 5.1.8 Access denied, bad outbound sender"),
    ("RCPT", "554 5.7.1 Client host [192.0.2.1] blocked"),
    ("RCPT", "550 Mailbox unavailable"),
    ("RCPT", "550 5.1.1 <hello@forum.example>: User unknown"),
    ("RCPT", "550 5.1.2 Sender domain not found"),
    ("RCPT", "550 5.1.1 Unable to relay"),
    ("RCPT", "535 Invalid user"),
    ("RCPT", "552 5.2.2 Sending quota exceeded"),
    ("DATA", "554 5.6.0 Account suspended"),
    ("DATA", "550 5.1.1 From address does not exist"),
    ("DATA", "550 5.4.5 Daily sending quota exceeded"),
    ("DATA", "554 5.2.2 mailbox full"),
    ("DATA", "554 5.2.252 SendAsDenied"),
    ("DATA", "554 Message rejected: Email address is not verified"),
    ("DATA", "550 5.7.26 Unauthenticated email is not accepted"),
]
OF_THIS_MAIL = [
    ("RCPT", "550 5.1.1 <a@example.com>: Recipient address rejected: User unknown"),
    ("RCPT", "550 No such user"),
    ("RCPT", "550 5.1.1 User unknown in relay recipient table"),
    ("RCPT", "553 5.1.3 Bad recipient address syntax"),
    ("RCPT", "550 5.2.1 The account is disabled"),
    ("DATA", "552 5.3.4 Message size exceeds fixed limit"),
    ("DATA", "552 Message too large"),
    ("DATA", "554 5.6.0 Corrupt message content"),
]


def test_only_a_refusal_of_this_address_or_this_message_is_final(host, mailbox):
    for user, (command, answer) in enumerate(OF_THE_SITE + OF_THIS_MAIL):
        mailbox.answers[command, f"{user}@example.com"] = answer
    host.call("notify_many", range(len(mailbox.answers)), "t")
    run_due(host.app)
    failed = rf"warn +outbox .*failed for {len(OF_THE_SITE)}\. .* answered 5"
    assert re.search(failed, run(host.app, "doctor").output)
    mailbox.answers.clear()
    run_in(host, 29)
    assert mailbox.recipients == sorted(f"{n}@example.com" for n in range(len(OF_THE_SITE)))
    assert not waiting(host)


@pytest.mark.databases("sqlite", "psycopg2", "pymysql")
def test_count_is_true_past_100_and_a_link_leads_to_the_rest(mailing, mailbox):
    host = mailing(mailbox.config, EmailDigest(inbox_url="/inbox", **NOW))
    host.call("mark_read", 1, host.send(1, "read"))
    host.send(1, "on no channel", type="other")
    host.send(1, *[f"item {n}." for n in range(150)])
    run_due(host.app)
    [message] = mailbox.messages
    text, html = bodies(message)
    assert message["Subject"] == "150 new notifications" and ">150 new notifications</h1>" in html
    assert re.findall(r"item (\d+)", text) == [str(n) for n in range(50, 150)]
    assert f"See 50 more: {BASE}/inbox" in text
    assert re.search(f'href="{BASE}/inbox"[^>]*>See 50 more<', html)


@pytest.mark.parametrize("letter", ["ж", "😀", "<"])
def test_html_stays_under_gmails_clip_and_counts_what_it_leaves_out(host, mailbox, letter):
    host.send(1, *[f"{n}. {letter * 200}" for n in range(100)], body=letter * 400)
    run_due(host.app)
    [message] = mailbox.messages
    html = bodies(message)[1]
    assert 80_000 < len(message.get_body(["html"]).as_bytes()) < 102_000 > len(html.encode())
    [more] = map(int, re.findall(r"See (\d+) more", html))
    assert re.findall(r">(\d+)\. ", html) == [str(n) for n in range(more, 100)]
    assert message["Subject"] == "100 new notifications" and "Unsubscribe" in html


def test_domains_are_spelt_by_idna_2008(mailing, mailbox):
    sender = {"MAIL_DEFAULT_SENDER": "a@faß.example"}
    host = mailing({**mailbox.config, **sender}, base_url="https://Straße.example:8443/ü")
    addresses = [
        "anna@straße.example",
        "a@βόλος.example",
        "a@BÜCHER。example",
        "a@a\u200db.example",
    ]
    host.notifier.recipient_loader(lambda id: Recipient(email=addresses[int(id)]))
    host.call("notify_many", range(4), "t")
    run_due(host.app)
    assert [each.rcpt_tos[0] for each in mailbox.accepted] == [
        *("anna@xn--strae-oqa.example", "a@xn--nxasmm1c.example", "a@xn--bcher-kva.example")
    ]
    assert mailbox.accepted[0].mail_from == "a@xn--fa-hia.example"
    assert link_of(mailbox.messages[0]).startswith("https://xn--strae-oqa.example:8443/%C3%BC/")


@pytest.mark.parametrize(
    ("locale", "markings", "word"),
    [
        ("zh-TW", 'lang="en" dir="ltr"', "Unsubscribe"),
        ("he", 'lang="en" dir="ltr"', "Unsubscribe"),
        ("pt_BR", 'lang="pt-BR" dir="ltr"', "Cancelar"),
    ],
)
def test_lang_and_dir_describe_our_text(host, mailbox, locale, markings, word):
    host.notifier.recipient_loader(lambda id: Recipient(email="a@example.com", locale=locale))
    host.send(1, "t")
    run_due(host.app)
    page = host.app.test_client().get(link_of(mailbox.messages[0])).text
    for html in (bodies(mailbox.messages[0])[1], page):
        assert f"<html {markings}>" in html and word in html


def test_password_leaves_the_machine_only_over_verified_tls(mailing, stack, tls, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: resolve("127.0.0.1", *rest))

    def send(mailbox, name):
        config = {**mailbox.config, "MAIL_SERVER": name, "MAIL_USE_TLS": False}
        return run(mailing(config).app, "test", "email", "1").output

    plain = stack.enter_context(smtp_server(login=True))
    assert re.search("no STARTTLS.*MAIL_USE_SSL", send(plain, "mail.test")) and not plain.logins
    assert "Sent" in send(plain, "localhost") and "Sent" in send(plain, "127.0.0.1")
    secure = stack.enter_context(smtp_server(starttls=tls))
    assert "Hostname mismatch" in send(secure, "other.test") and not secure.logins
    assert "Sent" in send(secure, "mail.test") and secure.logins == 1


def test_hosts_code_can_use_url_for(mailing, mailbox):
    host = mailing(mailbox.config, base_url=f"{BASE}/site")
    host.app.jinja_env.filters["absolute"] = lambda name: url_for(name, _external=True)
    own = {"sse_notifications/digest.html": "{{ url_for('page', a=1) }} {{ 'page'|absolute }}"}
    host.app.jinja_loader = DictLoader(own)
    host.send(1, "t")
    run_due(host.app)
    assert run(host.app, "test", "email", "1").exit_code == 0
    pages = [bodies(message)[1].strip() for message in mailbox.messages]
    assert pages == [f"{BASE}/site/page?a=1 {BASE}/site/page"] * 2


def test_connection_that_the_server_has_dropped_is_replaced(host, mailbox):
    @host.notifier.recipient_loader
    def recipient(user_id):
        if mailbox.accepted:
            mailbox.loop.call_soon_threadsafe(mailbox.last_connection.transport.close)
            wait_until(lambda: mailbox.last_connection.transport is None)
        return Recipient(email="a@example.com")

    host.call("notify_many", [1, 2], "t")
    run_due(host.app)
    assert len(mailbox.accepted) == 2


@pytest.mark.parametrize("kind", ["starttls", "ssl_context"])
def test_certificate_is_verified(mailing, stack, tls, kind, monkeypatch):
    mailbox = stack.enter_context(smtp_server(**{kind: tls}))
    assert run(mailing(mailbox.config).app, "test", "email", "1").exit_code == 0
    by_name = mailing({**mailbox.config, "MAIL_SERVER": "localhost"})
    assert "Hostname mismatch" in run(by_name.app, "test", "email", "1").output
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "verify failed" in run(mailing(mailbox.config).app, "test", "email", "1").output
    assert len(mailbox.accepted) == 1


def test_wrong_password_or_a_server_that_is_down_loses_nothing(
    mailing, stack, tls, mailbox, caplog
):
    strict = stack.enter_context(smtp_server(starttls=tls))
    mailing().send(1, "t")
    for turn, config in enumerate(
        [
            {**strict.config, "MAIL_PASSWORD": "wrong"},
            {**strict.config, "MAIL_PORT": free_port()},
            {**strict.config, "MAIL_PORT": mailbox.config["MAIL_PORT"]},  # which offers no STARTTLS
            strict.config,
        ]
    ):
        assert not strict.accepted and not mailbox.accepted
        run_in(mailing(config), 600 * turn)
    ours = "".join(r.getMessage() for r in caplog.records if r.name == "notifications")
    assert len(strict.accepted) == 1 and "answered 535" in ours and PASSWORD not in ours


def test_send_takes_the_place_of_smtp_and_tests_send_nothing(mailing, mailbox):
    sent = []
    host = mailing(
        {"MAIL_DEFAULT_SENDER": ("Forüm", "a@b.example")}, EmailDigest(sent.append, **NOW)
    )
    host.send(1, "a")
    run_due(host.app)
    assert (sent[0]["From"], sent[0]["Subject"]) == ("Forüm <a@b.example>", "a")
    host = mailing({**mailbox.config, "TESTING": True})
    host.send(1, "b")
    with capture(host.app) as captured:
        run_due(host.app)
    assert captured.deliveries[0].message["Subject"] == "b" and not mailbox.envelopes
    assert "Not sent, as MAIL_SUPPRESS_SEND" in run(host.app, "test", "email", "1").output
    assert "due on 'email' is dropped" in run(host.app, "doctor").output
    with pytest.raises(ConfigurationError, match="run_due"):
        EmailDigest().deliver(Recipient(), [])


def test_hosts_templates_take_the_place_of_ours(host, mailbox):
    host.app.context_processor(lambda: request.args["there is no request"])
    host.app.jinja_env.globals["brand"] = "ACME"
    own = {
        "subject.txt": "{{ brand }}:\n{{ items|length }}",
        "digest.html": "{% for i in items %}{{ i.title }} {{ link(i) }}{% endfor %} {{ lang }}",
        "unsubscribe.html": "{{ brand }} {{ step }}",
    }
    host.app.jinja_loader = DictLoader({f"sse_notifications/{k}": v for k, v in own.items()})
    host.send(1, "<a>", url="/x")
    run_due(host.app)
    [message] = mailbox.messages
    text, html = bodies(message)
    assert (message["Subject"], html.strip()) == ("ACME: 1", f"&lt;a&gt; {BASE}/x en")
    assert "<a>" in text and host.app.test_client().get(link_of(message)).text == "ACME ask"


def link_of(message):
    return message["List-Unsubscribe"].strip("<>")


@pytest.mark.databases("sqlite", "psycopg2")
def test_link_unsubscribes_its_user_from_email_signed_out_and_only_on_a_post(mailing, mailbox):
    host = mailing({**mailbox.config, "WTF_CSRF_CHECK_DEFAULT": False})
    host.app.before_request(CSRFProtect(host.app).protect)
    host.notifier.recipient_loader(lambda id: Recipient(email="a@example.com", locale="de"))
    host.send("ann/é", "t")
    run_due(host.app)
    host.call("notify_many", ["ann/é", 2], "waiting")
    link, client = link_of(mailbox.messages[0]), host.app.test_client()

    def has_email():
        return [host.call("preferences", user)["info"]["email"] for user in ("ann/é", 2)]

    page = client.get(link)
    assert '<form method="post">' in page.text and "Abbestellen" in page.text
    assert client.head(link).status_code == 200 and page.headers["Cache-Control"] == "no-store"
    assert client.get(re.search('href="(.*?css)"', page.text)[1]).status_code == 200
    prefix, _, token = link.rpartition("/")
    for_user_2 = URLSafeSerializer("test").dumps(["email", "2", "en"])  # for another purpose
    for bad in (for_user_2, f"{for_user_2.split('.')[0]}.{token.split('.')[-1]}", token[:-3], "é"):
        assert client.post(f"{prefix}/{bad}").status_code == 404
    assert has_email() == [True, True]

    host.app.config.update(SECRET_KEY="new", SECRET_KEY_FALLBACKS=["test"])
    for headers in ({}, {"X-User": "2"}):
        reply = client.post(link, data={"List-Unsubscribe": "One-Click"}, headers=headers)
        assert reply.status_code == 200 and has_email() == [False, True]
    assert '<a href="/">Forum</a>' in reply.text
    assert client.get(link).text == reply.text and "<form" not in reply.text  # it asks no more
    assert host.call("preferences", "ann/é")["info"]["inbox"]
    run_due(host.app)
    assert len(mailbox.accepted) == 2


def test_doctor_names_what_is_missing(mailing, caplog):
    for config, settings, message in [
        ({}, {"base_url": None}, "NOTIFICATIONS_BASE_URL"),
        ({"MAIL_DEFAULT_SENDER": ""}, {}, "Set MAIL_DEFAULT_SENDER"),
        ({"MAIL_DEFAULT_SENDER": "Forum"}, {}, "MAIL_DEFAULT_SENDER must be"),
        ({"MAIL_PORT": "smtp"}, {}, "MAIL_PORT must be"),
        ({"MAIL_USE_TLS": 1, "MAIL_USE_SSL": "yes"}, {}, "both set"),
    ]:
        app = mailing(config, **settings).app
        for command in (["doctor"], ["work", "--once"]):
            result = run(app, *command)
            assert result.exit_code == 1 and message in result.output
    for url in ("forum.example", "https://forum.example/?a", "https://a\nb", 5):
        with pytest.raises(ConfigurationError, match="NOTIFICATIONS_BASE_URL must be"):
            mailing(base_url=url)
    walled = mailing(background=True, config={"MAIL_PORT": free_port()})
    walled.app.before_request(lambda: redirect("/login"))
    assert "answers the link to unsubscribe with 302" in run(walled.app, "doctor").output
    assert mailing(background=True, base_url=None).app.test_client().get("/page").status_code == 200
    assert "The channel 'email' can send nothing" in caplog.text


def test_preloaded_gevent_workers_send_it_with_no_setting_for_that(mailing, stack, tls):
    mailbox = stack.enter_context(smtp_server(starttls=tls))
    host = mailing()
    host.call("notify_many", range(25), "t", deliver_at=datetime.now(timezone.utc))
    env = host_environment(host.url, base_url=BASE, config={**SENDER, **mailbox.config})
    app = "tests.support.away:from_environment()"
    with Gunicorn(app, "--preload", env={**env, "TEST_CHANNEL": "email"}, workers=2) as server:
        wait_until(lambda: not waiting(host), lambda: server.log)
        assert "Warning" not in server.log
    assert mailbox.recipients == sorted(f"{user}@example.com" for user in range(25))
