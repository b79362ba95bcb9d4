"""A newcomer's first minute with the demo."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from ..support.servers import Gunicorn
from ..support.system import ROOT
from .people import PHONE, route_once

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("demo")
    env = {"DATABASE_URL": f"sqlite:///{tmp_path}/demo.db", "SECRET_KEY": "test"}
    upgrade = [sys.executable, "-m", "flask", "--app", "app", "db", "upgrade"]
    subprocess.run(upgrade, cwd=ROOT, env={**os.environ, **env}, check=True)
    with Gunicorn("wsgi:app", env=env) as server:
        yield server


def front_page(someone):
    tab = someone.tab()
    tab.page.goto("/")
    return tab


def enter(tab, name):
    tab.page.get_by_label("Name").fill(name)
    tab.page.get_by_label("Password").fill("secret")
    tab.page.get_by_role("button", name="Sign in").click()
    return tab.has_status("live")


def sign_in(tab, name):
    """With the bots' welcome read, on the page that shows the stream."""
    enter(tab, name).tag("inbox").part("mark-all").click()
    tab.has_unread(0).page.get_by_role("link", name="On the wire").click()
    expect(tab.page.locator("#status")).to_have_text("live")
    return tab


def send(tab, title):
    tab.page.get_by_label("Title").fill(title)
    with tab.page.expect_response("**/send"):
        tab.page.get_by_role("button", name="Send").click()


def test_newcomer_sees_groups_an_invitation_both_pages_and_another_language(demo, person):
    bell = enter(front_page(person(demo.port)), "newcomer").has_unread(3)
    page, inbox = bell.page, bell.tag("inbox")
    page.get_by_role("button", name="A bot likes your post").click()
    bell.toasts("Blue Bot, Mint Bot and 3 others like your post")
    page.get_by_role("button", name="A bot takes its like back").click()
    expect(inbox.row("like your post")).to_contain_text("Mint Bot, Coral Bot and 2 others")
    assert bell.violations() == []

    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Say hello to Mint Bot")
    assert bell.violations() == []
    page.go_back()
    page.get_by_role("button", name="A bot invites you").click()
    bell.part("toast", "action-accept").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Mint Bot has more to say")

    bell.has_status("live").open_panel()
    bell.choose("Blue Bot and Amber Bot replied to “Say hello to newcomer”", "Mute this")
    bell.part("preferences-link").click()
    expect(bell.tag("preferences").part("muted")).to_contain_text("Say hello to newcomer")
    page.get_by_role("button", name="العربية").click()
    expect(page.get_by_role("switch", name="الردود").first).to_be_checked()
    assert bell.violations() == []
    bell.open_panel().part("inbox-link").click()
    expect(inbox.part("day")).to_have_text(["اليوم"])
    expect(inbox.part("done")).to_have_text(["قبول"] * 2)
    assert page.evaluate("refused") == []


def test_newcomer_cuts_the_connection_and_watches_the_replay(demo, person):
    me = person(demo.port)
    first, second = front_page(me), front_page(person(demo.port, color_scheme="dark"))
    for tab, name in [(first, "first"), (second, "second")]:
        assert tab.violations() == []
        sign_in(tab, name)
    send(first, "<i>live</i>")
    expect(first.has_unread(1).page.locator("#frames .notification")).to_contain_text("<i>live</i>")
    me.wait_for_streams(1)

    first.page.get_by_role("button", name="Cut the connection").click()
    me.wait_for_streams(0)
    second.page.get_by_label("Everyone").check()
    send(second, "missed")
    expect(second.has_unread(1).page.locator("output")).to_contain_text("Sent to ")
    first.has_status("offline").has_unread(1).page.get_by_role("button", name="Reconnect").click()
    expect(first.has_unread(2).page.locator("#frames .replayed")).to_contain_text("missed")

    for tab in (first, second):
        expect(tab.open_panel().part("item").first).to_contain_text("missed")
        assert tab.violations() == []


