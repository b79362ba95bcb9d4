"""Web Push, through a push service on loopback. browser/test_push.py has it in Firefox."""

import json
import logging
import re
import time
from datetime import datetime, timedelta, timezone

import flask_login
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from flask import abort, redirect, render_template_string, request, session

from notifications import Actor, ConfigurationError, Recipient
from notifications.channels import WebPush
from notifications.testing import capture

from .conftest import DATABASES
from .support.away import run_in, waiting, with_channels
from .support.commands import run
from .support.internals import intercept
from .support.mail import tls_server
from .support.postgres import sql
from .support.push import (
    CURVE,
    SETTINGS,
    PushService,
    Subscriber,
    decode,
    decrypt,
    encode,
    verified_claims,
)

only = pytest.mark.databases
pytestmark = [only("sqlite"), pytest.mark.long_on_postgres]
everywhere = pytest.mark.databases(*DATABASES)


@pytest.fixture
def service(stack):
    return stack.enter_context(PushService())


@pytest.fixture
def pushing(make_host, service):
    def make(origins=(service.origin,), **settings):
        host = make_host(**{"background": False, **SETTINGS, **settings})
        with_channels(host, WebPush(origins))
        host.notifier.add_type("like", channels=["push"], group=True)
        return host

    return make


@pytest.fixture
def host(pushing):
    return pushing()


class Browser(Subscriber):
    def __init__(self, host, service, user=1, client=None):
        super().__init__(service)
        self.client, self.user = client or host.app.test_client(), user

    def post(self, route, body):
        headers = {"X-User": str(self.user)}
        return self.client.post(f"/notifications/me/{route}", json=body, headers=headers)

    def register(self, **more):
        return self.post("devices", {**self.json, **more}).json["push"]


@pytest.fixture
def browser(host, service):
    """Makes one in which the user has turned push on."""

    def make(user=1):
        made = Browser(host, service, user)
        assert made.register() == "on"
        return made

    return make


def ago(**span):
    return f"{datetime.now(timezone.utc) - timedelta(**span):%Y-%m-%d %H:%M:%S.000000}"


def push(host, user, *titles, **options):
    ids = host.send(user, *titles, **options)
    run_in(host, 11)
    return ids


def test_the_tests_decryptor_reads_the_example_of_rfc_8291():
    number = int.from_bytes(decode("q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94"), "big")
    body = decode(
        "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS"
        "6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qu"
        "lcy4a-fN"
    )
    plain = decrypt(body, ec.derive_private_key(number, CURVE), decode("BTBZMqHH6r4Tts7J_aSIgg"))
    assert plain == b"When I grow up, I want to be a watermelon"


@everywhere
def test_each_of_the_users_devices_gets_it_encrypted_and_signed(host, browser, service):
    phone, laptop, others = browser(), browser(), browser(2)
    [id] = host.send(1, "Héllo <b>", body="b", url="/x", actor=Actor(5, "Ann", "/ann.png"))
    host.send(3, "has no device")
    run_in(host, 5)
    assert not service.posts and waiting(host) == 1
    run_in(host, 11)
    [message] = phone.messages
    assert laptop.messages == [message] and not others.posts
    assert [message[key] for key in ("title", "body", "url", "icon")] == [
        *("Héllo <b>", "b", "/x", "/ann.png")
    ]
    assert message["item"]["id"] == id
    headers = phone.posts[0].headers
    claims = verified_claims(headers["Authorization"])
    assert (claims["aud"], claims["sub"]) == (service.origin, SETTINGS["vapid_contact"])
    assert 3600 < claims["exp"] - time.time() < 86_400
    assert (headers["Content-Encoding"], headers["TTL"]) == ("aes128gcm", "86400")
    assert headers["Urgency"] == "high"
    assert headers["Authorization"] == laptop.posts[0].headers["Authorization"]
    with host.app.test_request_context(headers={"X-User": "1"}):
        options = json.loads(render_template_string("{{ notification_options()|tojson }}"))
    assert options["push"]["key"] == claims["k"]


