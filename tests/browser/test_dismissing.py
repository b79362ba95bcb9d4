"""Only the item that the user chose is dismissed, and that can be undone."""

import pytest
from playwright.sync_api import expect

from ..support.system import wait_until
from .people import BELL, document

AT_THE_BOTTOM = document(f'<nav style="position: fixed; bottom: 0">{BELL}</nav>')


def places(tab):
    return tab.part("item").evaluate_all(
        "(rows) => rows.map((row) => [row.getBoundingClientRect().y, row.offsetHeight])"
    )


def test_double_click_dismisses_one_and_a_later_click_there_hits_nothing(me):
    me.context.clock.install()
    me.send("a", "b", "c")
    tab = me.open().open_panel()
    tab.control("c", "dismiss").dblclick()
    expect(tab.badge_shows(2).control("c", "note")).to_contain_text("Dismissed")
    me.context.clock.run_for(6000)
    expect(tab.has_unread(2).control("c", "undo")).to_be_hidden()
    tab.page.mouse.down()
    tab.page.mouse.up()
    tab.look_away().lists("b", "a").badge_shows(2)
    assert me.titles() == ["a", "b"]


def test_undo_brings_the_item_back_and_the_server_never_hears(me):
    me.stop_the_clock()
    me.send("a", "b")
    tab = me.open().open_panel()
    tab.control("a", "dismiss").click()
    assert tab.badge_shows(1).control("a", "undo").is_visible()
    me.context.clock.run_for(5000)
    tab.page.get_by_role("button", name="Undo").click()
    me.context.clock.run_for(5000)
    tab.badge_shows(2).control("b", "toggle").click()
    tab.has_unread(1)
    assert me.unread_titles() == ["a"]


@pytest.mark.parametrize("leaving", ["navigates", "closes", "hides", "swaps", "signs out"])
def test_dismissal_is_saved_when_the_user_leaves_in_the_time_to_undo(me, leaving):
    me.stop_the_clock()
    me.send("a", "b")
    forget = "fetch('/plain').then(() => document.cookie = 'user=; path=/; max-age=0')"
    sign_out = f'<button onclick="{forget}">Out</button>'
    tab = me.open(document(sign_out + BELL)).open_panel()
    tab.control("b", "dismiss").click()
    {
        "navigates": lambda: tab.page.goto("/plain"),
        "closes": lambda: tab.page.close(run_before_unload=True),
        "hides": lambda: tab.set_hidden(True),
        "swaps": lambda: tab.bell.evaluate("(bell) => bell.remove()"),
        "signs out": lambda: tab.page.get_by_text("Out", exact=True).click(),
    }[leaving]()
    wait_until(lambda: me.titles() == ["a"])


@pytest.mark.parametrize("page", [document(), AT_THE_BOTTOM], ids=["top", "bottom"])
def test_nothing_moves_under_the_mouse(me, page):
    gone, _ = me.send("gone", "kept")
    tab = me.open(page).open_panel()
    # A title that takes a line less once it is no longer bold.
    tab.page.add_style_tag(content="::part(item unread) { padding-bottom: 20px }")
    [read] = me.send("read")
    tab.lists("read", "kept", "gone").control("kept", "dismiss").hover()
    before = places(tab)

    me.send("new")
    me.call("remove", [gone])
    me.call("mark_read", [read])
    expect(tab.part("new")).to_be_visible()
    expect(tab.control("gone", "note")).to_contain_text("No longer in this list")
    expect(tab.control("read", "toggle")).to_have_attribute("title", "Mark as unread")
    me.break_route("read")
    tab.control("kept", "toggle").click()
    assert places(tab.says("Something went wrong.")) == before
    assert tab.violations() == []
    tab.look_away().lists("new", "read", "kept")
    expect(tab.part("new")).to_be_hidden()


def test_list_scrolled_to_its_end_stays_put_when_the_error_goes(me):
    me.send(*[f"item {n}" for n in range(12)])
    me.break_route("read")
    tab = me.open().open_panel()
    tab.control("item 0", "toggle").click()
    tab.says("Something went wrong.").part("scroller").evaluate("(box) => box.scrollTop = 9999")
    before = places(tab)
    me.break_route(None)
    tab.part("retry").click()
    assert places(tab.has_unread(11).says("")) == before


def test_on_a_phone_targets_are_large_and_apart_and_rows_wait_for_a_tap(me_on_a_phone):
    me = me_on_a_phone
    me.send("a", "b")
    tab = me.open()
    tab.part("button").tap()
    toggle, cross = (tab.control("b", name).bounding_box() for name in ("toggle", "dismiss"))
    assert min(toggle["width"], toggle["height"], cross["width"], cross["height"]) >= 44
    assert cross["x"] - (toggle["x"] + toggle["width"]) >= 8

    me.send("new")
    expect(tab.part("new")).to_be_visible()
    for _ in range(2):
        tab.page.touchscreen.tap(cross["x"] + 22, cross["y"] + 22)
    tab.page.touchscreen.tap(180, 630)
    wait_until(lambda: me.titles() == ["a", "new"])

    tab.has_unread(2).part("button").tap()
    tab.lists("new", "a")
    me.send("newer")
    tab.part("new").tap()
    tab.lists("newer", "new", "a")
