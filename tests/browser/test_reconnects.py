"""Whatever breaks the stream, the page ends up with every item, once."""

import json

import pytest

from ..support.system import wait_until
from .network import plain_nginx
from .people import BELL, CONNECTION, SHOWN, document

pytestmark = pytest.mark.long

# Records each delay that the page sets, in milliseconds.
RECORD_DELAYS = """() => {
  const set = setTimeout;
  window.delays = [];
  window.setTimeout = (call, ms) => (delays.push(ms), set(call, ms));
}"""
TITLES_RECEIVED = "heard.received.map((item) => item.title)"


def bell_with(old, new):
    return document(f"{{{{ notification_bell().replace({old!r}|safe, {new!r}|safe) }}}}")


@pytest.mark.parametrize("earlier", [[], ["earlier"]])
def test_nothing_is_lost_between_the_render_and_the_subscription(me, earlier):
    me.send(*earlier)
    me.relay.cut()
    tab = me.visit()
    me.send("between")
    me.relay.mend()
    tab.received("between").has_unread(len(earlier) + 1)


def test_stream_reopens_after_a_502_from_nginx(site, person, stack, tmp_path):
    old = site.gunicorn()
    gate = person(old.port).relay
    with old:
        port = stack.enter_context(plain_nginx(tmp_path, gate.port))
        me = person(port)
        tab = me.open().open_panel()
        me.send("before")
        tab.lists("before")
    wait_until(lambda: "502 /notifications/subscribe" in (tmp_path / "access.log").read_text())
    tab.says("Offline. Reconnecting…").lists("before")
    me.send("during")
    gate.target = site.port
    tab.received("before", "during").lists("during", "before").says("").has_status("live")


def test_stream_reopens_as_soon_as_the_browser_is_online(me):
    me.stop_the_clock()
    tab = me.open()
    me.context.set_offline(True)
    tab.has_status("offline")
    me.send("a")
    me.context.set_offline(False)
    tab.received("a").has_status("live")


def test_failures_back_off_up_to_half_a_minute_and_a_success_starts_over(me):
    me.stop_the_clock()
    tab = me.open()
    tab.page.evaluate(RECORD_DELAYS)

    def next_wait():
        # The delay of 33 s is the watch on an open stream.
        return tab.wait("delays.at(-1) < 33000 && delays.splice(0).at(-1)")

    me.relay.cut()
    for least, most in [(1, 2), (1, 2), (2, 4), (4, 8), (8, 16), (15, 30), (15, 30)]:
        wait = next_wait()
        assert least <= wait / 1000 <= most
        me.context.clock.run_for(int(wait) + 1)
    wait = next_wait()
    me.relay.mend()
    me.context.clock.run_for(int(wait) + 1)
    tab.has_status("live")
    me.relay.cut()
    assert next_wait() <= 2000


def test_last_retry_of_a_deploy_is_honoured(me):
    me.stop_the_clock()
    tab = me.open()
    tab.page.evaluate(RECORD_DELAYS)
    me.relay.end_with(b"retry: 12345\n\n")
    tab.wait("delays.includes(12345)")
    me.send("a")
    me.context.clock.run_for(12_345)
    assert "offline" not in tab.received("a").page.evaluate("statuses")


def test_stream_that_misses_two_heartbeats_is_reopened(me):
    me.stop_the_clock()
    tab = me.open()
    me.relay.stall()
    me.send("a")
    me.context.clock.run_for(30_000)
    assert tab.bell.get_attribute("status") == "live"
    me.context.clock.run_for(5000)
    tab.received("a").has_unread(1)
    me.wait_for_streams(1)


def test_own_write_shows_on_the_badge_while_the_stream_is_stalled(me):
    me.send("a")
    me.stop_the_clock()
    tab = me.open().open_panel()
    me.relay.stall()
    tab.part("toggle").click()
    tab.has_unread(0)


def test_slow_reply_to_a_write_does_not_undo_a_newer_count(me):
    me.send("a")
    tab, held = me.open().open_panel(), []
    tab.page.route("**/read?*", lambda route: held.append((route, route.fetch())))
    tab.part("toggle").click()
    [(route, reply)] = wait_until(lambda: tab.page.title() and held)
    me.send("b", "c")
    tab.look_away().lists("c", "b", "a").has_unread(2).badge_shows(2)
    with tab.page.expect_request("**/items?*"):
        route.fulfill(response=reply)
    assert tab.bell.get_attribute("unread") == "2"


@pytest.mark.parametrize("muted", [[], ["freeze", "resume"]], ids=["chromium", "no freeze event"])
def test_page_enters_the_back_forward_cache_and_catches_up_after_it(me, muted):
    me.context.add_init_script(
        f"for (const type of {muted}) "
        "document.addEventListener(type, (event) => event.stopImmediatePropagation())"
    )
    tab = me.open()

    def leave():
        tab.page.goto("/plain")
        me.wait_for_streams(0)
        me.send("a")

    evaluate = tab.go_back_to_the_cache(leave)
    me.wait_for_streams(1)
    wait_until(lambda: evaluate(TITLES_RECEIVED) == ["a"])


