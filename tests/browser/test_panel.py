"""The badge and the panel, as someone with a mouse or a keyboard meets them."""

import time
from datetime import datetime, timedelta, timezone

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from ..support.system import wait_until
from .people import BELL, PHONE, document, route_once


def test_badge_is_drawn_with_no_script_at_all(person):
    me = person(java_script_enabled=False)
    me.send("a", "b", "c")
    tab = me.visit()
    expect(tab.part("badge")).to_have_text("3")
    expect(tab.part("badge")).to_have_css("background-color", "rgb(217, 45, 32)")
    expect(tab.part("panel")).to_be_hidden()


def test_badge_hides_at_zero_and_stops_at_99_plus(me):
    tab = me.open()
    expect(tab.part("badge")).to_be_hidden()
    me.send(*["a"] * 99)
    expect(tab.part("badge")).to_have_text("99")
    me.send("b")
    expect(tab.part("badge")).to_have_text("99+")
    expect(tab.part("button")).to_have_accessible_name("Notifications, 100 unread")


def test_count_stops_where_the_servers_does(me):
    me.send(*["a"] * 999)
    tab = me.open()
    me.send("b", "c")
    tab.received("b", "c").has_unread(1000)


def test_panel_shows_loading_then_empty_then_what_arrives(me):
    tab, held = me.open(), []
    route_once(tab.page, "**/items?*", lambda route: held.append(route))
    tab.open_panel().says("Loading…")
    wait_until(lambda: tab.page.title() and held)[0].continue_()
    tab.says("No notifications yet")
    me.send("first", "second")
    tab.lists("second", "first").says("")


def test_list_that_failed_to_load_can_be_tried_again(me):
    me.send("a")
    tab = me.open()
    route_once(tab.page, "**/items?*", lambda route: route.fulfill(status=503))
    tab.open_panel().says("Something went wrong.")
    tab.part("retry").click()
    tab.lists("a").says("")


def test_scrolling_loads_older_items_and_a_change_keeps_them(me):
    titles = [f"item {n}" for n in range(45)]
    ids = me.send(*titles)
    tab = me.open().open_panel().lists(*titles[:-21:-1])
    tab.row("item 25").scroll_into_view_if_needed()
    tab.lists(*titles[:-41:-1])
    held = tab.hold("**/items?*", once=True)
    tab.part("more").dispatch_event("click")
    expect(tab.part("more")).to_have_text("Loading…")
    tab.wait_for(lambda: held)[0].continue_()
    tab.lists(*titles[::-1])
    expect(tab.part("more")).to_be_hidden()
    tab.row("item 0").scroll_into_view_if_needed()
    me.call("remove", ids[1:2])
    tab.lists(*titles[:1:-1], "item 0")
    expect(tab.row("item 0")).to_be_in_viewport()


def test_items_are_marked_filtered_and_archived(me):
    me.send("one", "two")
    tab = me.open().open_panel()
    tab.row("one").get_by_role("button", name="Mark as read").click()
    expect(tab.has_unread(1).part("unread", "title")).to_have_text(["two"])
    tab.part("filter").click()
    expect(tab.lists("two").part("filter")).to_have_attribute("aria-pressed", "true")
    tab.row("two").get_by_role("button", name="Archive").click()
    tab.page.keyboard.press("Escape")
    tab.has_unread(0).open_panel().says("You're all caught up")
    tab.part("filter").click()
    tab.row("one").get_by_role("button", name="Mark as unread").click()
    tab.has_unread(1).lists("one")
    assert me.unread_titles() == ["one"]


def test_click_marks_read_and_follows_the_url(me):
    me.send("other")
    me.send("linked", url="/plain")
    tab = me.open().open_panel()
    tab.page.get_by_role("link", name="linked").click()
    expect(tab.page).to_have_title("Plain")
    wait_until(lambda: me.unread_titles() == ["other"])


def test_middle_click_marks_read_too(me):
    me.send("linked", url="/plain")
    tab = me.open().open_panel()
    with me.context.expect_page():
        tab.page.get_by_role("link", name="linked").click(button="middle")
    tab.has_unread(0)


def test_click_on_an_item_with_no_url_unfolds_it(me):
    me.send("long", body="line\n" * 10)
    tab = me.open().open_panel()
    folded = tab.part("body").bounding_box()["height"]
    tab.part("link").click()
    assert tab.has_unread(0).part("body").bounding_box()["height"] > 2 * folded


def test_mark_all_read_spares_what_came_after_the_list_was_drawn(me):
    me.send(*["old"] * 25)
    tab = me.open().open_panel().lists(*["old"] * 20)
    tab.page.route("**/items?*", lambda route: route.abort())
    me.send("not drawn")
    tab.has_unread(26).part("mark-all").click()
    tab.has_unread(1)
    assert me.unread_titles() == ["not drawn"]


