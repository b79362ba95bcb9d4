"""notification_inbox(): with no script, live, through the history, and in other people's pages."""

from datetime import datetime, timezone

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from notifications import Actor

from ..support.system import wait_until
from .people import BELL, HTMX, INBOX, PREFERENCES, SHOWN, TURBO, document, script

TITLES = [f"item {n}" for n in range(120)]


def taken_over(tab):
    """The script's rows have replaced the server's."""
    expect(tab.has_status("live").bell.locator(".rendered")).to_have_count(0)
    return tab


def test_with_no_script_it_pages_filters_and_links(person):
    me = person(java_script_enabled=False)
    [read, _] = me.send("read", "unread", type="invite", url="/plain")
    me.call("mark_read", [read])
    me.send(*TITLES[:50])
    tab = me.visit(document(INBOX), "?team=a%26b").lists(*TITLES[49::-1])
    tab.page.get_by_role("link", name="Show older").click()
    tab.lists("unread", "read").part("types").select_option("Invitations")
    tab.page.get_by_role("button", name="Show", exact=True).click()
    tab.page.wait_for_url("**?team=a%26b&type=invite")
    tab.part("filter").click()
    tab.page.wait_for_url("**?team=a%26b&unread=1&type=invite")
    expect(tab.lists("unread").part("mark-all")).to_be_hidden()
    expect(tab.part("time")).to_have_css("opacity", "1")
    tab.part("link").click()
    expect(tab.page).to_have_title("Plain")


def test_it_is_live_has_days_and_filters_and_marks_only_what_is_in_view(person):
    me = person(timezone_id="Asia/Tokyo")
    times = ["2025-12-31 14:00", "2026-03-01 16:00", "2026-03-03 14:00", "2026-03-03 16:00"]
    with_times = zip(me.send(*"abcd"), times, strict=True)
    with me.site.host.engine.begin() as connection:
        change = sa.text("UPDATE notifications SET created_at = :time WHERE id = :id")
        connection.execute(change, [{"id": i, "time": f"{t}:00.000000"} for i, t in with_times])
    me.context.clock.set_fixed_time(datetime(2026, 3, 4, tzinfo=timezone.utc))
    me.like("Ann Lee", avatar="/missing.png")
    me.send("Join us", type="invite")

    # The script's rows look as the server's did, and keep the focus.
    tab = me.tab()
    held = tab.hold("**/items?*", once=True)
    tab.page.goto(me.site.publish(document(INBOX + BELL)) + "?team=7")
    tab.has_status("live").says("").row("Ann").locator("[part=link]").evaluate(
        "(a) => a.href = '#'"
    )
    tab.row("Ann").locator("[part=link]").focus()
    look = """(rows) => rows.map((row) => [row.clientHeight, row.part.length,
      ...[...row.querySelectorAll("[part=avatar]")].map((face) => ({ ...face.dataset }))])"""
    rendered = tab.part("item").evaluate_all(look)
    tab.wait_for(lambda: held)[0].continue_()
    assert taken_over(tab).part("item").evaluate_all(look) == rendered
    expect(tab.row("Ann").locator("[part=link]")).to_be_focused()
    days = ["today", "yesterday", "Monday, March 2", "December 31, 2025"]
    expect(tab.part("day")).to_have_text(days)

    me.like("Bo")
    me.send("Join them", type="invite")
    tab.lists("Join them", "Bo and Ann Lee liked it", "Join us", *"dcba")
    expect(tab.part("day")).to_have_text(days)
    expect(tab.part("count")).to_have_text("7")
    assert tab.violations() == []
    me.wait_for_streams(1)

    tab.part("types").select_option("Invitations")
    tab.lists("Join them", "Join us").part("filter").press("Enter")
    expect(tab.part("filter")).to_have_attribute("aria-current", "true")
    assert tab.page.url.endswith("?team=7&unread=1&type=invite")
    held = tab.hold("**/read?*")
    tab.part("mark-all").press("Enter")
    tab.tag("bell").badge_shows(5)
    tab.part("types").select_option("")
    expect(tab.part("unread", "title")).to_have_text(["Bo and Ann Lee liked it", *"dcba"])
    tab.wait_for(lambda: held)[0].continue_()
    tab.has_unread(5).part("types").select_option("Invitations")
    tab.says("Nothing matches this filter").page.reload()
    expect(taken_over(tab).says("Nothing matches this filter").part("types")).to_have_value(
        "invite"
    )

    # A filter that can't be loaded is taken back, in the address too.
    me.break_route("items")
    tab.part("tab").first.click()
    tab.says("Something went wrong.").page.wait_for_url("**&unread=1&type=invite")
    me.break_route(None)
    tab.part("retry").click()
    tab.lists("Join them", "Join us").page.wait_for_url("**?team=7&type=invite")


def far_down(tab):
    """A link of the second page, and its place on the screen."""
    link = tab.control("item 40", "link")
    link.evaluate("(link) => link.scrollIntoView({ block: 'center' })")
    return link, link.bounding_box()["y"]


