"""An unread urgent item looks it, stays at the top of the panel, and keeps its toast."""

import pytest
from playwright.sync_api import expect

from .people import BELL, INBOX, document


@pytest.mark.long
def test_it_stays_at_the_top_however_many_follow_until_it_is_read(me):
    me.send("fire", type="alarm")
    me.send(*[f"item {n}" for n in range(45)])
    tab = me.open().open_panel()
    expect(tab.part("item").first).to_contain_text("Urgent")
    expect(tab.part("item", "title").first).to_have_text("fire")
    assert tab.violations() == []
    me.send("newest")
    expect(tab.part("item", "title").nth(1)).to_have_text("newest")
    for count in (41, 47):
        tab.part("more").press("Enter")
        tab.wait_for(lambda: tab.part("item").count() >= count)  # noqa: B023
    expect(tab.part("item", "title").filter(has_text="fire")).to_have_count(1)
    tab.control("fire", "toggle").press("Enter")
    expect(tab.part("item", "title").last).to_have_text("fire")
    expect(tab.part("urgent")).to_have_count(0)


def test_mark_all_read_reaches_the_newer_items_below_it(me):
    me.send("fire", type="alarm")
    me.send("newer")
    tab = me.open().open_panel().lists("fire", "newer")
    tab.part("mark-all").click()
    tab.has_unread(0).lists("newer", "fire")


def test_inbox_page_marks_it_in_its_place_with_or_without_a_script(person):
    for scripts in (True, False):
        me = person(java_script_enabled=scripts)
        me.send("fire", type="alarm")
        me.send("newer")
        tab = me.visit(document(INBOX)).lists("newer", "fire")
        expect(tab.part("urgent", "flag")).to_have_text("Urgent")


@pytest.mark.long
def test_its_toast_outlasts_time_a_burst_the_panel_and_the_page_until_it_is_closed(me):
    me.context.clock.install()
    tab = me.open()
    tab.set_hidden(True)
    me.send("fire", type="alarm")
    tab.toasts("fire").set_hidden(False)
    me.send(*"abcde")
    tab.toasts("5 new notifications", "fire")
    me.context.clock.run_for(20_000)
    tab.toasts("fire").open_panel().toasts().press("Escape").toasts("fire")
    tab.page.reload()
    other = me.open().toasts("fire")
    tab.toasts("fire").part("close").click()
    other.toasts().page.reload()
    me.send("later")
    other.toasts("later")
    assert "fire" in me.unread_titles()


def test_its_toast_goes_when_it_is_read_elsewhere_and_older_ones_take_their_turn(me):
    tab = me.open(document(BELL))
    *_, newest = me.send("a", "b", "c", type="alarm")
    tab.toasts("c", "b")
    me.call("mark_read", [newest])
    tab.toasts("a", "b").part("close").first.click()
    tab.toasts("b").part("toast", "link").click()
    tab.has_unread(1).toasts()


def test_its_toast_moves_off_what_the_keyboard_is_on(me):
    button = '<button style="position: fixed; right: 40px; bottom: 30px">Pay</button>'
    tab = me.open(document(button + BELL))
    me.send("fire", type="alarm")
    pay = tab.toasts("fire").press("Tab").page.get_by_text("Pay")
    expect(pay).to_be_focused()
    tab.sees(pay).sees(tab.part("toast"))
