"""The main paths, in Firefox and in WebKit."""

from contextlib import suppress

import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Keys

from notifications import Actor

from ..support.system import wait_until
from .people import BELL, INBOX, PREFERENCES
from .selenium_browsers import SeleniumUser, start_firefox, start_webkit

pytestmark = pytest.mark.long


@pytest.fixture(scope="module", params=[start_firefox, start_webkit], ids=["firefox", "webkit"])
def driver(request):
    with request.param() as driver:
        yield driver


@pytest.fixture
def me(driver, site):
    return SeleniumUser(driver, site)


def test_empty_states_bell_goes_when_the_rows_come(me):
    me.open(BELL)
    me.click("button")
    me.shows("message", "No notifications yet")
    picture = "return arguments[0].querySelector('svg').getBoundingClientRect().height"
    assert me.run(picture, me.part("status")) == 40
    me.send("a")
    me.shows("item title", "a")
    assert me.run(picture, me.part("status")) == 0


def test_snoozing_from_the_menu_and_restoring(driver, site, port_with_a_schedule):
    me = SeleniumUser(driver, site, port_with_a_schedule)
    me.send("fire", type="alarm")
    me.send("newer")
    me.open(BELL)
    me.click("button")
    me.shows("item title", "fire", "newer")
    me.click("menu-button")
    me.click("snooze")
    me.has("unread", 1)
    me.open(INBOX, "?archived=1")
    me.click("restore")
    wait_until(lambda: me.titles() == ["fire", "newer"])


def test_archiving_undoing_failing_and_selecting(me):
    me.send("a", "b")
    me.send("c", body="code 123456", url="/plain")
    me.open(BELL)
    me.click("button")
    texts = [("item body", "123456"), ("item time", "now")]
    # WebKit starts no selection within a link or a button, on any page.
    for part, text in texts if me.driver.name == "firefox" else []:
        target = me.part(part, 0 if "body" in part else 1)
        left = -target.size["width"] // 2 + 1
        me.mouse().move_to_element_with_offset(target, left, 0).click_and_hold().perform()
        me.mouse().move_by_offset(20, 0).move_by_offset(100, 0).release().perform()
        assert text in me.run("return String(getSelection())")

    me.mouse().double_click(me.part("dismiss")).perform()
    me.shows("badge", "2")
    me.click("undo")
    me.shows("badge", "3")
    me.send("d")
    me.shows("new", "Show new notifications")
    me.shows("item title", "c", "b", "a")
    me.mouse().move_to_element(me.part("heading")).perform()
    me.shows("item title", "d", "c", "b", "a")

    me.set_cookie("broken", "read")
    me.click("toggle")
    me.shows("message", "Something went wrong.")
    me.driver.delete_cookie("broken")
    me.click("retry")
    me.has("unread", 3)

    me.click("dismiss", 2)
    me.driver.get(f"{me.origin}/plain")
    wait_until(lambda: me.titles() == ["a", "c", "d"])


def test_toasts_back_a_second_tab_and_signing_out(me):
    me.open(BELL)
    me.send("a", "b", url="/plain")
    me.shows("toast title", "b", "a")
    me.click("toast link")
    wait_until(lambda: me.driver.title == "Plain")
    me.driver.back()
    me.send("c")
    me.shows("toast title", "c")
    me.has("unread", 2)
    assert me.run("return received") in (["c"], ["a", "b", "c"])  # the latter if it was cached

    first = me.driver.current_window_handle
    me.driver.switch_to.new_window("tab")
    me.open(BELL)
    me.send("d")
    me.has("unread", 3)
    me.driver.close()
    me.driver.switch_to.window(first)
    me.has("unread", 3)

    me.part("button").send_keys(Keys.ENTER)
    me.shows("item title", *"dcba")
    me.driver.delete_all_cookies()
    me.site.host.call("disconnect", me.user)
    me.has("status", "signed-out")
    me.shows("item title")


def test_strict_policy_a_dark_bar_and_a_modal_dialog(me):
    policy = "script-src 'nonce-abc'; style-src 'nonce-abc'; require-trusted-types-for 'script'"
    body = """<style nonce="abc">nav { background: #222 }</style>
      <nav>{{ notification_bell(nonce='abc') }}</nav><dialog>Sure?</dialog>"""
    me.open(body, f"?csp={policy}")
    assert me.part("button").value_of_css_property("color") == "rgb(255, 255, 255)"
    me.run("document.querySelector('dialog').showModal()")
    me.send("a")
    assert me.part("toast").value_of_css_property("border-top-left-radius") == "12px"
    me.click("toast link")
    me.has("unread", 0)


def test_inbox_page_with_a_group_a_button_a_mute_and_back_and_then_the_preferences(me):
    call = me.site.host.call
    me.send(*[f"old {n}" for n in range(60)], url="/plain")
    me.send("Join us", type="invite")
    me.open(INBOX)
    for name in ("Ann", "Bo"):
        call("notify", me.user, type="like", subject="post:1", actor=Actor(name, name))
    me.shows("avatar", "", "")
    me.shows("day", "today")
    me.click("action", 1)
    me.shows("done", "Decline")
    me.click("menu-button")
    me.click("mute")
    wait_until(lambda: call("is_muted", me.user, "post:1"))

    me.part("more").send_keys(Keys.ENTER)
    link = me.part("link", 55)
    me.run("arguments[0].scrollIntoView({ block: 'center' })", link)
    top = "return Math.round(arguments[0].getBoundingClientRect().top)"
    before = me.run(top, link)
    link.send_keys(Keys.ENTER)
    wait_until(lambda: me.driver.title == "Plain")
    me.driver.back()

    def is_where_it_was():
        with suppress(StaleElementReferenceException):  # the list is being drawn again
            return abs(me.run(top, me.part("link", 55)) - before) <= 1

    wait_until(is_where_it_was)

    me.open(PREFERENCES)
    me.shows("muted title", "<i>post:1</i> (en)")
    me.part("type switch").send_keys(Keys.SPACE)
    wait_until(lambda: not call("preferences", me.user)["like"]["inbox"])
    me.part("unmute").send_keys(Keys.ENTER)
    wait_until(lambda: not call("is_muted", me.user, "post:1"))