def test_change_during_a_slow_load_is_not_lost(me):
    [id] = me.send("a")
    tab, held = me.open(), []
    route_once(tab.page, "**/items?*", lambda route: held.append((route, route.fetch())))
    tab.open_panel()
    [(route, old_answer)] = wait_until(lambda: tab.page.title() and held)
    me.call("remove", [id])
    tab.has_unread(0)
    route.fulfill(response=old_answer)
    tab.says("No notifications yet").lists()


def test_changes_on_one_device_show_on_another(me, person):
    me.send("one")
    me.send("two", key="k")
    here, there = me.open().open_panel(), person(user=me.user).open().open_panel()
    there.lists("two", "one")
    here.row("one").locator("[part=link]").click()
    expect(there.has_unread(1).part("unread", "title")).to_have_text(["two"])
    me.send("three", key="k", replace=True)
    there.lists("three", "one").has_unread(1)


def test_markup_stays_text(me):
    markup = '<img src=x onerror="window.ran = 1"><b>$& {count}</b>'
    tab = me.open()
    me.send(markup, body=markup, type='a "b" <c>')
    expect(tab.toasts(markup).part("toast", "body")).to_have_text(markup)
    expect(tab.open_panel().lists(markup).part("item", "body")).to_have_text(markup)
    assert tab.bell.locator("img, b").count() == 0


def test_script_url_in_a_row_written_past_the_api_is_no_link(me):
    [id] = me.send("a", url="/plain")
    with me.site.host.engine.begin() as connection:
        change = "UPDATE notifications SET url = ' JavaScript:void 0' WHERE id = :id"
        connection.execute(sa.text(change), {"id": id})
    assert me.open().open_panel().lists("a").bell.locator("a").count() == 0


@pytest.mark.parametrize(
    ("lang", "now", "later"),
    [
        ("en", "now", "3 hours ago"),
        ("pt_BR", "agora", "há 3 horas"),
        ("?", "jetzt", "vor 3 Stunden"),
    ],
)
def test_times_are_relative_in_the_pages_language(person, lang, now, later):
    me = person(locale="de-DE")
    me.send("a")
    me.context.clock.set_fixed_time(time.time() - 600)  # a clock that is behind the server's
    tab = me.open(document(root=f'lang="{lang}"')).open_panel()
    expect(tab.part("time")).to_have_text(now)
    expect(tab.part("panel")).to_have_attribute("lang", "en")
    expect(tab.part("time")).to_have_attribute("lang", lang.replace("_", "-").strip("?"))
    me.context.clock.set_fixed_time(time.time() + 3.5 * 3600)
    me.call("silent_sync", "anything")  # as a heartbeat would
    expect(tab.part("time")).to_have_text(later)


def test_keyboard_reaches_everything_and_focus_is_never_dropped(me):
    me.context.clock.install()
    me.send("one", "two", "three")
    tab = me.open(document(BELL + "<button>After</button>"))

    def press(*keys):
        for key in keys:
            tab.page.keyboard.press(key)

    press("Tab", "Enter")
    expect(tab.lists("three", "two", "one").part("panel")).to_be_focused()
    press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Tab", "Enter")
    expect(tab.row("two").get_by_role("button", name="Mark as unread")).to_be_focused()
    me.send("four")
    tab.lists("four", "three", "two", "one")
    press("Tab", "Enter")
    expect(tab.control("two", "undo")).to_be_focused()
    press("Enter")
    expect(tab.row("two")).to_be_focused()
    press("Tab", "Tab", "Tab", "Enter", "ArrowDown")
    me.context.clock.run_for(6000)
    tab.lists("four", "three", "one")
    expect(tab.row("one").locator("[part=link]")).to_be_focused()
    press("Escape")
    expect(tab.part("panel")).to_be_hidden()
    expect(tab.part("button")).to_be_focused()
    press("Space")
    tab.part("dismiss").last.focus()
    press("Tab")
    expect(tab.page.get_by_role("button", name="After")).to_be_focused()
    expect(tab.part("panel")).to_be_hidden()


def test_click_outside_closes_the_panel(me):
    tab = me.open().open_panel()
    tab.page.mouse.click(900, 600)
    expect(tab.part("panel")).to_be_hidden()


def test_tap_outside_closes_the_panel_where_the_browser_does_not(me_on_a_phone):
    tab = me_on_a_phone.open()
    tab.part("panel").evaluate("(panel) => panel.popover = 'manual'")  # as iOS before 18.3 acts
    tab.part("button").tap()
    tab.part("heading").tap()
    expect(tab.part("panel")).to_be_visible()
    tab.page.touchscreen.tap(180, 630)
    expect(tab.part("panel")).to_be_hidden()


def test_link_to_a_fragment_closes_the_panel(me, site):
    page = site.publish(document(f'{BELL}<p id="here">Here</p>'))
    me.send("a", url=f"{page}#here")
    tab = me.tab()
    tab.page.goto(page)
    tab.open_panel().part("link").click()
    expect(tab.page.locator(":target")).to_have_text("Here")
    expect(tab.has_unread(0).part("panel")).to_be_hidden()


