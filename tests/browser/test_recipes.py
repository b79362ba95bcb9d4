"""The manual's pages and scripts, in a browser."""

import pytest
from playwright.sync_api import expect

from ..support.examples import run_python
from ..support.host import close_app
from ..support.servers import DevelopmentServer
from ..support.system import wait_until
from .people import BELL, document, npm_file, route_once


def htmx():
    files = ["htmx.org/dist/htmx.min.js", "htmx-ext-sse/dist/sse.min.js"]
    return "".join(f'<script src="{npm_file(file)}"></script>' for file in files)


def shows(tab, *titles):
    expect(tab.page.locator("#news li")).to_have_text(list(titles))


@pytest.mark.example("quickstart.md#:python")
def test_quickstart_has_a_live_bell(person, blocks, stack, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where Flask then puts the instance folder, with the database
    run_python(*blocks, names := {"__name__": "quickstart"})
    stack.callback(close_app, names["app"])
    tab = person(stack.enter_context(DevelopmentServer(names["app"])).port).tab()
    tab.page.goto("/")
    tab.has_status("live").page.get_by_text("Notify me").click()
    tab.toasts("You pressed the button").badge_shows(1)


def test_frame_event_has_the_text_of_each_frame(me):
    tab = me.open()
    listen = "document.addEventListener('notifications:frame', (e) => seen.push(e.detail))"
    tab.page.evaluate(f"window.seen = []; {listen}")
    [id] = me.send("a")
    frame = tab.wait("seen.find((text) => text.includes('event: notification'))")
    assert frame.startswith(f'id: {id}\nevent: notification\ndata: {{"id":{id},')


@pytest.mark.example("how-to/build-your-own-interface.md#draw-it-in-javascript")
def test_own_interface_lists_counts_and_marks(me, blocks):
    me.send("a")
    tab = me.open(document(blocks[0].text + BELL))
    shows(tab, "a")
    me.send("<b>b</b>")
    shows(tab, "<b>b</b>", "a")
    expect(count := tab.page.locator("#count")).to_have_text("2")
    count.click()
    expect(count).to_have_text("0")
    assert len(me.relay.cursors) == 1
    me.sign_out()
    tab.set_hidden(False)
    shows(tab)


@pytest.mark.example("how-to/build-your-own-interface.md#use-a-bare-eventsource")
def test_bare_event_source_outlives_a_502(me, blocks):
    me.context.clock.install()
    route_once(me.context, "**/subscribe?*", lambda route: route.fulfill(status=502))
    tab = me.visit(document(blocks[0].text))
    me.send("<b>a</b>")
    wait_until(lambda: me.context.clock.run_for(1000) or me.relay.streams)
    me.send("b")
    shows(tab, "<b>a</b>", "b")


@pytest.mark.example("how-to/build-your-own-interface.md#keep-it-fresh-with-htmx:1")
def test_htmx_list_follows_the_bell(me, blocks):
    [id] = me.send("a")
    tab = me.open(document(blocks[0].text, htmx()))
    shows(tab, "a")
    me.send("<b>b</b>")
    shows(tab, "<b>b</b>", "a")
    me.call("remove", [id])
    shows(tab, "<b>b</b>")


@pytest.mark.example("how-to/build-your-own-interface.md#keep-it-fresh-with-htmx:2")
def test_htmx_sse_extension_misses_nothing_across_a_reconnect(me, blocks):
    [id] = me.send("a")
    tab = me.visit(document(blocks[0].text, htmx()))
    shows(tab, "a")
    me.send("b")
    shows(tab, "b", "a")
    me.relay.cut()
    me.call("remove", [id])
    me.relay.mend()
    shows(tab, "b")


def test_bell_survives_a_boosted_link_and_the_history_cache(me, site):
    second = site.publish(document(f"<p>Second</p>{BELL}"))
    tab = me.open(document(f'<a hx-boost="true" href="{second}">Next</a>{BELL}', htmx()))
    tab.page.get_by_text("Next").click()
    expect(tab.page.get_by_text("Second")).to_be_visible()
    me.send("a")
    tab.toasts("a").has_unread(1).page.evaluate("history.back()")
    expect(tab.page.get_by_text("Next")).to_be_visible()
    me.send("b")
    tab.received("a", "b").has_unread(2).open_panel().lists("b", "a")
    assert len(me.relay.cursors) == 1
