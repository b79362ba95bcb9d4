"""The watch button, and the lists of watches and mutes."""

import pytest
from playwright.sync_api import expect

from .people import BELL, PREFERENCES, document

TOPIC = "project:3/topic:7"
BUTTON = f"{{{{ notification_watch_button('{TOPIC}') }}}}"


def shows(tab, pressed, note=""):
    for name in ("watch", "mute"):
        expect(tab.part(name)).to_have_attribute("aria-pressed", str(name == pressed).lower())
    expect(tab.part("note")).to_have_text(note)
    return tab


@pytest.mark.long
def test_it_works_by_keyboard_and_other_tabs_follow(me):
    other, tab = me.open(document(BUTTON)), me.open(document(BUTTON))
    tab.press("Tab", "Enter")
    shows(other, "watch")
    assert me.call("is_watching", TOPIC) and tab.violations() == []
    tab.press("Tab", "Space")
    shows(other, "mute")
    assert me.call("is_muted", TOPIC)
    tab.press("Space")  # which returns to the watch
    shows(other, "watch")
    tab.press("Space")
    shows(other, "mute").part("watch").click()
    shows(tab, "watch").press("Shift+Tab", "Enter")
    shows(other, None)
    assert not me.call("is_watching", TOPIC) and not me.call("is_muted", TOPIC)
    me.wait_for_streams(1)


def test_it_says_what_it_inherits_until_it_has_a_rule_of_its_own(me):
    me.call("mute", "project:3")
    tab = shows(me.open(document(BUTTON)), None, "Muted as part of <i>project:3</i> (en)")
    me.call("unmute", "project:3")
    me.call("watch", "project:3")
    shows(tab, None, "Watched as part of <i>project:3</i> (en)").part("mute").click()
    shows(tab, "mute")


def test_double_click_watches_once_and_quick_presses_end_as_the_last_one_says(me):
    tab = me.open(document(BUTTON))
    tab.part("watch").dblclick()
    tab.wait_for(lambda: me.call("is_watching", TOPIC))
    held = shows(tab, "watch").hold("**/me/unwatch*", once=True)
    tab.press("Enter", "Enter", "Tab", "Enter")
    shows(tab, "mute").wait_for(lambda: held)[0].continue_()
    tab.wait_for(lambda: me.call("is_muted", TOPIC))
    assert [each["subject"] for each in me.call("export")["watches"]] == [TOPIC]


def test_access_that_is_lost_after_the_page_was_drawn(me):
    tab = me.open(document(BUTTON))
    me.set_cookie("denied", "yes")
    tab.part("watch").click()
    shows(tab, None, "You can no longer watch this.")
    assert not me.call("is_watching", TOPIC)


def test_press_is_taken_back_with_no_server_and_stands_if_only_its_answer_is_lost(me):
    tab = me.open(document(BUTTON)).stop_the_server()
    tab.part("watch").click()
    shows(tab, None, "The server did not answer.").page.unroute_all()
    tab.lose_the_answer("**/me/mute?*").part("mute").click()
    tab.wait_for(lambda: me.call("is_muted", TOPIC))
    shows(tab, "mute")


def test_it_shows_nothing_of_an_account_that_has_signed_out(me):
    me.call("watch", "project:3")
    tab = me.open(document(BUTTON))
    me.sign_out()
    tab.part("mute").click()
    shows(tab, None, "Signed out. Reload the page to continue.")
    expect(tab.part("watch")).to_be_disabled()


@pytest.mark.long
def test_page_of_many_buttons_asks_about_them_in_few_requests(me):
    many = "{% for n in range(70) %}{{ notification_watch_button('p/topic:%d' % n) }}{% endfor %}"
    tab, asked = me.open(document(many)), []
    expect(tab.page.locator("notification-watch-button[status=live]")).to_have_count(70)
    tab.page.on("request", lambda request: "me/subjects" in request.url and asked.append(request))
    me.call("watch", "p")
    expect(tab.page.get_by_text("Watched as part of")).to_have_count(70)
    assert len(asked) <= 6


@pytest.mark.parametrize("locale", ["en", "de"])
@pytest.mark.long
def test_preferences_list_watches_beside_mutes_by_their_names_with_links(me, locale):
    me.set_cookie("locale", locale)
    me.call("mute", "post:1", label="Ann likes your post")
    for n in range(25):
        me.call("watch", f"topic:{n:02}")
    tab = me.open(document(PREFERENCES))
    expect(tab.part("muted", "title")).to_have_text([f"<i>post:1</i> ({locale})"])
    expect(tab.part("watched")).to_have_count(20)
    expect(tab.part("watched", "link").first).to_have_attribute("href", "/plain?topic:24")
    tab.part("watches", "more").click()
    expect(tab.part("watched")).to_have_count(25)
    me.call("mute", "topic:24")
    expect(tab.part("watched", "hint").first).not_to_be_empty()
    assert tab.violations() == []
    tab.part("watches", "search").fill("topic:03")
    for is_watching in (False, True):  # the second press is Undo
        tab.part("unwatch").press("Enter")
        tab.wait_for(lambda wanted=is_watching: me.call("is_watching", "topic:03") == wanted)


def test_row_of_a_watched_topic_in_a_muted_project_offers_to_mute(me):
    me.send("other", subject="project:3/topic:8")
    me.call("mute", "project:3")
    me.call("watch", TOPIC)
    me.send("heard", subject=f"{TOPIC}/post:1")
    tab = me.open(document(BELL)).open_panel().offers("other", "Unmute")
    tab.choose("heard", "Mute this").wait_for(lambda: me.call("is_muted", f"{TOPIC}/post:1"))
    tab.control("heard", "undo").click()
    tab.wait_for(lambda: me.call("is_watching", f"{TOPIC}/post:1"))
    assert me.call("is_muted", "project:3")