def test_new_item_is_in_view_after_scrolling_down(me):
    me.send(*[f"item {n}" for n in range(15)])
    tab = me.open().open_panel()
    tab.row("item 0").scroll_into_view_if_needed()
    me.send("while open")
    tab.part("new").click()
    expect(tab.row("while open")).to_be_in_viewport()
    expect(tab.part("new")).to_be_hidden()

    tab.look_away().row("item 0").scroll_into_view_if_needed()
    tab.page.keyboard.press("Escape")
    me.send("while closed")
    expect(tab.has_unread(17).open_panel().row("while closed")).to_be_in_viewport()


def test_long_item_with_a_link_unfolds_and_stays_under_the_filter(me):
    me.send("short", url="/plain")
    me.send("long", body="line\n" * 11 + "end", url="/plain")
    tab = me.open().open_panel()
    with tab.page.expect_response("**/items?*unread_only=true*"):
        tab.part("filter").click()
    expect(tab.control("short", "unfold")).to_be_hidden()
    is_whole = "(body) => body.scrollHeight === body.clientHeight"
    assert not tab.control("long", "body").evaluate(is_whole)
    tab.page.get_by_role("button", name="Show more").click()
    tab.has_unread(1).look_away()
    me.send("later")
    assert tab.lists("later", "long", "short").control("long", "body").evaluate(is_whole)
    tab.page.get_by_role("button", name="Show less").click()
    assert not tab.control("long", "body").evaluate(is_whole)
    tab.page.keyboard.press("Escape")
    tab.open_panel().lists("later", "short")


def test_dragging_selects_text_and_is_no_click(me):
    me.send("plain", body="code 123456")
    me.send("linked", body="code 654321", url="/plain")
    tab = me.open().open_panel()
    for title, code in [("plain", "123456"), ("linked", "654321")]:
        body = tab.control(title, "body")
        end = {"x": body.bounding_box()["width"] - 1, "y": 9}
        body.drag_to(body, source_position={"x": 1, "y": 9}, target_position=end)
        assert code in tab.page.evaluate("String(getSelection())")
    tab.badge_shows(2).lists("linked", "plain")


def test_yesterday_is_a_calendar_day_and_the_exact_time_is_there(person):
    me = person(timezone_id="Asia/Tokyo")
    [id] = me.send("a")
    with me.site.host.engine.begin() as connection:
        change = "UPDATE notifications SET created_at = '2026-03-01 04:00:00.000000' WHERE id = :id"
        connection.execute(sa.text(change), {"id": id})
    created = datetime(2026, 3, 1, 4, tzinfo=timezone.utc)
    me.context.clock.set_fixed_time(created)
    tab = me.open().open_panel()
    for hours, words in [(23, "23 hours"), (25, "yesterday"), (47, "2 days"), (59 * 24, "1 month")]:
        me.context.clock.set_fixed_time(created + timedelta(hours=hours))
        me.call("silent_sync", "anything")  # as a heartbeat would
        expect(tab.part("time")).to_contain_text(words)
    assert tab.part("time").get_attribute("title").split() == ["Mar", "1,", "2026,", "1:00", "PM"]
    tab.page.keyboard.press("ArrowDown")
    assert "1:00" in tab.part("time").evaluate("(t) => getComputedStyle(t, '::after').content")


def test_blank_title_gives_way_to_the_body_or_a_label(me):
    tab = me.open()
    me.send(" \u200b")
    expect(tab.toasts("Notification").part("announcer")).to_have_text("Notification")
    me.send("\n", body="The body")
    expect(tab.toasts("The body", "Notification").part("announcer")).to_have_text("The body")
    expect(tab.open_panel().lists("The body", "Notification").part("body")).to_have_text(["", ""])


def test_links_at_the_foot_are_a_few_tabs_away_however_long_the_list(me):
    me.send(*map(str, range(30)))
    tab = me.open(document("{{ notification_bell(inbox_url='/plain') }}")).open_panel()
    expect(tab.part("item")).to_have_count(20)
    expect(tab.press("Tab", "Tab", "Tab").part("inbox-link")).to_be_focused()
    assert tab.part("inbox-link").bounding_box()["y"] > tab.part("scroller").bounding_box()["y"]


def test_double_click_on_the_bell_leaves_it_open(me):
    tab = me.open()
    tab.part("button").dblclick()
    expect(tab.says("No notifications yet").part("panel")).to_be_visible()


def test_phone_on_its_side_gives_the_rows_its_whole_height(person):
    me = person(**{**PHONE, "viewport": {"width": 667, "height": 320}})
    me.send(*"abcdefgh")
    me.set_cookie("locale", "de")
    bell = "{{ notification_bell(inbox_url='/plain', preferences_url='/plain') }}"
    tab = me.open(document(bell))
    tab.part("button").tap()
    assert tab.lists(*"hgfedcba").part("scroller").bounding_box()["height"] >= 300
    for name in ("filter", "mark-all", "inbox-link", "preferences-link"):
        tab.sees(tab.part(name))
