"""Only the item that the user chose is archived, at once, and that can be undone."""

import pytest
from playwright.sync_api import expect

from ..support.system import wait_until
from .people import BELL, INBOX, document

AT_THE_BOTTOM = document(f'<nav style="position: fixed; bottom: 0">{BELL}</nav>')


def places(tab):
    return tab.part("item").evaluate_all(
        "(rows) => rows.map((row) => [row.getBoundingClientRect().y, row.offsetHeight])"
    )


def test_double_click_archives_one_at_once_and_a_later_click_there_hits_nothing(me):
    me.stop_the_clock()
    me.send("a", "b", "c")
    tab = me.open().open_panel()
    tab.control("c", "dismiss").dblclick()
    expect(tab.has_unread(2).control("c", "note")).to_contain_text("Archived")
    assert (me.titles(), me.archived_titles()) == (["a", "b"], ["c"])
    tab.page.mouse.down()
    tab.page.mouse.up()
    tab.look_away().lists("c", "b", "a")
    me.context.clock.run_for(6000)
    tab.lists("b", "a").badge_shows(2)
    assert me.archived_titles() == ["c"]


@pytest.mark.parametrize("answer", ["has come", "is slow"])
@pytest.mark.long
def test_undo_brings_the_item_back_as_it_was_with_no_toast(me, answer):
    read, _ = me.send("read", "unread")
    me.call("mark_read", [read])
    before, other = me.call("inbox").items, me.open()
    tab = me.open().open_panel()
    for title, count in [("read", 1), ("unread", 0)]:
        held = tab.hold("**/archive?*", once=True)
        tab.control(title, "dismiss").click()
        route = tab.badge_shows(count).wait_for(lambda: held)[0]  # noqa: B023
        if answer == "has come":
            route.continue_()
            tab.wait_for(me.archived_titles)
        with tab.page.expect_response("**/unarchive?*"):
            tab.control(title, "undo").click()
            expect(tab.badge_shows(1).control(title, "dismiss")).to_be_visible()
            if answer == "is slow":
                route.continue_()
    assert me.call("inbox").items == before
    expect(tab.look_away().lists("unread", "read").part("unread", "title")).to_have_text("unread")
    me.send("next")
    other.has_unread(2).toasts("next")


def test_undo_that_fails_can_be_tried_again(me):
    me.send("a")
    me.break_route("unarchive")
    tab = me.open().open_panel()
    tab.part("dismiss").click()
    tab.part("undo").click()
    expect(tab.says("Something went wrong.").badge_shows(0).part("note")).to_contain_text(
        "Archived"
    )
    me.break_route(None)
    tab.part("retry").click()
    expect(tab.has_unread(1).says("").part("dismiss")).to_be_visible()


@pytest.mark.parametrize("tag", [BELL, INBOX], ids=["panel", "page"])
@pytest.mark.parametrize("row", ["half visible", "unfolded"])
def test_undo_is_in_sight(person, tag, row):
    me = person(viewport={"width": 800, "height": 500})
    me.send(*[f"item {n}" for n in range(8)], body="line\n" * 60)
    tab = me.open(document(tag))
    if tag == BELL:
        tab.open_panel()
    if row == "unfolded":
        tab.control("item 5", "unfold").click()
    cross = tab.control("item 5", "dismiss")
    cross.evaluate("(x) => { x.style.scrollMargin = 0; x.scrollIntoView({ block: 'end' }) }")
    box = cross.bounding_box()
    tab.page.mouse.click(box["x"] + 10, box["y"] + 10)
    tab.sees(tab.control("item 5", "undo"))


def test_undo_of_a_mute_is_in_sight_on_a_half_visible_row(person):
    me = person(viewport={"width": 800, "height": 500})
    me.send(*[f"item {n}" for n in range(8)], body="line\n" * 4, subject="topic:1")
    tab = me.open().open_panel().offers("item 2", "Mute this")
    tab.control("item 2", "menu-button").evaluate("(b) => b.scrollIntoView({ block: 'end' })")
    tab.control("item 2", "menu-button").press("Enter")
    tab.press("ArrowDown", "Enter").sees(tab.control("item 2", "undo"))


def test_undo_stays_under_the_keyboard_and_a_late_enter_opens_nothing(me):
    me.context.clock.install()
    me.send("a", "b", "c", url="/plain")
    tab = me.open().open_panel().lists("c", "b", "a")
    tab.press("ArrowDown", "Tab", "Tab", "Enter").has_unread(2)
    me.context.clock.run_for(60_000)
    tab.press("Enter").has_unread(3)

    tab.control("b", "dismiss").click()
    tab.has_unread(2).look_away()
    tab.control("b", "undo").evaluate("(b) => { b.blur(); b.focus({ focusVisible: false }) }")
    me.context.clock.run_for(6000)
    expect(tab.lists("c", "a").row("a").last).to_be_focused()
    tab.press("Enter", "ArrowUp", "Tab", "Enter").has_unread(1)
    assert me.unread_titles() == ["a"]


def test_key_that_is_held_down_presses_once(me):
    me.send("a", url="/plain")
    tab = me.open().open_panel()
    tab.part("dismiss").focus()
    for _ in range(2):
        tab.page.keyboard.down("Enter")
    expect(tab.has_unread(0).part("undo")).to_be_focused()


def test_archived_tab_restores_and_asks_before_it_deletes(me):
    me.call("archive", me.send("restored", "deleted", "kept", url="/plain"))
    me.send("in the inbox")
    tab = me.open(document(INBOX)).lists("in the inbox")
    tab.page.get_by_role("link", name="Archived").click()
    tab.lists("kept", "deleted", "restored").control("restored", "restore").click()
    tab.control("kept", "delete").dblclick()
    expect(tab.control("kept", "note")).to_contain_text("Delete for good?")
    expect(tab.control("kept", "cancel")).to_be_focused()
    assert tab.violations() == []
    tab.press("Escape").control("deleted", "delete").click()
    tab.control("deleted", "confirm").click()
    wait_until(lambda: me.archived_titles() == ["kept"])
    assert (me.titles(), me.unread_titles()) == (["restored", "in the inbox"], ["in the inbox"])
    tab.page.reload()
    tab.lists("kept").page.get_by_role("link", name="All", exact=True).click()
    tab.lists("in the inbox", "restored")


def test_archived_tab_needs_no_script_to_be_read(person):
    me = person(java_script_enabled=False)
    me.call("archive", me.send("away"))
    tab = me.visit(document(INBOX)).says("No notifications yet")
    tab.page.get_by_role("link", name="Archived").click()
    tab.lists("away")


@pytest.mark.parametrize("page", [document(), AT_THE_BOTTOM], ids=["top", "bottom"])
@pytest.mark.long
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