def test_group_replaces_its_push_and_a_burst_is_one_summary(host, browser):
    phone = browser()
    host.notifier.recipient_loader(lambda user_id: Recipient(locale="de"))
    push(host, 1, "1 like", type="like")
    push(host, 1, "2 likes", type="like")
    host.send(1, "3 likes", type="like")
    push(host, 1, *"abcde")
    first, second, summary = phone.messages
    assert first["tag"] == second["tag"] == phone.posts[1].headers["Topic"] != summary["tag"]
    assert (summary["title"], summary["body"]) == ("6 neue Mitteilungen", "e\nd\nc\nb")
    assert summary["replaces"] == [first["tag"]] and "item" not in summary


def test_longest_items_fit(host, browser):
    phone = browser()
    for text in ("😀", '"', "\x01"):
        url = "/" + "😀" * 2047
        longest = {"body": text * 10_000, "url": url, "actor": Actor(5, text * 255, url)}
        push(host, 1, text * 500, **longest)
    signed = Actor(5, "Ann", "/a.png?" + "s" * 1500)
    push(host, 1, "😀" * 500, body="😀" * 10_000, url="/" + "a" * 500, actor=signed)
    for number in range(100):
        host.send(1, "😀" * 500, type="like", subject=str(number))
    run_in(host, 11)
    assert [post.status for post in phone.posts] == [201] * 5
    assert max(len(post.body) for post in phone.posts) < 2800  # Firefox for Android's limit
    assert ["url" in message for message in phone.messages] == [False] * 3 + [True] * 2


@everywhere
def test_what_a_visible_tab_has_shown_is_not_pushed(host, browser):
    phone, others = browser(), browser(2)
    host.send(2, "another's")
    _, shown, _ = host.send(1, "a", "b", "c")
    assert phone.post("seen", {"up_to": shown}).json == {"unread": 3}
    assert phone.post("seen", {"up_to": "x"}).status_code == 400
    run_in(host, 11)
    assert (phone.titles, others.titles) == (["c"], ["another's"])


@only("pymysql")
def test_users_whose_ids_look_alike_get_only_their_own(host, browser):
    users = ["ann", "Ann", "änn"]
    phones = [browser(user) for user in users]
    for user in [*users, "ann "]:
        host.send(user, f"for {user}")
    run_in(host, 11)
    assert [phone.titles for phone in phones] == [[f"for {user}"] for user in users]


@everywhere
def test_retry_leaves_out_the_devices_that_took_it(host, browser, tune, caplog):
    tune({"push timeout": 0.5})
    caplog.set_level(logging.DEBUG)
    good, failing, hung, refusing = devices = [browser() for _ in range(4)]
    for device, answer in [(failing, 500), (hung, "hang"), (refusing, 400)]:
        device.answer(answer)
    push(host, 1, "a")
    hung.answer(201)
    host.send(1, "b")
    run_in(host, 60)
    failing.answer(201)
    run_in(host, 200)
    assert good.titles == ["a", "b"] and failing.titles == hung.titles == ["2 new notifications"]
    assert len(refusing.posts) == 2 and not waiting(host)
    secrets = [text for each in devices for text in (each.path, *each.json["keys"].values())]
    assert "will try again" in caplog.text
    assert not [text for text in [*secrets, SETTINGS["vapid_key"]] if text in caplog.text]


def test_urgent_push_has_its_icon_and_hides_no_older_one_from_any_device(host, browser):
    host.notifier.add_type("alarm", channels=["push"], urgent=True, icon="/alarm.png")
    good, failing = browser(), browser()
    failing.answer(500)
    host.send(1, "older")
    host.send(1, "fire", type="alarm")
    run_in(host, 0)
    assert [(each["title"], each["icon"]) for each in good.messages] == [("fire", "/alarm.png")]
    failing.answer(201)
    run_in(host, 100)
    assert good.titles == failing.titles == ["fire", "older"]


