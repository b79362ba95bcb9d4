"""A change shows at once, is visibly taken back if it fails, and can be tried again."""

import re

import pytest
from playwright.sync_api import expect

from ..support.system import wait_until
from .people import BELL, INBOX, PREFERENCES, document

pytestmark = pytest.mark.long

ERROR, NO_ANSWER = "Something went wrong.", "The server did not answer."
BELOW_THE_FOLD = f'<div style="height: 200vh"></div>{INBOX}'


@pytest.mark.parametrize(
    ("control", "route"), [("toggle", "read"), ("mark-all", "read"), ("dismiss", "archive")]
)
def test_try_again_redoes_the_change_that_failed(me, control, route):
    me.send("a")
    me.break_route(route)
    tab = me.open().open_panel().lists("a")
    tab.part(control).click()
    expect(tab.says(ERROR).badge_shows(1).part("unread", "note")).to_contain_text("Not saved")
    with tab.page.expect_response(f"**/{route}?*"):
        tab.part("retry").click()
    tab.says(ERROR)
    me.break_route(None)
    tab.part("retry").click()
    expect(tab.has_unread(0).part("retry")).to_be_hidden()
    assert (me.unread_titles(), me.titles()) == ([], [] if control == "dismiss" else ["a"])


def test_change_shows_at_once_and_a_hung_server_has_ten_seconds(me):
    me.stop_the_clock()
    me.send("a", "b")
    tab = me.open().open_panel()
    held = tab.hold("**/read?*")
    tab.control("a", "toggle").click()
    expect(tab.badge_shows(1).part("unread", "title")).to_have_text(["b"])
    tab.wait_for(lambda: held)
    me.context.clock.run_for(10_000)
    expect(tab.says(NO_ANSWER).badge_shows(2).part("unread", "title")).to_have_text(["b", "a"])

    me.call("mark_all_read")  # the request got through after all
    tab.says("").has_unread(0)


def test_change_with_the_server_stopped_says_that_nothing_answered(me):
    me.send("a")
    tab = me.open().open_panel().lists("a")
    tab.page.route("**/notifications/*", lambda route: route.abort())
    me.relay.cut()
    tab.says("Offline. Reconnecting…").part("toggle").click()
    expect(tab.says(NO_ANSWER).badge_shows(1).part("retry")).to_be_visible()
    expect(tab.part("note")).to_contain_text("Not confirmed")


def test_count_is_not_lowered_twice_when_the_stream_is_quicker_than_the_answer(me):
    me.send("a", "b", "c")
    tab = me.open().open_panel()
    held = tab.hold("**/read?*")
    tab.control("a", "toggle").click()
    tab.wait_for(lambda: held)[0].fetch()
    assert tab.has_unread(2).part("badge").text_content() == "2"


def test_two_changes_to_an_item_reach_the_server_in_order(me):
    me.send("a")
    tab = me.open().open_panel()
    held = tab.hold("**/read?*")
    tab.part("toggle").click()
    tab.part("toggle").click()
    with tab.page.expect_response("**/unread?*"):
        tab.wait_for(lambda: held)[0].continue_()
    assert me.unread_titles() == ["a"]


def test_failed_click_on_a_toast_comes_back_as_a_toast(me):
    me.break_route("read")
    tab = me.open()
    me.send("a")
    tab.part("toast", "link").click()
    expect(tab.toasts(ERROR).badge_shows(1).part("toast", "body")).to_have_text("a")
    expect(tab.part("announcer")).to_have_text(ERROR)
    assert tab.violations() == []
    me.break_route(None)
    tab.page.get_by_role("button", name="Try again").click()
    tab.has_unread(0).toasts()


def test_archiving_that_fails_after_the_panel_has_closed_is_a_toast(me):
    me.send("a")
    me.break_route("archive")
    tab = me.open(document(BELL + BELL))
    tab.bell = tab.page.locator("notification-bell").last  # not the one that toasts new items
    tab.open_panel().part("dismiss").click()
    tab.page.keyboard.press("Escape")
    tab.toasts(ERROR).badge_shows(1).part("close").click()
    tab.toasts().open_panel().lists("a").says("")


def test_failure_is_on_a_phones_screen_although_the_page_has_an_inbox(me_on_a_phone):
    me = me_on_a_phone
    me.send("a")
    tab = me.open(document(BELL + BELOW_THE_FOLD))
    tab.tag("inbox").lists("a")
    tab.part("button").tap()
    tab.lists("a").stop_the_server().part("dismiss").tap()
    tab.says(NO_ANSWER).page.touchscreen.tap(180, 400)
    tab.toasts(NO_ANSWER).sees(tab.part("toast", "redo")).page.unroute_all()
    tab.part("redo").tap()
    tab.has_unread(0).toasts()


