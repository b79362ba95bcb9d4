"""Toasts: for what is new and unread, once, and out of the way."""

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