def test_retry_after_is_heeded_and_a_redirect_is_not_followed(host, browser, service):
    phone = browser()
    phone.answer((429, {"Retry-After": "600"}))
    push(host, 1, "a")
    run_in(host, 500)
    for turn, status in enumerate((302, 307), 1):
        phone.answer((status, {"Location": "/elsewhere"}))
        run_in(host, 700 * turn)
    assert [post.status for post in service.posts] == [429, 302, 307] and waiting(host)


def test_summary_has_the_true_count_and_says_which_language_it_is_in(host, browser):
    phone = browser()
    host.notifier.recipient_loader(lambda user_id: Recipient(locale="he"))
    push(host, 1, *["t"] * 130)
    [message] = phone.messages
    assert [message[key] for key in ("title", "lang", "dir")] == [
        "130 new notifications",
        "en",
        "ltr",
    ]


def test_push_that_a_service_finds_too_large_goes_again_without_its_extras(host, browser, service):
    phone, service.most_bytes = browser(), 1000
    push(host, 1, "a", url="/" + "x" * 1500)
    assert [post.status for post in phone.posts] == [413, 201] and phone.titles == ["a"]


@everywhere
@pytest.mark.parametrize("status", [400, 413])
def test_each_devices_refusal_is_reported_with_the_services_reason(host, browser, caplog, status):
    good, bad = browser(), browser()
    bad.answer((status, {}, f'{{"reason": "BadThing\x1b",\n"url": "{bad.path}"}}'))
    push(host, 1, "a")
    test, doctor = run(host.app, "test", "push", "1"), run(host.app, "doctor").output
    assert good.titles == ["a", "A test notification"] and not waiting(host)
    assert test.exit_code == 1 and "took it" in test.output and "Sent to" not in test.output
    for said in (caplog.text, test.output, doctor):
        assert re.search(f"answered {status} .*BadThing", said) and bad.path not in said
    bad.answer(201)
    push(host, 1, "b")
    assert "BadThing" not in run(host.app, "doctor").output
    assert run(host.app, "test", "push", "1").output.count("took it") == 2


@everywhere
def test_device_that_keeps_refusing_our_key_is_given_up_until_it_renews(host, browser):
    changed, blip, apple = browser(), browser(2), browser(3)
    changed.answer(403)
    blip.answer(403)
    apple.answer((403, {}, '{"reason": "BadJwtToken"}'))  # which is the site's own fault
    host.call("notify_many", [1, 2, 3], "a")
    for hour in range(1, 8):
        run_in(host, 3600 * hour)
        blip.answer(201)
    apple.answer(201)
    host.send(1, "b")
    run_in(host, 3600 * 9)
    assert len(changed.posts) == 4 and changed.register(renews=True) == "expired"
    assert "did not take their last push" in run(host.app, "doctor").output
    assert blip.titles == apple.titles == ["a"] and not waiting(host)


@everywhere
def test_expired_and_long_unseen_devices_are_deleted(host, browser):
    def users():
        return sorted(
            user for (user,) in sql(host.url, "SELECT user_id FROM sse_notifications_devices")
        )

    browser(1).answer(410)
    browser(2)
    push(host, 1, "a")
    for days, left in [(29, ["1", "2"]), (31, ["2"]), (401, [])]:
        run_in(host, days * 86_400)
        assert users() == left


@pytest.mark.parametrize(
    "contact", ["admin@localhost", "https://localhost:5000", "a@site.local", "https://127.0.0.1/"]
)
def test_doctor_fails_a_contact_that_apple_refuses(pushing, contact):
    assert re.search(
        "FAIL +channels .*Apple", run(pushing(vapid_contact=contact).app, "doctor").output
    )


SIGHTINGS = {
    "a read": lambda client, headers: client.get("/notifications/badge", headers=headers),
    "a write": lambda client, headers: client.post("/notifications/read", json={}, headers=headers),
    "a stream": lambda client, headers: client.get("/notifications/subscribe", headers=headers),
    "a page": lambda client, headers: client.get("/bell", headers=headers),
}