@pytest.mark.parametrize("what", ["mute", "act", "refusal"])
def test_mute_or_action_that_fails_after_the_panel_has_closed_is_a_toast(me, what):
    data = {"refusal": "The team is full."} if what == "refusal" else {}
    me.send("Join us", type="invite", subject="team:1", data=data)
    tab = me.open().open_panel()
    held = tab.hold("**/mute?*" if what == "mute" else "**/act?*", once=True)
    if what == "mute":
        tab.choose("Join us", "Mute this")
    else:
        tab.part("action-accept").click()
    route = tab.press("Escape").wait_for(lambda: held)[0]
    if what == "refusal":
        route.continue_()
        expect(tab.toasts("The team is full.").part("redo")).to_be_hidden()
        return
    route.fulfill(status=500)
    expect(tab.toasts(ERROR).part("toast", "body")).to_have_text("Join us")
    tab.part("redo").click()
    tab.toasts().wait_for(lambda: me.call("is_muted", "team:1") or me.call("inbox").items[0].acted)


@pytest.mark.parametrize(
    ("tag", "control", "route"),
    [(INBOX, "dismiss", "archive"), (INBOX, "action", "act"), (PREFERENCES, "on", "preferences")],
)
def test_page_with_no_bell_shows_a_failure_after_its_tag_is_scrolled_away(me, tag, control, route):
    me.send("Join us", type="invite")
    tab = me.open(document(f'{tag}<div style="height: 900vh"></div>'))
    expect(tab.part(control).first).to_be_enabled()
    held = tab.hold(f"**/{route}?*", once=True)
    tab.part(control).first.click()
    tab.page.evaluate("scrollTo(0, 99999)")
    tab.wait_for(lambda: held)[0].fulfill(status=500)
    tab.says(ERROR).sees(tab.part("retry")).sees(tab.part("about"))
    assert tab.violations() == []
    tab.part("give-up").click()
    tab.says("")


@pytest.mark.parametrize("route", ["read", "archive", "act", "mute"])
def test_change_that_was_saved_is_never_called_failed_for_its_lost_answer(me, route):
    me.stop_the_clock()  # so the check can't run out of time on a busy machine
    me.send("a", type="invite", subject="team:1")
    tab = me.open().open_panel().offers("a", "Mute this")
    me.relay.stall()  # so only the check can tell
    tab.part("panel").evaluate(
        """(panel) => {
          window.said = "";
          new MutationObserver(() => (said += panel.innerText))
            .observe(panel, { subtree: true, childList: true });
          const { json } = Response.prototype;
          Response.prototype.json = async function () {
            const body = await json.call(this);
            window.hasChecked ||= this.url.includes("limit=1&") || body.muted?.length > 0;
            return body;
          };
        }"""
    )
    tab.lose_the_answer(f"**/{route}?*")
    if route == "mute":
        tab.choose("a", "Mute this")
    else:
        tab.part({"read": "toggle", "archive": "dismiss", "act": "action-accept"}[route]).click()
    wait_until(lambda: tab.page.evaluate("window.hasChecked"), "the page to read its check")
    if route != "mute":
        expect(tab.part("done" if route == "act" else "badge")).to_have_text(
            "Accept" if route == "act" else "0"
        )
    me.context.clock.run_for(2500)
    tab.says("")
    assert not re.search("did not answer|wrong|Not confirmed|Not saved", tab.page.evaluate("said"))


def test_doubt_ends_when_the_server_is_back_although_the_panel_is_closed(me):
    ids = me.send("a")
    tab = me.open().open_panel().lists("a").stop_the_server()
    tab.part("dismiss").click()
    tab.press("Escape").toasts(NO_ANSWER).page.unroute_all()
    me.call("archive", ids)  # it had got through
    tab.toasts().badge_shows(0)


def test_filter_whose_list_failed_to_load_is_taken_back_and_can_be_tried_again(me):
    read, _ = me.send("read", "unread")
    me.call("mark_read", [read])
    tab = me.open().open_panel().lists("unread", "read")
    held = tab.hold("**/items?*", once=True)
    (button := tab.part("filter")).click()
    expect(tab.lists("unread").says("Loading…").part("filter")).to_have_attribute(
        "aria-pressed", "true"
    )
    tab.wait_for(lambda: held)[0].fulfill(status=500)
    tab.says(ERROR).lists("unread", "read")
    expect(button).to_have_attribute("aria-pressed", "false")
    tab.part("retry").click()
    expect(button).to_have_attribute("aria-pressed", "true")
    tab.lists("unread").says("")
