"""Turbo and htmx replace or morph the page, and keep the document."""

import pytest
from playwright.sync_api import expect

from .people import BELL, HTMX, IDIOMORPH, INBOX, PREFERENCES, TURBO, document, script


@pytest.mark.parametrize("library", [TURBO, HTMX], ids=["turbo", "htmx"])
def test_styles_outlive_a_visit_that_brings_another_nonce(me, site, library):
    def page(nonce, body):
        bell = f"{{{{ notification_bell(nonce='{nonce}') }}}}"
        return document(body + bell, script(library)), f"?csp=style-src 'nonce-{nonce}'"

    source, query = page("second", "<p>Second</p>")
    link = f'<a hx-boost="true" href="{site.publish(source)}{query}">Next</a>'
    tab = me.open(*page("first", link))
    tab.page.evaluate("window.sameDocument = true")
    tab.page.get_by_text("Next").click()
    expect(tab.page.get_by_text("Second")).to_be_visible()
    expect(tab.part("button")).to_have_css("border-radius", "50%")
    me.send("a")
    expect(tab.toasts("a").open_panel().part("panel")).to_have_css("border-radius", "12px")
    assert tab.page.evaluate("window.sameDocument")


@pytest.mark.parametrize(
    ("libraries", "morph"),
    [
        ([TURBO], "Turbo.visit(location.href, { action: 'replace' })"),
        (
            [HTMX, IDIOMORPH],
            "void htmx.ajax('GET', location.href, "
            "{ source: 'main', target: 'main', select: 'main', swap: 'morph:outerHTML' })",
        ),
    ],
    ids=["turbo", "htmx"],
)
@pytest.mark.long
def test_morph_keeps_the_tags_right_for_the_same_account_and_the_next(me, site, libraries, morph):
    head = '<meta name="turbo-refresh-method" content="morph">' + "".join(map(script, libraries))
    bell = "{{ notification_bell(labels={'title': request.cookies.user}) }}"
    body = f"<p>{{{{ request.cookies.step }}}}</p>{bell}{INBOX}{PREFERENCES}"
    me.call("mute", "my subject")
    tab = me.open(document(body, head, 'lang="en" hx-ext="morph"'))
    tab.bell.evaluate("(bell) => bell.isOriginal = true")

    def morph_to(step):
        me.set_cookie("step", step)
        tab.page.evaluate(morph)
        expect(tab.page.locator("p")).to_have_text(step)

    me.send("mine")
    tab.toasts("mine").part("toast").hover()
    morph_to("same")
    inbox = tab.has_status("live").toasts("mine").tag("inbox").lists("mine")
    expect(muted := tab.tag("preferences").part("muted")).to_have_count(1)
    # What the morph brought would be saved with the page, for Back.
    assert "mine" not in tab.page.content()

    other = f"not-{me.user}"
    site.host.send(other, "x", "y", "z")
    me.set_cookie("user", other)
    me.break_route("badge")  # the page must not need the server to tell it
    morph_to("next")
    assert (tab.part("toast").count(), inbox.row("mine").count(), muted.count()) == (0, 0, 0)
    tab.badge_shows(3).has_status("live")
    me.send("mine too")
    site.host.send(other, "theirs")
    tab.toasts("theirs").received("mine", "theirs").open_panel().lists("theirs", *"zyx")
    expect(tab.part("heading")).to_have_text(other)
    inbox.look_away().lists("theirs", *"zyx")
    assert tab.bell.evaluate("(bell) => bell.isOriginal")
    me.wait_for_streams(1)


def test_swap_to_a_signed_out_page_ends_the_stream(me):
    tab = me.open(document(BELL))
    me.wait_for_streams(1)
    me.sign_out()
    tab.bell.evaluate("(bell) => bell.remove()")
    me.wait_for_streams(0)


def test_archiving_that_fails_after_a_swap_is_reported_by_the_next_bell(me):
    me.send("a")
    me.break_route("archive")
    tab = me.open().open_panel()
    tab.part("dismiss").click()
    tab.bell.evaluate("(bell) => bell.replaceWith(bell.cloneNode(true))")
    tab.toasts("Something went wrong.").badge_shows(1)