def test_impatient_sender_sends_once_and_is_told_the_truth(demo, person):
    tab = sign_in(front_page(person(demo.port)), "impatient")
    button, output = tab.page.get_by_role("button", name="Send"), tab.page.locator("output")
    button.hover()
    for count in (1, 2):  # a double click whose first half is answered before its second
        tab.page.mouse.down(click_count=count)
        tab.page.mouse.up(click_count=count)
        expect(output).to_have_text("Sent.")

    route_once(tab.page, "**/send", lambda route: route.fetch() and route.abort())
    tab.page.get_by_label("Title").fill("answer lost")
    button.click()
    expect(output).to_contain_text("may or may not")
    button.click()
    expect(output).to_have_text("Sent.")
    send(tab, "last")
    tab.received("Your order shipped", "answer lost", "last")


def test_old_tab_keeps_a_true_log_until_its_account_has_gone(demo, person):
    me = person(demo.port)
    old = sign_in(front_page(me), "earlier")
    other = front_page(me)
    other.page.goto("/wire")
    other.has_status("live")
    other.page.get_by_role("button", name="Cut the connection").click()
    send(old, "private")
    old.received("private")
    other.page.get_by_role("button", name="Reconnect").click()
    other.received("private")
    send(old, "last")
    lines = old.received("private", "last").page.locator("#frames pre")
    expect(lines.filter(has_text="private")).to_have_count(1)

    old.page.get_by_role("button", name="Cut the connection").click()
    other.page.get_by_role("button", name="Sign out").click()
    expect(lines).to_have_count(0)
    expect(other.page.get_by_label("Password")).to_be_visible()
    other.page.go_back()
    expect(other.page.get_by_label("Password")).to_be_visible()

    later = sign_in(front_page(me), "later")
    old.page.get_by_label("To").fill("later")
    send(old, "in the wrong name")
    expect(old.page.locator("output")).to_contain_text("no longer signed in")
    send(later, "own")
    later.received("own")


def test_export_moves_in_place_and_an_alert_is_mailed_whole_and_for_its_owner_only(demo, person):
    me = person(demo.port, **PHONE)
    tab = enter(front_page(me), "exporter")
    tab.sees(tab.page.locator("header").get_by_text("exporter"))
    mail = front_page(me)
    mail.page.goto("/mail")
    mail.has_status("live").open_panel()

    for deed in ("Export my notifications", "A bot raises an urgent alert"):
        tab.page.get_by_role("button", name=deed).dispatch_event("click")
        expect(tab.tag("inbox").part("icon").first).to_be_visible()
    expect(tab.tag("inbox").part("type-export", "body")).to_contain_text("0%")
    expect(tab.tag("inbox").part("type-export", "title")).to_have_text("Your export is ready")
    assert tab.page.evaluate("heard.received.length") == 2

    frames = mail.page.locator("iframe")
    expect(frames.last.content_frame.get_by_text("new device").first).to_be_visible()
    mail.wait("document.querySelector('iframe').style.height")
    assert frames.last.evaluate("(f) => f.contentDocument.body.scrollHeight <= f.clientHeight + 1")
    expect(frames).to_have_count(2, timeout=60_000)  # the digest of what is still unread
    expect(mail.part("panel")).to_be_visible()
    tab.page.get_by_role("button", name="Sign out").click()
    expect(frames).to_have_count(0)


def test_link_survives_signing_in_and_back_leaves_the_form_true(demo, person):
    tab = person(demo.port).tab()
    tab.page.goto("/wire?from=mail#frames")
    enter(tab, "linked")
    assert tab.page.url.endswith("/wire?from=mail#frames")
    tab.page.get_by_label("Everyone").check()
    tab.page.get_by_role("link", name="Home").click()
    tab.page.go_back()
    is_checked = tab.has_status("live").page.get_by_label("Everyone").is_checked()
    expect(tab.page.get_by_label("To", exact=True)).to_be_enabled(enabled=not is_checked)
