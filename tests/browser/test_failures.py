"""A change shows at once, is visibly taken back if it fails, and can be tried again."""

import pytest
from playwright.sync_api import expect

from .people import BELL, document

ERROR = "Something went wrong."


@pytest.mark.parametrize(
    ("control", "route"), [("toggle", "read"), ("mark-all", "read"), ("dismiss", "remove")]
)
def test_try_again_redoes_the_change_that_failed(me, control, route):
    me.context.clock.install()
    me.send("a")
    me.break_route(route)
    tab = me.open().open_panel().lists("a")
    tab.part(control).click()
    if control == "dismiss":
        me.context.clock.run_for(6000)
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
    expect(tab.says(ERROR).badge_shows(2).part("unread", "title")).to_have_text(["b", "a"])

    me.call("mark_all_read")  # the request got through after all
    tab.says("").has_unread(0)


def test_change_with_the_server_stopped_says_that_it_failed(me):
    me.send("a")
    tab = me.open().open_panel().lists("a")
    tab.page.route("**/notifications/*", lambda route: route.abort())
    me.relay.cut()
    tab.says("Offline. Reconnecting…").part("toggle").click()
    expect(tab.says(ERROR).badge_shows(1).part("retry")).to_be_visible()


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


def test_dismissal_that_fails_after_the_panel_has_closed_is_a_toast(me):
    me.send("a")
    me.break_route("remove")
    tab = me.open(document(BELL + BELL))
    tab.bell = tab.page.locator("notification-bell").last  # not the one that toasts new items
    tab.open_panel().part("dismiss").click()
    tab.page.keyboard.press("Escape")
    tab.toasts(ERROR).badge_shows(1).part("close").click()
    tab.toasts().open_panel().lists("a").says("")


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