def test_back_to_a_cached_page_announces_nothing_twice(me, site):
    tab = me.open()
    me.send("a", "b", url=site.publish(document()))

    def leave():
        with tab.page.expect_navigation():
            tab.toasts("b", "a").part("toast", "link").first.click()
        me.send("on the next page")
        tab.received("on the next page")

    evaluate = tab.go_back_to_the_cache(leave)
    me.send("new")
    wait_until(lambda: evaluate(SHOWN) == ["new"], lambda: evaluate(SHOWN))
    assert evaluate(TITLES_RECEIVED) == ["a", "b", "new"]


def test_back_to_old_html_announces_only_what_the_tab_has_not_had(me_with_no_page_cache):
    me = me_with_no_page_cache
    tab = me.open()
    me.send("a", "b")
    tab.received("a", "b").page.goto("/plain")
    me.send("while away")
    tab.page.go_back()
    tab.toasts("while away").received("while away").has_unread(3)
    assert me.relay.cursors == ["start", "start"]


def test_gap_too_long_to_replay_reloads_the_list_and_the_badge(me):
    tab = me.open().open_panel().says("No notifications yet")
    me.relay.cut()
    me.send(*["missed"] * 101)
    me.relay.mend()
    tab.has_unread(101).lists(*["missed"] * 20)
    me.send("live")
    tab.received("live").has_unread(102)


def test_items_flow_after_a_restore_has_taken_the_ids_back(me):
    # A cursor from the future, as a page has when its database is restored from a backup.
    tab = me.open(bell_with("start", "999999999"))
    me.send("a")
    tab.received("a").has_unread(1)
    assert me.relay.cursors == ["999999999"]


def test_page_drawn_with_the_database_down_connects_for_the_first_time(me):
    [id] = me.send("earlier")
    tab = me.open(bell_with(f'"cursor":"{id}"', '"cursor":null'))
    assert me.relay.cursors != [str(id)]
    me.send("a")
    tab.received("a").has_unread(2)


def test_polling_a_sync_worker_is_not_offline_and_loses_nothing(site, person):
    with site.gunicorn("-k", "sync") as server:
        me = person(server.port)
        me.stop_the_clock()
        leader, follower = me.open(), me.open()
        me.wait_for_streams(0)
        me.send("a", "b")
        me.context.clock.run_for(6000)
        for tab in (leader, follower):
            assert "offline" not in tab.received("a", "b").page.evaluate("statuses")
        follower.open_panel().part("mark-all").click()
        leader.has_unread(0)


def test_answer_of_a_server_with_no_database_is_offline(me):
    me.context.route(
        "**/subscribe?*",
        lambda route: route.fulfill(body="retry: 10\n\n", content_type="text/event-stream"),
    )
    tab = me.visit().has_status("offline")
    me.send("a")
    me.context.unroute("**/subscribe?*")
    tab.received("a").has_status("live")


def poll(*items, retry=5000):
    """What the server answers to a client that only polls."""
    frames = [f'retry: {retry}\nevent: connect\ndata: {{"unread":9,"live":false}}']
    for id, title in items:
        item = {"id": id, "title": title, "created_at": "2026-01-01T00:00:00.000Z", "read_at": "x"}
        frames.append(f"id: {id}\nevent: notification\ndata: {json.dumps(item)}")
    body = "\n\n".join([*frames, "event: ready\ndata: {}", ""])
    return {"body": body, "content_type": "text/event-stream"}


def test_every_tab_knows_when_it_only_polls_and_each_poll_is_stale(me):
    me.stop_the_clock()
    me.context.route("**/subscribe?*", lambda route: route.fulfill(**poll()))
    tabs = [me.open(document(BELL + CONNECTION)) for _ in range(2)]
    for tab in tabs:
        assert tab.page.evaluate("[inbox.live, inbox.status]") == [False, "live"]
        tab.page.evaluate(
            "heard.stale = []; inbox.addEventListener('change', () => seen = inbox.live)"
        )

    def in_time(condition):
        me.context.clock.run_for(1000)
        return all(tab.page.evaluate(condition) for tab in tabs)

    wait_until(lambda: in_time("heard.stale.length"))
    me.context.unroute("**/subscribe?*")
    wait_until(lambda: in_time("window.seen"))


def test_replay_that_takes_several_polls_gives_each_tab_only_what_is_new_to_it(me):
    items = [(10, "a"), (20, "b"), (30, "c")]
    me.context.route("**/subscribe?*", lambda route: route.fulfill(**poll()))
    ahead = me.open(bell_with("start", "20"))

    def one_at_a_time(route):
        cursor = int(route.request.url.split("last_event_id=")[1].split("&")[0])
        rest = [item for item in items if item[0] > cursor]
        route.fulfill(**poll(*rest[:1], retry=10))

    me.context.route("**/subscribe?*", one_at_a_time)
    me.open(bell_with("start", "5")).received("a", "b", "c")
    ahead.received("c")
