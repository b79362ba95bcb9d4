"""What loads with a page, what loads later, and what the user sees if that fails."""

import gzip

from playwright.sync_api import expect

from ..support.system import ROOT
from .people import INBOX, PREFERENCES, document

STATIC = ROOT / "notifications/ui/static"
FILES = {file.name: file for file in STATIC.rglob("*") if file.suffix in (".js", ".css")}
RELOAD = "Reload the page to see your notifications."
FOR_CHANNELS = {"push.js", "push.css", "device.js", "seen.js", "push-worker.js"}
FOR_CHANNELS |= {"unsubscribe.css", "timing.js", "timing.css", "form.js"}


def test_at_most_21_kb_load_with_a_page_and_the_rest_when_needed(me):
    tab, requests = me.tab(), []
    tab.page.on("request", lambda request: requests.append(request))

    def files(kind=None):
        ours = [r for r in requests if "/static/" in r.url and kind in (None, r.resource_type)]
        return {request.url.rpartition("/")[2] for request in ours}

    tab.page.goto(me.site.publish(document()))
    tab.has_status("live")
    at_first = files()
    assert sum(len(gzip.compress(FILES[name].read_bytes())) for name in at_first) <= 21_000

    tab.open_panel().says("No notifications yet")
    assert files() & {"inbox.js", "preferences.js", "page.css"} == set()
    # Each tag's files were fetched before they were imported, as a failed import can't be repeated.
    assert files("fetch") - at_first == files() - at_first != set()
    needed = files()
    me.send("a")
    assert not needed & {"scope.js", "batch.js", "badge.js", "watch.js"}
    badge, button = (
        "{{ notification_badge(subjects=[None]) }}",
        "{{ notification_watch_button('p') }}",
    )
    for tag, drawn in [
        (INBOX, "toggle"),
        (PREFERENCES, "main"),
        (badge, "badge"),
        (button, "watch"),
    ]:
        requests.clear()
        tab.page.goto(me.site.publish(document(tag)))
        expect(tab.has_status("live").part(drawn)).to_be_visible()
        assert {name for name in files("fetch") if ".js" in name} == files("script") - at_first
        needed |= files()
    assert not needed & FOR_CHANNELS
    needed |= FOR_CHANNELS
    assert needed == FILES.keys()


def test_panel_whose_code_failed_to_load_can_be_tried_again(me):
    me.send("a")
    me.break_route("row.js")
    tab = me.open().open_panel().says("Something went wrong.")
    me.break_route(None)
    tab.part("retry").click()
    tab.lists("a").says("")


def test_filter_that_is_pressed_before_the_code_has_loaded_counts(me):
    read, _ = me.send("read", "unread")
    me.call("mark_read", [read])
    tab = me.open()
    held = tab.hold("**/row.js", once=True)
    tab.open_panel().says("Loading…").part("filter").click()
    tab.wait_for(lambda: held)[0].continue_()
    expect(tab.lists("unread").part("filter")).to_have_attribute("aria-pressed", "true")


def test_page_from_before_an_upgrade_asks_for_a_reload_and_keeps_counting(me):
    tab = me.open()

    def upgraded(route):
        reply = route.fetch()
        route.fulfill(response=reply, headers={**reply.headers, "notifications-version": "next"})

    tab.page.route("**/static/**", upgraded)
    me.send("a")
    expect(tab.page.get_by_role("alert")).to_have_text(RELOAD)
    tab.badge_shows(1).open_panel().says(RELOAD)
    tab.page.unroute_all(behavior="ignoreErrors")


def test_short_screen_has_room_to_say_that_the_code_failed_to_load(person):
    me = person(viewport={"width": 667, "height": 320})
    me.break_route("row.js")
    tab = me.open(document("{{ notification_bell(inbox_url='/plain') }}")).open_panel()
    tab.says("Something went wrong.").sees(tab.part("retry")).sees(tab.part("inbox-link"))