@everywhere
@pytest.mark.parametrize("user", [{}, {"X-User": "admin"}], ids=["signed out", "someone else"])
@pytest.mark.parametrize("sighting", SIGHTINGS)
def test_push_pauses_while_the_browser_is_not_its_users(host, browser, sighting, user):
    host.app.add_url_rule(
        "/bell", "bell", lambda: render_template_string("{{ notification_bell() }}")
    )
    here, elsewhere = browser(), browser()
    host.send(1, "was waiting")
    SIGHTINGS[sighting](here.client, user).close()
    run_in(host, 11)
    assert (here.titles, elsewhere.titles) == ([], ["was waiting"])
    assert "until its user signs in there again" in run(host.app, "test", "push", "1").output
    here.user = "admin"
    assert here.register(renews=True) == "off"
    here.client.get("/notifications/badge", headers={"X-User": "1"})
    push(host, 1, "back")
    assert here.titles == ["back"]


@pytest.mark.parametrize("wall", ["hook", "loader"])
def test_push_pauses_when_the_host_turns_the_browser_away_itself(host, browser, wall):
    if wall == "hook":
        host.app.before_request(lambda: None if "X-User" in request.headers else redirect("/in"))
    else:
        host.notifier.user_loader(lambda: request.headers.get("X-User") or abort(401))
    phone = browser()
    phone.client.get("/notifications/static/push/push-worker.js")
    push(host, 1, "a")
    phone.client.get("/notifications/badge")
    push(host, 1, "b")
    assert phone.titles == ["a"]


@pytest.mark.parametrize("declared", [False, True])
def test_push_pauses_once_a_login_can_have_run_out(make_host, service, declared):
    lifetime = timedelta(hours=2)
    config = {} if declared else {"PERMANENT_SESSION_LIFETIME": lifetime}
    host = make_host(background=False, config=config, **SETTINGS)
    with_channels(host, WebPush([service.origin], login_lifetime=lifetime if declared else None))
    (phone := Browser(host, service)).register()
    for title, minutes in [("in time", 110), ("too late", 121)]:
        sql(host.url, "UPDATE sse_notifications_devices SET used_at = :t", t=ago(minutes=minutes))
        push(host, 1, title)
    assert int(phone.posts[0].headers["TTL"]) < 600
    phone.client.get("/notifications/badge", headers={"X-User": "1"})
    push(host, 1, "back")
    assert phone.titles == ["in time", "back"]
    with pytest.raises(ConfigurationError, match="login_lifetime must be a timedelta"):
        WebPush(login_lifetime=3600)


def test_browser_that_was_seen_lately_costs_no_write_and_one_without_push_no_query(
    host, browser, statements
):
    for client, expected in [(browser().client, ["SELECT"]), (host.app.test_client(), [])]:
        with statements(host) as seen:
            client.get("/notifications/badge", headers={"X-User": "1"})
        assert [each.split()[0] for each in seen if "_devices" in each] == expected


def test_services_certificate_is_verified(pushing, stack, tmp_path, monkeypatch):
    context, file = tls_server(tmp_path)
    service = stack.enter_context(PushService(context))
    host = pushing([service.origin])
    (phone := Browser(host, service)).register()
    assert "verify failed" in run(host.app, "test", "push", "1").output
    monkeypatch.setenv("SSL_CERT_FILE", file)
    assert run(pushing([service.origin]).app, "test", "push", "1").exit_code == 0
    assert phone.titles == ["A test notification"]
    assert "signed in to no browser with push" in run(host.app, "test", "push", "2").output


