"""Web Push. Only Firefox subscribes: Chromium would call its maker's service."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from notifications import Actor
from notifications.channels import WebPush

from ..support.away import run_in
from ..support.postgres import sql
from ..support.push import SETTINGS, Subscriber
from ..support.system import wait_until
from .conftest import Site
from .firefox_push import Desktop, FirefoxPushService
from .people import BELL, PREFERENCES, Person, document
from .selenium_browsers import SeleniumUser

# Whatever a test does, Chromium can't subscribe.
NO_SERVICE = """
window.asked = 0;
window.permission = "default";
Object.defineProperty(Notification, "permission", { get: () => permission });
Notification.requestPermission = async () => (asked++, permission = window.answer);
PushManager.prototype.subscribe = () => Promise.reject(new Error("There is no push service."));
"""


@pytest.fixture(scope="module")
def service():
    with FirefoxPushService() as service:
        yield service


@pytest.fixture(scope="module")
def site(service, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("push"), background=False, **SETTINGS)
    site.host.notifier.add_channel(WebPush([service.origin]))
    site.host.notifier.add_type("info", channels=["push"])
    env = {"TEST_PUSH_SERVICE": service.origin}
    with closing(site.host), site.gunicorn(env=env, background=False, **SETTINGS) as server:
        site.port = server.port
        yield site


@pytest.fixture(scope="module")
def firefox(service):
    with service.firefox() as driver:
        yield driver


@pytest.fixture
def fox(firefox, site):
    return SeleniumUser(firefox, site)


@pytest.fixture
def me(browser, site):
    with closing(Person(browser, site, site.port)) as me:
        me.context.add_init_script(NO_SERVICE)
        yield me


def endpoints(user):
    rows = sql(user.site.host.url, "SELECT user_id, endpoint FROM sse_notifications_devices")
    return [endpoint for user_id, endpoint in rows if user_id == user.user and endpoint]


def is_on(fox, expected):
    switch = fox.part("push-switch")
    wait_until(
        lambda: (switch.is_selected(), switch.get_attribute("aria-busy")) == (expected, "false")
    )


def turn_on(fox, query=""):
    fox.open(PREFERENCES, query)
    is_on(fox, False)
    fox.click("push-switch")
    wait_until(lambda: endpoints(fox))
    is_on(fox, True)
    return endpoints(fox)[0]


@pytest.mark.long
def test_firefox_shows_it_with_no_tab_of_the_site_and_a_click_opens_and_marks_it(fox):
    host, desktop = fox.site.host, Desktop(fox.driver)

    def like(name):
        options = {"actor": Actor(name, name), "body": "Ünï <b>", "url": "/plain?liked"}
        host.call("notify", fox.user, type="like", **options)

    def unread():
        return host.call("unread_count", fox.user)

    fox.open(BELL)
    fox.click("button")
    fox.click("push-switch")
    wait_until(lambda: endpoints(fox))
    fox.driver.get("about:blank")
    like("Ann")
    run_in(host, 11)
    desktop.shows(["Ann liked it", "Ünï <b>"])
    like("Bo")
    run_in(host, 11)
    desktop.shows(["Bo and Ann liked it", "Ünï <b>"])
    like("Cy")  # which gives it another id than the push has
    desktop.click()
    wait_until(lambda: f"{fox.origin}/plain?liked" in desktop.urls() and not unread())

    tabs = len(desktop.urls())
    fox.send("To the tab that is open", url="/plain?liked")
    run_in(host, 11)
    desktop.shows(["To the tab that is open", ""])
    desktop.click()
    wait_until(lambda: not unread())
    fox.send("Too long for a push", url="/plain?" + "語" * 2000)
    run_in(host, 11)
    desktop.shows(["Too long for a push", ""])
    desktop.click()
    wait_until(lambda: any("%E8%AA%9E" in url for url in desktop.urls()) and not unread())
    assert len(desktop.urls()) == tabs + 1

    like("Di")
    run_in(host, 11)
    desktop.shows(["Di liked it", "Ünï <b>"])
    like("Ed")
    fox.send("Another")
    run_in(host, 11)
    wait_until(lambda: [title for title, _ in desktop.alerts()] == ["2 new notifications"])
    fox.open(PREFERENCES)
    is_on(fox, True)
    fox.click("push-switch")
    desktop.shows()
    assert not endpoints(fox)


@pytest.mark.long
def test_expired_or_dropped_subscription_heals_itself(fox, service):
    policy = "script-src 'self' 'unsafe-inline'; require-trusted-types-for 'script'"
    first = turn_on(fox, f"?csp={policy}")
    service.answers[first.removeprefix(service.origin)] = 410
    fox.send("a")
    run_in(fox.site.host, 11)
    assert not endpoints(fox)
    fox.run("localStorage.clear()")  # as after an hour
    fox.open(BELL)
    [second] = wait_until(lambda: endpoints(fox))
    fox.driver.get("about:blank")
    Desktop(fox.driver).drop_subscriptions()
    fox.open(BELL)
    [third] = wait_until(lambda: [each for each in endpoints(fox) if each != second])
    assert first != second and endpoints(fox) == [third]


@pytest.mark.long
def test_sign_out_ends_it_for_good_and_another_account_until_its_user_returns(fox, service):
    def is_subscribed(endpoint):
        return endpoint.removeprefix(service.origin) in service.subscriptions

    endpoint = turn_on(fox)
    fox.run("return fetch('/logout', { method: 'POST' }).then(() => null)")
    assert not endpoints(fox)
    fox.open(BELL)
    wait_until(lambda: not is_subscribed(endpoint))
    assert not endpoints(fox)

    endpoint = turn_on(fox)
    fox.set_cookie("user", "another")
    fox.open(BELL)
    wait_until(lambda: not is_subscribed(endpoint))
    paused = "SELECT is_paused FROM sse_notifications_devices WHERE endpoint = :endpoint"
    assert sql(fox.site.host.url, paused, endpoint=endpoint) == [(True,)]
    fox.set_cookie("user", fox.user)
    fox.open(BELL)
    [renewed] = wait_until(lambda: [each for each in endpoints(fox) if each != endpoint])
    assert is_subscribed(renewed) and endpoints(fox) == [renewed]


def test_it_asks_only_at_a_click_and_says_why_it_is_off(me):
    me.context.add_init_script("if (location.search) delete window.PushManager")
    tab = me.open(document(PREFERENCES + BELL))
    switch, note = tab.part("push-switch"), tab.part("push-note")
    expect(switch).to_have_accessible_name("Push notifications in this browser")
    assert tab.page.evaluate("asked") == 0 and tab.violations() == []
    for asked, (answer, says) in enumerate(
        [("default", ""), ("granted", "Something went wrong.")], 1
    ):
        tab.page.evaluate(f"answer = '{answer}'")
        switch.press("Space")
        tab.wait(f"asked === {asked}")
        expect(switch).not_to_be_checked()
        expect(note).to_have_text(says)
    tab.page.evaluate("answer = 'denied'")
    switch.click()
    expect(note).to_contain_text("Blocked.")
    expect(switch).to_be_disabled()
    expect(tab.tag("bell").open_panel().part("push")).to_be_hidden()
    expect(me.open(document(PREFERENCES), "?old").part("push-note")).to_contain_text(
        "Not available"
    )


def test_what_a_visible_tab_shows_is_not_pushed(me, service):
    host, phone = me.site.host, Subscriber(service)
    run_in(host, 11)
    assert me.context.request.post("/notifications/me/devices", data=phone.json).ok
    to_push = "SELECT 1 FROM sse_notifications_outbox WHERE channel = 'push' AND outcome IS NULL"
    held = []  # the first item comes before the code that reports it
    me.context.route("**/seen.js", lambda route: held.append(route), times=1)
    tab = me.open()
    me.like("Ann")
    tab.toasts("Ann liked it").wait_for(lambda: held)
    held[0].continue_()
    tab.wait_for(lambda: not sql(host.url, to_push))
    tab.set_hidden(True)
    me.like("Bo")
    tab.received("Ann liked it", "Bo and Ann liked it")
    requests = []
    tab.page.on("request", lambda request: requests.append(request.url))
    tab.page.evaluate("dispatchEvent(new Event('pagehide'))")  # which sends what is gathered
    tab.page.evaluate("fetch('/plain').then(() => null)")
    run_in(host, 11)
    assert phone.titles == ["Bo and Ann liked it"] and "seen" not in "".join(requests)


def test_switch_that_fails_after_the_panel_has_closed_is_a_toast(me):
    tab = me.open().open_panel().says("No notifications yet")
    tab.page.evaluate("answer = new Promise((resolve) => (window.decide = resolve)), null")
    tab.part("push-switch").click()
    tab.press("Escape").page.evaluate("decide('granted')")
    expect(tab.toasts("Something went wrong.").part("toast", "body")).to_contain_text("Push")
    tab.part("close").click()
    tab.toasts()
