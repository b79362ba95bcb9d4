"""Toasts: for what is new and unread, once, and out of the way."""

from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from .people import BELL, document


def test_new_item_is_toasted_and_announced_and_a_click_follows_it(me):
    me.send("before the page")
    tab = me.open()
    me.send("first", url="/plain")
    expect(tab.toasts("first").part("announcer")).to_have_text("first")
    tab.part("toast").hover()
    me.send("second")
    expect(tab.toasts("second", "first").part("announcer")).to_have_text("second")
    tab.part("close").first.click()
    tab.toasts("first").has_unread(3).page.get_by_role("link", name="first").click()
    expect(tab.page).to_have_title("Plain")
    me.open().has_unread(2)


def test_burst_is_one_summary_that_opens_the_panel(me):
    tab = me.open()
    me.send(*"abcdef")
    tab.toasts("6 new notifications").part("toast", "link").click()
    tab.lists(*"fedcba").toasts().has_unread(6)


def test_summary_from_a_collapsed_navbar_unfolds_into_its_items(me_on_a_phone):
    me = me_on_a_phone
    me.context.clock.install()
    tab = me.open(document(f"<nav hidden>{BELL}</nav>"))
    me.send(*"abcdefghij", url="/plain")
    tab.page.get_by_text("10 new notifications", exact=True).first.tap()
    me.context.clock.run_for(60_000)
    expect(tab.page.locator("[part~=toast]")).to_have_count(11)
    tab.sees(tab.page.locator("[part~=type-summary] [part=close]"))
    tab.page.locator("[part~=toast] a").first.tap()
    expect(tab.page).to_have_title("Plain")


def test_history_is_counted_and_listed_with_its_date_and_gets_no_toast(me):
    tab = me.open()
    me.send("imported", created_at=datetime.now(timezone.utc) - timedelta(days=800))
    me.send("news")
    tab.has_unread(2).toasts("news").open_panel()
    expect(tab.control("imported", "time")).to_have_text("2 years ago")


def test_toast_leaves_by_itself_but_not_from_under_the_pointer(me):
    me.context.clock.install()
    tab = me.open()
    me.send("a")
    tab.part("toast").hover()
    me.context.clock.run_for(10_000)
    tab.toasts("a").page.mouse.move(0, 0)
    me.context.clock.run_for(10_000)
    assert tab.part("toast").count() == 0


def test_replayed_item_that_was_read_elsewhere_is_not_toasted(me):
    tab = me.open()
    me.relay.cut()
    read, _ = me.send("read", "unread")
    me.call("mark_read", [read])
    me.relay.mend()
    tab.received("read", "unread").toasts("unread").has_unread(1)


def test_toast_goes_when_its_item_is_read_elsewhere(me):
    tab = me.open()
    read, _ = me.send("read", "unread")
    tab.toasts("unread", "read").part("close").first.focus()  # so that neither expires
    me.call("mark_read", [read])
    tab.toasts("unread")


def test_hidden_tab_keeps_no_toasts_for_later(me):
    tab = me.open()
    tab.set_hidden(True)
    me.send("unseen")
    tab.received("unseen").set_hidden(False)
    me.send("seen")
    tab.toasts("seen")


def test_several_bells_share_a_stream_and_the_first_visible_one_toasts(me):
    tab = me.open(document(f"<div hidden>{BELL}</div>{BELL}{BELL}"))
    me.send("a")
    expect(tab.page.locator("notification-bell[unread='1']")).to_have_count(3)
    toasts = tab.received("a").page.locator("[part~=toast]")
    expect(toasts.first).to_be_visible()
    assert (toasts.count(), len(me.relay.cursors)) == (1, 1)


def test_closing_one_with_the_mouse_moves_no_other_and_keeps_none_for_ever(me):
    me.context.clock.install()
    tab = me.open(document(BELL + "<input aria-label=Name>"))
    (field := tab.page.get_by_label("Name")).focus()
    me.send("a", "b", "c")
    tab.toasts("c", "b", "a").part("close").last.hover()
    places = [toast.bounding_box() for toast in tab.part("toast").all()]
    tab.part("close").last.dblclick()
    me.send("d", "e")
    tab.received(*"abcde").toasts("c", "b")
    me.context.clock.run_for(1000)
    assert [toast.bounding_box() for toast in tab.part("toast").all()] == places[:2]
    expect(field).to_be_focused()
    me.context.clock.run_for(9000)
    assert tab.part("toast").count() == 0


def test_escape_closes_the_focused_toast_and_gives_the_focus_back(me):
    tab = me.open(document(BELL + "<input aria-label=Name>"))
    (field := tab.page.get_by_label("Name")).focus()
    me.send("a", "b")
    tab.toasts("b", "a").page.keyboard.press("Shift+Tab")
    tab.page.keyboard.press("Escape")
    expect(tab.toasts("b").part("toast")).to_be_focused()
    tab.page.keyboard.press("Escape")
    expect(field).to_be_focused()
    tab.toasts().has_unread(2)


@pytest.mark.parametrize("dialog_opens", ["first", "second"])
def test_toast_over_a_modal_dialog_takes_its_own_clicks(me, dialog_opens):
    full = "width: 100vw; height: 100vh; max-width: none; max-height: none; padding: 0; border: 0"
    button = f'<button style="{full}" onclick="window.pressed = true">Delete</button>'
    tab = me.open(document(f'{BELL}<dialog style="{full}">{button}</dialog>'))
    toasts = tab.page.locator("[part~=toast]")
    if dialog_opens == "first":
        tab.page.evaluate("document.querySelector('dialog').showModal()")
    me.send("a", "b")
    expect(toasts).to_have_count(2)
    tab.page.evaluate("document.querySelector('dialog').showModal()")
    toasts.locator("[part=close]").first.press("Escape")
    expect(toasts).to_have_count(1)
    box = toasts.locator("[part=close]").bounding_box()
    tab.page.mouse.dblclick(box["x"] + 16, box["y"] + 16)
    expect(toasts).to_have_count(0)
    assert tab.page.evaluate("[window.pressed, document.querySelector('dialog').open]") == [
        None,
        True,
    ]


def test_long_toasts_leave_most_of_a_page_at_400_percent(person):
    me = person(viewport={"width": 320, "height": 256})
    tab = me.open()
    for count, titles in [(1, ["long " * 99]), (2, ["3 new notifications"])]:
        me.send(*["long " * 99] * count, body="text " * 200)
        assert tab.toasts(*titles).part("toasts").bounding_box()["height"] < 256 / 3


def test_toast_stays_off_a_bell_at_the_bottom(me_on_a_phone):
    me = me_on_a_phone
    tab = me.open(document(f'<nav style="position: fixed; left: 8px; bottom: 8px">{BELL}</nav>'))
    me.send("a")
    toast, bell = tab.toasts("a").part("toast").bounding_box(), tab.bell.bounding_box()
    assert 0 < toast["y"] < toast["y"] + toast["height"] <= bell["y"]


def test_swap_just_after_an_item_arrives_throws_nothing(me):
    me.stop_the_clock()
    tab = me.open().open_panel().says("No notifications yet")
    tab.page.keyboard.press("Escape")
    me.send("a")
    tab.received("a").page.evaluate("document.querySelector('main').replaceChildren()")
    me.context.clock.run_for(10_000)
    assert (me.errors, tab.page.locator("[part~=toast]").count()) == ([], 0)
