"""A row's menu, and snoozing from it."""

from datetime import datetime, timezone

import pytest
from playwright.sync_api import expect

from notifications.testing import run_due

from ..support.system import wait_until
from .people import BELL, INBOX, PHONE, document

SNOOZES = ["In an hour", "This evening", "Tomorrow morning", "Next week"]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("now", "offered"),
    [
        # A Saturday morning in Berlin, on the eve of summer time.
        ("2099-03-28 09:15", ["03-28T10:15", "03-28T17:00", "03-29T06:00", "03-30T06:00"]),
        # The Sunday evening after it.
        ("2099-03-29 17:30", ["03-29T18:30", "03-30T06:00", "04-06T06:00"]),
        # Half past midnight on the Monday.
        ("2099-03-29 22:30", ["03-29T23:30", "03-30T16:00", "03-31T06:00", "04-06T06:00"]),
    ],
)
def test_times_are_those_of_the_readers_zone(person, port_with_a_schedule, now, offered):
    me = person(port_with_a_schedule, timezone_id="Europe/Berlin")
    me.context.clock.set_fixed_time(utc(now))
    me.send("a")
    tab = me.open().open_panel()
    tab.part("menu-button").click()
    times = tab.part("snooze").evaluate_all("(all) => all.map((entry) => entry.dataset.until)")
    assert [time[5:16] for time in times] == offered


def test_it_leaves_shows_when_it_returns_and_comes_back_with_a_toast(person, port_with_a_schedule):
    me = person(port_with_a_schedule, timezone_id="Asia/Tokyo")
    me.context.clock.set_fixed_time(utc("2099-03-27 01:00"))
    me.send("a", "b")
    tab = me.open(document(BELL + INBOX), "?archived=1").open_panel()
    assert tab.menu_of("a") == ["Mark as read", *SNOOZES]
    tab.choose("b", "Next week").has_unread(1).control("b", "undo").click()
    tab.has_unread(2).choose("a", "Tomorrow morning").has_unread(1)
    expect(tab.control("a", "note")).to_contain_text("Snoozed until Sat 8:00")
    inbox = tab.press("Escape").tag("inbox").lists("a")
    expect(inbox.part("returns")).to_contain_text("Snoozed until Sat 8:00")
    run_due(me.site.host.app, utc("2099-03-27 23:00"))
    tab.toasts("a").has_unread(2)
    inbox.says("Nothing is archived")


def test_menu_works_by_keyboard_and_gives_the_focus_back(person, port_with_a_schedule):
    me = person(port_with_a_schedule)
    me.send("a", "b")
    tab = me.open().open_panel().lists("b", "a").press("ArrowDown", "Tab", "Enter")
    expect(tab.control("b", "menu-button")).to_have_attribute("aria-expanded", "true")
    assert tab.violations() == []
    me.send("new")
    expect(tab.part("new")).to_be_visible()  # no row moves from under the menu
    expect(tab.press("ArrowUp").part("entry").last).to_be_focused()
    expect(tab.press("Escape").control("b", "menu-button")).to_be_focused()
    expect(tab.lists("new", "b", "a").press("Enter", "Tab").control("b", "toggle")).to_be_focused()
    tab.press("Shift+Tab", "Enter", "ArrowDown", "Enter")
    expect(tab.control("b", "undo")).to_be_focused()
    wait_until(lambda: me.archived_titles() == ["b"])


@pytest.mark.parametrize("direction", ["ltr", "rtl"])
@pytest.mark.long
def test_phone_has_two_controls_in_sight_and_a_menu_that_fits(
    person, port_with_a_schedule, direction
):
    me = person(port_with_a_schedule, **PHONE)
    me.send(*"abcdefgh", url="/plain")
    tab = me.open(document(root=f'lang="en" dir="{direction}"'))
    tab.part("button").tap()
    expect(tab.part("item").first.locator("> button:visible")).to_have_count(2)
    for title in "hb":
        tab.control(title, "menu-button").tap()
        tab.sees(tab.part("entry").first).sees(tab.part("entry").last)
        tab.part("heading").tap()
        expect(tab.part("menu")).to_have_count(0)
    tab.control("h", "menu-button").tap()
    tab.control("h", "link").tap(position={"x": 100, "y": 10})  # which only closes the menu
    tab.control("h", "menu-button").tap()
    tab.page.get_by_role("menuitem", name="Mark as read").tap()
    tab.has_unread(7).control("g", "menu-button").tap()
    tab.page.get_by_role("menuitem", name="In an hour").tap()
    wait_until(lambda: me.archived_titles() == ["g"])


def test_with_no_runner_no_row_offers_it(me):
    me.send("a", subject="topic:1")
    tab = me.open().open_panel().offers("a", "Mute this")
    assert tab.menu_of("a") == ["Mark as read", "Mute this"]


def test_menu_goes_with_its_item(person, port_with_a_schedule):
    me = person(port_with_a_schedule)
    me.send("old", key="k")
    tab = me.open().open_panel()
    tab.part("menu-button").click()
    me.send("new", key="k", replace=True)
    expect(tab.part("menu")).to_have_count(0)
