"""Signing out, and two accounts in one browser."""

import pytest

from ..support.system import wait_until
from .people import BELL, CONNECTION, PLAIN_HOST, SHOWN, document, route_once


@pytest.mark.parametrize("login", ["401", "redirect", "page"])
@pytest.mark.long
def test_signed_out_tabs_empty_themselves_and_stop(me, login):
    me.send("private")
    me.stop_the_clock()
    leader, follower = me.open().open_panel().lists("private"), me.open()
    me.sign_out()
    if login != "401":
        me.set_cookie("login", login)
    leader.page.evaluate("dispatchEvent(new Event('online'))")
    for tab in (leader, follower):
        tab.has_status("signed-out").has_unread(0).lists()
    leader.says("Signed out. Reload the page to continue.")
    attempts = len(me.relay.cursors)
    me.context.clock.run_for(120_000)
    leader.set_hidden(False)
    leader.page.evaluate("fetch('/plain')")  # anything sent before it has arrived by now
    assert len(me.relay.cursors) == attempts


@pytest.mark.long
def test_tab_comes_back_when_its_account_signs_in_again(me):
    tab = me.open()
    me.sign_out()
    me.call("disconnect")
    tab.has_status("signed-out")
    me.send("a")
    me.set_cookie("user", me.user)
    me.open()
    tab.received("a").has_unread(1).has_status("live")


@pytest.mark.parametrize("hostname", ["127.0.0.1", PLAIN_HOST])
def test_open_stream_ends_when_another_account_signs_in(person, site, hostname):
    me = person(hostname=hostname)
    me.send("mine")
    mine = me.open().open_panel().lists("mine")
    other = f"not-{me.user}"
    me.set_cookie("user", other)
    theirs = me.open()
    mine.has_status("signed-out").lists()
    me.wait_for_streams(1)
    me.send("mine too")
    site.host.send(other, "theirs")
    theirs.received("theirs").has_unread(1).open_panel().lists("theirs")
    mine.received().has_unread(0)


def test_tab_notices_when_shown_that_its_cookie_has_gone(me):
    tab = me.open()
    me.sign_out()
    tab.set_hidden(False)
    tab.has_status("signed-out")
    me.wait_for_streams(0)


def test_old_page_neither_reads_nor_changes_the_next_accounts_inbox(me, site):
    other = f"not-{me.user}"
    site.host.send(other, "theirs")
    me.send("mine")
    tab = me.open().open_panel().lists("mine")
    me.set_cookie("user", other)
    tab.part("mark-all").click()
    tab.has_status("signed-out").lists()
    assert site.host.call("unread_count", other) == 1


@pytest.mark.parametrize("sign", ["another tab leaves its page", "it is shown"])
def test_stopped_tab_empties_itself_too(me, sign):
    me.send("private")
    tab, other = me.open(document(BELL + CONNECTION)), me.open()
    tab.open_panel().lists("private").page.evaluate("inbox.stop()")
    tab.says("Offline. Updates are paused.")
    me.sign_out()
    if sign == "it is shown":
        tab.set_hidden(False)
    else:
        other.page.goto("/plain")
    tab.has_status("signed-out").lists()

    me.set_cookie("user", me.user)
    me.open()
    tab.has_status("offline").lists("private")


def test_back_after_a_sign_out_shows_no_item_even_with_no_server(me):
    me.send("private")
    tab = me.open().open_panel().lists("private")

    def leave():
        tab.page.goto("/plain")
        me.sign_out()
        me.break_route("badge")
        me.relay.cut()

    evaluate = tab.go_back_to_the_cache(leave)
    assert evaluate(SHOWN) == []
    me.relay.mend()
    status = "document.querySelector('notification-bell').getAttribute('status')"
    wait_until(lambda: evaluate(status) == "signed-out")


def test_one_maintenance_page_is_no_sign_out(me):
    page = {"body": "<h1>Back soon</h1>", "content_type": "text/html"}
    route_once(me.context, "**/subscribe?*", lambda route: route.fulfill(**page))
    tab = me.open()
    route_once(me.context, "**/badge?*", lambda route: route.fulfill(**page))
    with tab.page.expect_response(lambda reply: "json" in reply.headers["content-type"]):
        tab.set_hidden(False)
    me.send("a")
    assert "signed-out" not in tab.received("a").page.evaluate("statuses")


def test_bell_comes_back_by_itself_after_a_long_maintenance(me):
    me.context.clock.install()
    tab = me.open().open_panel().says("No notifications yet")
    page = {"body": "<h1>Back soon</h1>", "content_type": "text/html"}
    tab.page.route("**/notifications/*", lambda route: route.fulfill(**page))
    tab.set_hidden(False)
    tab.has_status("signed-out")
    me.send("a")
    tab.page.unroute("**/notifications/*")
    wait_until(lambda: me.context.clock.run_for(1000) or me.relay.streams)
    tab.received("a").has_status("live").has_unread(1).lists("a")
