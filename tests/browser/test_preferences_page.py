"""notification_preferences(): its switches and its mutes."""

import pytest
from playwright.sync_api import expect

from ..support.system import wait_until
from .people import PREFERENCES, document


def switch(tab, name):
    return tab.page.get_by_role("switch", name=name, exact=True)


def test_switches_save_at_once_grey_what_they_overrule_and_follow_another_tab(me):
    other, tab = me.open(document(PREFERENCES)), me.open(document(PREFERENCES))
    expect(switch(tab, "Invitations, Email")).not_to_be_checked()
    expect(switch(tab, "Invitations, Push")).to_have_count(0)
    expect(tab.part("mutes")).to_be_hidden()
    expect(fixed := switch(tab, "Warnings, In app")).to_be_disabled()
    expect(fixed).to_have_accessible_description("Always on, so that you don't miss it")

    for key in ("Tab", "Tab", "Tab", "Tab", "Space"):
        tab.page.keyboard.press(key)
    tab.says("Saved")
    assert me.call("preferences")["like"] == {"inbox": False, "push": False, "email": False}
    for each in (tab, other):
        expect(switch(each, "Likes, In app")).not_to_be_checked()
        expect(switch(each, "Likes, Push")).to_be_disabled()
        expect(switch(each, "Likes, Push")).to_be_checked()  # as it will be again
    expect(switch(tab, "Likes, In app")).to_be_focused()

    switch(tab, "All notifications, In app").click()
    expect(switch(tab, "Invitations, In app")).to_be_disabled()
    expect(switch(tab, "Invitations, Email")).to_be_disabled()
    expect(fixed).to_be_checked()
    expect(email := switch(tab, "Warnings, Email")).to_be_enabled()
    wait_until(lambda: not me.call("preferences")["invite"]["inbox"])

    # Two quick presses reach the server in their order.
    held = []
    tab.page.route(
        "**/me/preferences?*",
        lambda route: held.append(route) if route.request.post_data else route.continue_(),
    )
    email.click()
    email.click()
    tab.page.evaluate("fetch('/plain')")  # anything sent before it is held by now
    [first] = held
    first.continue_()
    expect(switch(other, "Warnings, Email")).not_to_be_checked()
    tab.wait_for(lambda: held[1:])[0].continue_()
    expect(switch(other, "Warnings, Email")).to_be_checked()
    tab.page.unroute("**/me/preferences?*")

    me.set_cookie("token", "missing")
    email.click()
    expect(tab.says("Something went wrong.").part("retry")).to_be_in_viewport()
    expect(email).to_be_checked()
    assert tab.violations() == []
    me.context.clear_cookies(name="token")
    tab.part("retry").click()
    expect(switch(other, "Warnings, Email")).not_to_be_checked()


@pytest.mark.long
def test_ten_thousand_mutes_fit_a_phone_and_can_be_searched_and_unmuted(person):
    size = {"width": 320, "height": 568}
    me = person(viewport=size, screen=size, is_mobile=True, has_touch=True, color_scheme="dark")
    me.call("mute", "topic:<b>")
    me.call("mute", "long", "W" * 500)
    with me.site.host.app.app_context():
        for number in range(9998):
            me.site.host.notifier.mute(me.user, f"topic:{number}")
        me.site.host.db.session.commit()
    me.set_cookie("locale", "ar")
    head = '<meta name="color-scheme" content="light dark">'
    tab = me.open(document(PREFERENCES, head, 'lang="ar" dir="rtl"'), "?csp=default-src 'self'")
    expect(tab.part("muted")).to_have_count(20)
    tab.part("mutes", "more").press("Enter")
    expect(tab.part("unmute").nth(20)).to_be_focused()
    tab.part("mutes", "search").fill("www")
    expect(tab.part("muted")).to_have_count(1)
    assert (tab.overflows(), tab.page.evaluate("refused"), tab.violations()) == ([], [], [])

    tab.part("mutes", "search").fill("<B>")
    expect(tab.part("muted", "title")).to_have_text(["topic:<b>"])
    tab.part("unmute").tap()
    wait_until(lambda: not me.call("is_muted", "topic:<b>"))
    tab.part("mutes", "search").fill("nothing")
    expect(tab.part("mutes", "no-matches")).to_have_text("لا توجد نتائج")


def test_unmuted_subject_keeps_its_place_for_undo_and_an_empty_page_says_so(me):
    for subject in "abc":
        me.call("mute", subject, subject.upper())
    tab = me.open(document(PREFERENCES))
    expect(tab.part("mutes", "search")).to_be_hidden()
    (button := tab.part("unmute").nth(1)).dblclick()
    wait_until(lambda: not me.call("is_muted", "b"))
    me.call("unmute", "a")
    expect(tab.part("muted")).to_have_text(["CUnmute", "BUndo"])
    expect(button).to_be_focused()
    button.press("Enter")
    wait_until(lambda: me.call("is_muted", "b"))
    tab.page.reload()
    expect(tab.part("muted", "title")).to_have_text(["B", "C"])

    nothing = {"types": [], "channels": [{"name": "inbox", "label": "", "enabled": True}]}
    tab.page.route("**/me/preferences?*", lambda route: route.abort())
    tab.page.reload()
    tab.has_status("live").says("Something went wrong.")
    tab.page.route(
        "**/me/preferences?*", lambda route: route.fulfill(json={**nothing, "muted": []})
    )
    tab.part("retry").click()
    expect(tab.says("There is nothing to set yet.").part("switches")).to_be_hidden()


@pytest.mark.long
def test_old_mute_is_found_by_a_search_and_known_to_the_bell_without_loading_the_rest(me):
    host, asked = me.site.host, []
    me.send("Old news", subject="old/post:1")
    me.call("mute", "old", "The oldest")
    with host.app.app_context():
        for number in range(250):
            host.notifier.mute(me.user, f"topic:{number}")
        host.db.session.commit()
    me.context.on("request", lambda request: asked.append(request.url))
    bell = me.open().open_panel()
    bell.offers("Old news", "Unmute")
    assert not [url for url in asked if "me/mutes?" in url]
    tab = me.open(document(PREFERENCES))
    for shown in range(40, 140, 20):
        tab.part("mutes", "more").click()
        expect(tab.part("muted")).to_have_count(shown)
    tab.part("mutes", "search").fill("oldest")
    expect(tab.part("muted", "title")).to_have_text(["The oldest"])
    tab.part("unmute").click()
    bell.offers("Old news", "Mute this")
