"""Signing out, and two accounts in one browser."""

import pytest

from .people import PLAIN_HOST


@pytest.mark.parametrize("login", ["401", "redirect", "page"])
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
