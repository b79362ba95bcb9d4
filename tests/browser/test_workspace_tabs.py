"""Tabs in different workspaces, and announcements, which belong to none."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from .conftest import Site
from .people import CONNECTION, HTMX, Person, document, script


def tag(name, *subjects):
    return f"{{{{ notification_{name}(subjects={list(subjects)}) }}}}"


@pytest.mark.long
def test_two_tabs_each_have_their_own_items_count_and_toasts_over_one_stream(me):
    me.send("old red", subject="red/doc:1")
    red, blue = me.open(document(tag("bell", "red", None))), me.open(document(tag("bell", "blue")))
    me.wait_for_streams(1)
    me.send("new red", subject="red")
    me.send("for all of mine")
    me.send("in neither", subject="reddish")
    me.send("new blue", subject="blue/doc:2")
    blue.toasts("new blue").badge_shows(1)
    red.toasts("for all of mine", "new red").badge_shows(3)
    red.open_panel().lists("for all of mine", "new red", "old red").part("mark-all").click()
    red.has_unread(0)
    assert me.unread_titles() == ["new blue", "in neither"]
    blue.badge_shows(1).open_panel().lists("new blue").control("new blue", "dismiss").click()
    blue.has_unread(0).control("new blue", "undo").click()
    blue.has_unread(1).badge_shows(1)


def test_badges_follow_new_items_with_no_request_and_other_changes_with_one(me):
    [id] = me.send("a", subject="red")
    badges = tag("badge", "red") + tag("badge", "blue") + "{{ notification_badge() }}"
    tab, asked = me.open(document(badges)), []
    shown = tab.page.locator("notification-badge [part=badge]")
    me.call("mark_read", [id])
    expect(shown).to_have_text(["0", "0", "0"])
    expect(shown.first).to_be_hidden()
    tab.page.on("request", lambda request: "counts" in request.url and asked.append(request))
    me.send("b", "c", subject="blue")
    me.send("d", subject="red/x")
    expect(shown).to_have_text(["1", "2", "3"])
    assert asked == [] and tab.violations() == []
    expect(shown.first).to_have_accessible_name("1 unread")
    for name in ("Ann", "Bo"):  # the second merges, and so adds nothing
        me.like(name, subject="red/post:1")
    me.call("mark_all_read", subjects=["blue"])
    expect(shown).to_have_text(["2", "0", "2"])


def test_item_that_arrives_while_the_count_is_asked_for_is_counted_once(me):
    [id] = me.send("a", subject="red")
    tab = me.open(document(tag("badge", "red")))
    me.call("mark_read", [id])
    held = tab.has_unread(0).hold("**/items/counts*", once=True)
    me.call("mark_unread", [id])
    tab.wait_for(lambda: held)
    me.send("b", subject="red")
    tab.has_unread(1)
    held[0].continue_()
    tab.has_unread(2)
    me.send("c", subject="red")
    tab.has_unread(3)


def test_item_that_goes_while_the_tab_is_away_is_no_longer_counted(me):
    me.send("a", subject="red")
    tab = me.open(document(tag("badge", "red") + CONNECTION))
    ids = me.send("b", subject="red")
    tab.has_unread(2).page.evaluate("inbox.stop()")
    me.call("remove", ids)
    tab.page.evaluate("inbox.start()")
    tab.has_unread(1)


@pytest.mark.long
def test_item_that_arrives_while_the_code_loads_gets_its_toast(me):
    tab = me.tab()
    held = tab.hold("**/scope.js", once=True)
    tab.page.goto(me.site.publish(document(tag("bell", "red"))))
    me.wait_for_streams(1)
    me.send("a", subject="red")
    tab.received("a").wait_for(lambda: held)[0].continue_()
    tab.toasts("a").badge_shows(1)


def test_inbox_page_lists_counts_and_marks_only_its_workspace(me):
    me.send("red", subject="red")
    me.send("blue", subject="blue")
    tab = me.open(document(tag("inbox", "red") + "{{ notification_bell() }}")).look_away()
    me.send("red too", subject="red")
    expect(tab.lists("red too", "red").part("count")).to_have_text("2")
    tab.part("mark-all").click()
    tab.tag("bell").badge_shows(1)
    assert me.unread_titles() == ["blue"]


def test_item_of_two_bells_gets_one_toast_and_the_second_bells_own_get_theirs(me):
    tab = me.open(document(tag("bell", "red", None) + tag("bell", "blue", None)))
    me.send("both")
    me.send("blue", subject="blue")
    titles = tab.page.locator("[part~=toast] [part=title]")
    expect(titles.filter(has_text="blue")).to_have_count(1)
    expect(titles.filter(has_text="both")).to_have_count(1)


def test_urgent_toast_outlasts_a_visit_to_another_workspace(me):
    red = me.open(document(tag("bell", "red")))
    me.send("fire", type="alarm", subject="red")
    red.toasts("fire")
    blue = me.open(document(tag("bell", "blue")))
    me.send("flood", type="alarm", subject="blue")
    blue.toasts("flood").page.reload()
    blue.toasts("flood")
    red.page.reload()
    red.toasts("fire")


def test_swap_to_another_workspace_and_back(me):
    me.send("red", subject="red")
    red, blue = (me.site.publish(tag("bell", name)) for name in ("red", "blue"))
    buttons = "".join(
        f'<button id="{name}" hx-get="{url}" hx-target="#place">{name}</button>'
        for name, url in {"red": red, "blue": blue}.items()
    )
    tab = me.open(document(f'{buttons}<div id="place">{tag("bell", "red")}</div>', script(HTMX)))
    tab.badge_shows(1).page.click("#blue")
    tab.has_unread(0).has_status("live")
    me.send("while away", subject="red")
    me.send("blue", subject="blue")
    tab.toasts("blue").badge_shows(1).page.click("#red")
    tab.badge_shows(2).has_status("live").open_panel().lists("while away", "red")


@pytest.fixture
def reader(browser, tmp_path, stack):
    """On a site of their own, as an announcement reaches everyone."""
    site = Site(tmp_path)
    stack.enter_context(closing(site.host))
    server = stack.enter_context(site.gunicorn(background=False))
    return stack.enter_context(closing(Person(browser, site, server.port)))


@pytest.mark.long
def test_announcement_arrives_live_offers_no_snooze_and_goes_when_retracted(reader):
    reader.send("own")
    tab, team = reader.open(), reader.open(document(tag("bell", "red")))
    reader.site.host.call("announce", "Down on Sunday", key="k")
    tab.toasts("Down on Sunday").badge_shows(2).open_panel().offers("own", "In an hour")
    expect(tab.control("Down on Sunday", "menu-button")).to_be_hidden()
    tab.control("Down on Sunday", "dismiss").click()
    tab.has_unread(1).control("Down on Sunday", "undo").click()
    tab.has_unread(2).look_away()
    reader.site.host.call("retract", key="k")
    tab.badge_shows(1).lists("own")
    team.has_unread(0).toasts()