@everywhere
def test_expired_subscription_is_left_alone_until_its_browser_renews_it(host, browser, service):
    old = browser()
    old.answer(410)
    push(host, 1, "a")
    push(host, 1, "b")
    assert len(old.posts) == 1 and not waiting(host) and old.register(renews=True) == "expired"
    by_cookie = Browser(host, service, client=old.client)
    assert by_cookie.register(renews=True) == "on"
    by_worker = Browser(host, service)
    assert by_worker.register(renews=True) == "off"
    assert by_worker.register(renews=True, old_endpoint=by_cookie.json["endpoint"]) == "on"
    push(host, 1, "c")
    assert (by_cookie.titles, by_worker.titles) == ([], ["c"])


@everywhere
def test_subscription_belongs_to_one_account_and_only_that_removes_it(host, browser):
    shared = browser(1)
    Browser(host, shared.service, 2).post("devices/remove", shared.json)
    shared.user = 2
    push(host, 1, "still the first's")
    host.send(1, "was waiting")
    assert shared.register() == "on"
    push(host, 2, "the second's")
    shared.user = 3
    assert shared.register(renews=True) == "off"  # a third has signed in, and has not asked
    for user in (1, 2, 3):
        push(host, user, "for nobody")
    shared.register()
    shared.post("devices/remove", {"endpoint": shared.json["endpoint"]})
    push(host, 3, "turned off")
    assert shared.titles == ["still the first's", "the second's"]


@everywhere
def test_one_device_too_many_replaces_the_longest_unused(host, browser):
    first, second = browser(), browser()
    sql(host.url, "UPDATE sse_notifications_devices SET used_at = :then", then=ago(days=1))
    first.register(renews=True)
    rest = [browser() for _ in range(19)]
    push(host, 1, "a")
    assert [len(each.posts) for each in (first, second, *rest)] == [1, 0, *[1] * 19]


@pytest.mark.parametrize("way", ["Flask-Login", "sign_out"])
@everywhere
def test_signing_out_ends_push_to_that_browser_alone(host, browser, way):
    class User(flask_login.UserMixin):
        id = 1

    flask_login.LoginManager(host.app).request_loader(lambda request: User())

    @host.app.post("/logout")
    def logout():
        session.clear()
        if way == "sign_out":
            host.notifier.sign_out(1)
            host.db.session.commit()
        else:
            flask_login.logout_user()
        return ""

    impersonated = browser(2)
    impersonated.client.post("/logout", headers={"X-User": "1"})
    push(host, 2, "is not for the admin")
    assert not impersonated.posts

    here, elsewhere = browser(), browser()
    host.send(1, "was waiting")
    assert re.search("device_\\w+=;", here.client.post("/logout").headers["Set-Cookie"])
    run_in(host, 11)
    assert (here.titles, elsewhere.titles) == ([], ["was waiting"])
    assert here.register(renews=True) == "off"


def test_renewal_that_a_sign_out_overtakes_does_not_turn_it_on_again(host, browser, monkeypatch):
    phone = browser()

    def overtake(proceed, *args):
        sql(host.url, "DELETE FROM sse_notifications_devices")
        return proceed()

    intercept(monkeypatch, "a route's save", overtake)
    phone.register(renews=True)
    push(host, 1, "a")
    assert not phone.posts


@everywhere
def test_disconnect_with_devices_and_forget_end_push_everywhere(host, browser):
    kept, reset, forgotten = (browser(user) for user in (1, 2, 3))
    host.call("disconnect", 1)
    host.call("disconnect", 2, devices=True)
    host.call("forget", 3)
    host.call("notify_many", [1, 2, 3], "a")
    run_in(host, 11)
    assert (kept.titles, reset.titles, forgotten.titles) == (["a"], [], [])


