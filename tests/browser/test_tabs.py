"""One stream for all of a browser's tabs, whatever happens to the tab that holds it."""

import pytest

from ..support.system import wait_until
from .people import PLAIN_HOST

pytestmark = pytest.mark.long


def test_ten_tabs_share_one_stream_and_each_hears_an_item_once(me):
    me.stop_the_clock()  # so that a slow machine doesn't look like a frozen leader
    tabs = [me.open() for _ in range(10)]
    me.send("a")
    me.call("silent_sync", "cart", {"items": 2})
    for tab in tabs:
        assert tab.wait("heard.sync.length && heard.sync") == [
            {"type": "cart", "data": {"items": 2}}
        ]
        tab.received("a").has_unread(1)
    assert me.relay.cursors == ["start"]
    tabs[-1].open_panel().part("mark-all").click()
    for tab in tabs:
        tab.has_unread(0)


@pytest.mark.parametrize("leaving", ["closes", "navigates", "freezes"])
def test_another_tab_takes_over_at_once_when_the_leader(me, leaving):
    me.stop_the_clock()  # no timer comes to the rescue
    leader, second, third = me.open(), me.open().open_panel(), me.open()
    me.send("before")
    second.lists("before")
    me.relay.stall()
    me.send("between")
    if leaving == "closes":
        leader.page.close()
    elif leaving == "navigates":
        leader.page.goto("/plain")
    else:
        leader.page.evaluate("document.dispatchEvent(new Event('freeze'))")
    second.lists("between", "before")
    me.send("after")
    if leaving == "freezes":
        leader.page.evaluate("document.dispatchEvent(new Event('resume'))")
        leader.received("before", "between", "after").has_unread(3)
    for tab in (second, third):
        tab.received("before", "between", "after").has_unread(3)
    me.wait_for_streams(1)


@pytest.mark.parametrize("hostname", ["127.0.0.1", PLAIN_HOST])
def test_leader_that_hangs_with_no_warning_is_replaced_and_later_catches_up(person, hostname):
    me = person(hostname=hostname)
    leader, follower = me.open(), me.open()
    debugger = leader.devtools()
    debugger.send("Debugger.enable")
    debugger.send("Debugger.pause")
    me.send("a")
    follower.set_hidden(False)  # the user turns to this tab
    follower.received("a").has_unread(1)
    me.call("mark_all_read")
    follower.has_unread(0)
    debugger.send("Debugger.disable")
    me.send("b")
    for tab in (leader, follower):
        tab.received("a", "b").has_unread(1)
    me.wait_for_streams(1)


def test_old_news_from_a_replaced_leader_repeats_no_item_and_spoils_no_count(me):
    me.stop_the_clock()
    me.context.add_init_script(
        """const post = BroadcastChannel.prototype.postMessage;
        BroadcastChannel.prototype.postMessage = function (message) {
          const repeat = () => new BroadcastChannel(this.name).postMessage(message);
          if (message.whole) window.repeat ??= repeat;
          post.call(this, message);
        };"""
    )
    leader, follower = me.open(), me.open()
    me.send("a")
    follower.received("a")
    leader.page.evaluate("repeat()")
    follower.has_unread(0)
    assert leader.bell.get_attribute("unread") == "1"
    me.send("b")
    for tab in (leader, follower):
        tab.has_unread(2).received("a", "b")


def test_silent_leader_is_replaced_with_no_help_from_the_user(site, person):
    with site.gunicorn(heartbeat_seconds=0.2) as server:
        me = person(server.port)
        leader, follower = me.open(), me.open()
        debugger = leader.devtools()
        debugger.send("Debugger.enable")
        debugger.send("Debugger.pause")
        me.send("a")
        follower.received("a").has_unread(1)
        debugger.send("Debugger.disable")


def test_tab_that_joins_late_gets_what_came_since_its_render(me):
    leader, late, held = me.open(), me.tab(), []
    late.page.route("**/bell.js", lambda route: held.append(route))
    late.page.goto(leader.page.url, wait_until="commit")
    wait_until(lambda: leader.page.title() and held)
    read, _ = me.send("a", "b")
    me.call("mark_read", [read])
    leader.received("a", "b").has_unread(1)
    held[0].continue_()
    late.received("a", "b").has_unread(1)
    me.send("c")
    for tab in (leader, late):
        tab.received("a", "b", "c").has_unread(2)
    me.wait_for_streams(1)


def test_tab_left_behind_by_a_new_leader_asks_for_the_hole(me):
    me.stop_the_clock()
    old = me.open()
    me.relay.stall()
    me.send("in the hole")
    # The old tab freezes, and its question at the resume goes to nobody.
    old.page.evaluate("document.dispatchEvent(new Event('freeze'))")
    new = me.open()
    old.page.evaluate(
        """() => {
          const post = BroadcastChannel.prototype.postMessage;
          BroadcastChannel.prototype.postMessage = () => {};
          document.dispatchEvent(new Event("resume"));
          BroadcastChannel.prototype.postMessage = post;
        }"""
    )
    me.send("after")
    old.received("in the hole", "after").has_unread(2)
    new.received("after").has_unread(2)


def test_new_tab_agrees_with_the_leader_after_the_newest_item_was_dismissed(me):
    leader = me.open()
    _, newest = me.send("a", "b")
    leader.received("a", "b")
    me.call("remove", [newest])
    leader.has_unread(1)
    tab = me.open()
    me.send("c")
    leader.received("a", "b", "c").has_unread(2)
    tab.received("c").has_unread(2)


def test_on_plain_http_seven_visible_tabs_share_a_stream_and_outlive_its_holder(person):
    me = person(hostname=PLAIN_HOST)
    first, *others = [me.open() for _ in range(7)]
    assert first.page.evaluate("navigator.locks") is None
    me.wait_for_streams(1)
    me.send("a")
    first.received("a")
    me.relay.stall()
    me.send("b")
    for tab in (first, *others[:-2]):  # one of them holds the stream, most likely the first
        tab.page.goto("/plain")
    me.relay.cut()
    me.relay.mend()
    for tab in others[-2:]:
        tab.received("a", "b").has_unread(2)
    me.wait_for_streams(1)


def test_bell_works_where_the_browser_refuses_locks(me):
    me.context.add_init_script(
        "if (navigator.locks) navigator.locks.request = "
        "() => Promise.reject(new DOMException('', 'SecurityError'))"
    )
    tab = me.open()
    me.send("a")
    tab.received("a")


def test_each_tab_keeps_to_its_own_language_after_a_switch(me):
    me.like("Ann")
    me.like("Bo")
    english = me.open()
    me.set_cookie("locale", "de")
    german = me.open()
    english.open_panel().lists("Bo and Ann liked it").press("Escape")
    me.relay.cut()
    me.relay.mend()
    me.like("Cy")
    english.toasts("Cy, Bo and Ann liked it")
    german.toasts("Cy, Bo und Ann liked it")