@pytest.mark.parametrize("library", [None, TURBO, HTMX], ids=["reload", "turbo", "htmx"])
@pytest.mark.long
def test_back_returns_to_the_same_place_under_a_policy_whose_nonce_changes(me, site, library):
    def page(nonce, body):
        head = library and script(library).replace("<script", f'<script nonce="{nonce}"')
        source = document(body.replace("()", f"(nonce='{nonce}')"), head or "")
        return site.publish(source) + f"?csp=script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'"

    # Only a link of the host's own is boosted by htmx. "no-store" keeps a page out of the cache.
    away = page("third", PREFERENCES)
    inbox = page("second", f'{INBOX}<a hx-boost="true" href="{away}">Away</a>') + "&unread=1"
    me.send(*TITLES, url=away)
    me.context.add_init_script("addEventListener('unload', () => {})")
    tab = me.tab()
    tab.page.goto(page("first", f'{BELL}<a hx-boost="true" href="{inbox}">Inbox</a>'))
    tab.has_status("live").page.get_by_role("link", name="Inbox").click()
    taken_over(tab := tab.tag("inbox")).part("more").click()
    link, place = far_down(tab)
    expect(tab.part("panel")).to_have_css("border-radius", "12px")
    assert "item" not in tab.bell.evaluate("(tag) => tag.innerHTML.match(/item \\d|$/)[0]")
    if library == HTMX:
        link.focus()
        tab.page.get_by_text("Away").dispatch_event("click")
    else:
        link.click()
        wait_until(lambda: me.call("unread_count") == 119)
    expect(tab.tag("preferences").part("switches")).to_have_css("border-radius", "12px")
    me.send("new")
    tab.page.go_back()
    link = tab.control("item 40" if library == HTMX else "item 39", "link")
    expect(link).to_be_focused()
    assert abs(link.bounding_box()["y"] - place) <= 1

    # A link to the page is no way back.
    tab.page.goto(inbox)
    assert taken_over(tab).page.evaluate("scrollY") == 0


def test_cached_page_holds_no_item_until_its_account_is_confirmed(me):
    ids = me.send(*TITLES, url="/plain")
    tab = taken_over(me.open(document(INBOX)))
    # "Show older" also counts while the list is being reloaded.
    held = tab.hold("**/items?*", once=True)
    me.call("mark_read", ids[1:2])
    tab.wait_for(lambda: held)
    tab.part("more").click()
    held[0].continue_()
    link, _ = far_down(tab)
    scrolled = tab.page.evaluate("scrollY")

    def leave():
        link.click()
        expect(tab.page).to_have_title("Plain")
        me.break_route("items")

    evaluate = tab.go_back_to_the_cache(leave)
    assert evaluate(SHOWN) == []
    me.break_route(None)
    me.call("mark_read", ids[:1])
    wait_until(lambda: abs(evaluate("scrollY") - scrolled) <= 1)


@pytest.mark.parametrize("code", ["loads", "fails"])
@pytest.mark.long
def test_nothing_of_an_account_stays_once_it_has_gone(me, code):
    me.send("private")
    me.call("mute", "secret")
    me.break_route("listing.js" if code == "fails" else None)
    tab = me.open(document(INBOX + PREFERENCES)).lists("private")
    expect(muted := tab.tag("preferences").part("muted")).to_have_count(1)
    if code == "fails":
        tab.says("Something went wrong.")
    me.sign_out()
    me.call("disconnect")
    tab.has_status("signed-out").says("Signed out. Reload the page to continue.").lists()
    expect(muted).to_have_count(0)
    expect(tab.page.get_by_role("switch")).to_have_count(0)


@pytest.mark.parametrize(("locale", "direction"), [("de", "ltr"), ("ar", "rtl")])
@pytest.mark.long
def test_worst_rows_fit_a_phone_in_the_page_the_panel_and_a_toast(person, locale, direction):
    size = {"width": 320, "height": 568}
    me = person(viewport=size, screen=size, is_mobile=True, has_touch=True, color_scheme="dark")
    me.set_cookie("locale", locale)
    for letter in "WMم":
        me.like(letter * 255 if letter == "W" else letter * 100, avatar="/face.svg")
    head = '<meta name="color-scheme" content="light dark">'
    tags = (INBOX + BELL).replace("()", "(nonce='abc')")
    policy = "script-src 'nonce-abc'; style-src 'nonce-abc'; require-trusted-types-for 'script'"
    tab = me.open(document(tags, head, f'lang="{locale}" dir="{direction}"'), f"?csp={policy}")
    bell = taken_over(tab).tag("bell")
    me.send("W" * 500, type="wordy", subject="a", actor=Actor(1, "W" * 255, avatar="/missing.png"))
    expect(bell.part("toast", "action")).to_have_count(3)
    assert bell.overflows() == []
    assert bell.part("toast").bounding_box()["height"] < 568 / 2
    bell.part("close").tap()
    expect(tab.part("action")).to_have_count(3)
    assert (tab.overflows(), tab.page.evaluate("refused")) == ([], [])
    assert (tab.part("dismiss").first.bounding_box()["x"] < 160) == (direction == "rtl")
    assert tab.violations() == []
    bell.part("button").tap()
    expect(bell.part("item")).to_have_count(2)
    assert bell.overflows() == []


@pytest.mark.parametrize("scripts", [True, False])
@pytest.mark.long
def test_empty_list_says_what_it_lacks_and_no_more(person, scripts):
    me = person(java_script_enabled=scripts)
    me.send("unread")
    for query, message in [
        ("?type=like", "Nothing matches this filter"),
        ("?type=like&unread=1", "Nothing matches this filter"),
        ("?archived=1&unread=1", "Nothing is archived"),
    ]:
        tab = me.visit(document(INBOX), query)
        if scripts:
            expect(tab.bell.locator(".rendered")).to_have_count(0)
        tab.says(message)