def test_only_the_allowed_origins_and_valid_keys_are_accepted(pushing, service):
    """Nothing is sent here: the endpoints are only offered."""
    host = pushing(["https://push.example", "https://*.wild.example:8443/"])
    phone = Browser(host, service)

    def status(**changes):
        return phone.post("devices", {**phone.json, **changes}).status_code

    for endpoint in [
        *("http://push.example/x", "https://push.example:444/x", "https://push.example.bad.test/x"),
        *("https://badpush.example/x", "https://a.push.example/x", "https://push.example./x"),
        *("https://push.example@bad.test/x", "https://bad.test\\@push.example/x"),
        *("https://a@push.example/x", "https://bad.test/https://push.example/", "//push.example/x"),
        *(
            "https://bad.test#@push.example/",
            "https://push.example/x\r\nA: b",
            "https://push.example/ x",
        ),
        *("https://pu\u017fh.example/x", "https://push%2eexample/x", "https://push.example/x\n"),
        *(
            "https://wild.example:8443/x",
            "https://badwild.example:8443/x",
            "https://a.wild.example/x",
        ),
        *("https://*.wild.example:8443/x", "https://push.example/" + "x" * 3000, "", None, 5),
        phone.json["endpoint"],
    ]:
        assert status(endpoint=endpoint) == 400, endpoint
    phone.json["endpoint"], keys = "https://push.example/x", phone.json["keys"]
    off_the_curve = encode(b"\4" + b"\1" * 64)
    for bad in (None, [], {}, {**keys, "auth": "x"}, {**keys, "auth": "é" * 22}):
        assert status(keys=bad) == 400
    assert status(keys={**keys, "p256dh": off_the_curve}) == status(renews="no") == 400
    assert sql(host.url, "SELECT count(*) FROM sse_notifications_devices") == [(0,)]
    assert status(endpoint="HTTPS://Push.Example:443/x?a=%2b") == 200
    assert status(endpoint="https://a.b.wild.example:8443/x") == 200
    assert status(keys={**keys, "auth": keys["auth"] + "=="}) == 200
    for origins in ("https://push.example", ["push.example"], ["https://push.example/path"]):
        with pytest.raises(ConfigurationError, match="origins must be"):
            WebPush(origins)


def test_by_default_only_the_browsers_own_services_are_and_a_test_posts_to_none(
    pushing, service, monkeypatch
):
    posted = []
    intercept(monkeypatch, "a post to a push service", lambda proceed, *args: posted.append(args))
    host = pushing(None, config={"TESTING": True})
    phone = Browser(host, service)
    assert phone.post("devices", phone.json).status_code == 400
    for name in ["fcm.googleapis.com", "updates.push.services.mozilla.com", "web.push.apple.com"]:
        assert phone.register(endpoint=f"https://{name}/x") == "on"
    with capture(host.app) as captured:
        push(host, 1, "a")
    assert [delivery.channel for delivery in captured.deliveries] == ["push"] and not posted


def test_origin_that_is_no_longer_allowed_gets_nothing(host, browser, pushing):
    phone = browser()
    push(pushing([]), 1, "a")
    assert not phone.posts and not waiting(host)


def test_vapid_makes_the_key_that_doctor_asks_for(pushing, make_host, service):
    host = pushing(vapid_key=None)
    assert "NOTIFICATIONS_VAPID_KEY is not set" in run(host.app, "doctor").output
    with host.app.test_request_context(headers={"X-User": "1"}):
        assert "push" not in render_template_string("{{ notification_bell() }}")
    key = run(host.app, "vapid").stdout
    assert "push is set up" in run(pushing(vapid_key=key).app, "doctor").output
    assert "is not a key" in run(pushing(vapid_key="A" * 43).app, "doctor").output
    assert "VAPID_CONTACT" in run(pushing(vapid_contact="").app, "doctor").output
    with pytest.raises(ConfigurationError, match=r"vapid' prints\.$"):
        pushing(vapid_key="a secret")
    with pytest.raises(ConfigurationError, match="mailto:"):
        pushing(vapid_contact="admin")
    assert Browser(make_host(), service).post("seen", {"up_to": 1}).status_code == 404
    with pytest.raises(ConfigurationError, match="only one"):
        host.notifier.add_channel(type("Other", (WebPush,), {"name": "other"})(delay=timedelta(0)))
