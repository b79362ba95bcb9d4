"""What a row can have beyond its text: faces, a group, buttons and a mute. And its language."""

import pytest
from playwright.sync_api import expect

from notifications import Actor

from ..support.system import wait_until
from .people import BELL, INBOX, document, route_once

DARK = '<meta name="color-scheme" content="dark">'


def faces(row):
    """What each avatar shows: its picture, or its initials."""
    return row.locator("[part=avatar]").evaluate_all(
        """(faces) => faces.map((face) => face.querySelector("img")?.getAttribute("src")
          ?? getComputedStyle(face, "::before").content.slice(1, -1))"""
    )


def test_group_has_one_toast_and_one_row_which_grow_in_place(me):
    me.context.clock.install()
    tab = me.open()
    tab.page.evaluate(
        "counts = []; document.addEventListener('notifications:change', () => counts.push("
        "document.querySelector('notification-bell').getAttribute('unread')))"
    )
    me.like("ann van Lee", avatar="/missing.png")
    (toast := tab.toasts("ann van Lee liked it").part("toast")).hover()
    wait_until(lambda: faces(toast) == ["AL"])
    toast.evaluate("(toast) => toast.isFirst = true")
    me.like("Bo", avatar="/face.svg")
    me.like("<b>")
    tab.toasts("<b>, Bo and ann van Lee liked it")
    assert (toast.evaluate("(t) => t.isFirst"), faces(toast)) == (True, ["B", "/face.svg", "A"])
    expect(tab.part("announcer")).to_have_text("ann van Lee liked it")
    me.call("remove", key="post:1 <b>")
    tab.toasts("Bo and ann van Lee liked it").part("close").click()
    assert "2" not in tab.page.evaluate("counts")

    me.like("Cy")
    me.send("plain")
    tab.toasts("plain").part("close").click()
    me.context.clock.fast_forward(31_000)  # the burst is over
    me.like("Di")
    tab.has_status("live").toasts("Di, Cy and 2 others liked it")

    me.send("last")
    tab.open_panel().lists("last", "Di, Cy and 2 others liked it", "plain").row("plain").hover()
    me.like("Ed", url="/plain?ed")
    tab.lists("last", "Ed, Di and 3 others liked it", "plain")
    expect(tab.part("new")).to_be_hidden()
    (link := tab.row("Ed").get_by_role("link")).focus()
    expect(link).to_have_attribute("href", "/plain?ed")
    tab.look_away().lists("Ed, Di and 3 others liked it", "last", "plain")
    expect(link).to_be_focused()
    assert (faces(tab.row("plain")), tab.violations()) == ([], [])

    # "Mark all read" covers a group that has grown in view, and not what waits unseen.
    tab.row("plain").hover()
    me.send("unseen")
    me.like("Flo")
    expect(tab.row("Flo")).to_be_visible()
    tab.part("mark-all").press("Enter")
    wait_until(lambda: me.unread_titles() == ["unseen"])


def test_group_that_grows_before_it_is_archived_stays_in_the_list_and_the_badge(me):
    me.like("Ann")
    tab = me.open().open_panel().lists("Ann liked it")
    held = tab.hold("**/archive?*")
    tab.control("Ann liked it", "dismiss").click()
    me.like("Bo")
    tab.lists("Bo and Ann liked it").wait_for(lambda: held)[0].continue_()
    expect(tab.badge_shows(1).part("dismiss")).to_be_visible()


def test_text_that_grows_under_the_mouse_is_not_cut_through_a_line_or_written_over(me):
    me.like("Ann")
    tab = me.open().open_panel().lists("Ann liked it")
    tab.part("dismiss").hover()
    height = tab.part("item").bounding_box()["height"]
    me.like("Bartholomew " * 6, body="and a body, which it had none of")
    expect(tab.part("new")).to_be_visible()
    row, time = (tab.part(name).bounding_box() for name in ("item", "time"))
    assert row["height"] == height and time["y"] + time["height"] <= row["y"] + height
    tab.part("dismiss").click()
    undo, title = (tab.part(name).bounding_box() for name in ("undo", "title"))
    assert undo["y"] + undo["height"] <= title["y"] + 1 < row["y"] + height - title["height"] + 2
    tab.part("undo").click()
    expect(tab.look_away().part("body")).to_be_visible()


def test_update_shows_in_place_in_the_list_and_the_toast_with_no_new_toast(me):
    me.context.clock.install()
    me.send("older")
    tab = me.open(document(BELL + INBOX))
    me.send("0%", key="k", type="export")
    tab.toasts("0%")
    me.call("update", "k", title="50%")
    tab.toasts("50%").tag("inbox").lists("50%", "older")
    me.context.clock.run_for(9000)
    me.call("update", "k", title="100%", url="/plain")
    expect(tab.tag("inbox").control("100%", "link")).to_have_attribute("href", "/plain")
    tab.toasts().received("0%").has_unread(2)


@pytest.mark.parametrize("scripts", [True, False])
def test_types_icon_shows_where_there_is_no_actor(person, scripts):
    me = person(java_script_enabled=scripts)
    me.send("by someone", type="export", actor=Actor("ann", "Ann"))
    me.send("by nobody", type="export")
    me.send("plain")
    tab = me.visit(document(INBOX))
    if scripts:
        expect(tab.part("toggle")).to_have_count(3)
    expect(tab.part("icon")).to_have_count(1)
    expect(tab.control("by nobody", "icon")).to_have_attribute("src", "/face.svg")
    assert tab.control("by nobody", "icon").bounding_box()["width"] == 36


@pytest.mark.long
def test_button_is_pending_then_done_or_refused_in_a_row_and_in_a_toast(me):
    me.context.clock.install()
    me.send("refused", type="invite", data={"refusal": "<b>The team is full.</b>"})
    me.send("leads on", type="invite", data={"next": "/plain"})
    me.send("shared", type="invite")
    tab, other = me.open(document(head=DARK)).open_panel(), me.open().open_panel()
    tab.page.bring_to_front()
    tab.part("filter").click()

    held = tab.hold("**/act?*")
    (accept := tab.control("shared", "action-accept")).dblclick()
    expect(tab.control("shared", "pending")).to_have_text("Accept")
    tab.control("shared", "action-decline").click(force=True)
    expect(tab.control("shared", "outcome")).to_have_text("Working…")
    tab.wait_for(lambda: held)[0].continue_()
    for each in (tab, other):
        expect(each.has_unread(2).control("shared", "done")).to_have_text("Accept")
        expect(each.control("shared", "action-decline")).to_be_hidden()
    assert len(held) == 1
    tab.page.unroute("**/act?*")
    accept.focus()
    tab.look_away().lists("shared", "leads on", "refused")  # although it is read now
    expect(accept).to_be_focused()

    route_once(tab.page, "**/act?*", lambda route: route.abort())
    for message in ("The server did not answer.", "<b>The team is full.</b>"):
        tab.control("refused", "action-accept").click()
        expect(outcome := tab.control("refused", "outcome")).to_have_text(message)
        expect(outcome).to_be_in_viewport(ratio=1)
    assert tab.has_unread(2).violations() == []
    tab.page.keyboard.press("Escape")

    [id] = me.send("toast", type="invite")
    held = tab.hold("**/act?*", once=True)
    tab.toasts("toast").part("toast", "action-decline").click()
    tab.look_away().wait_for(lambda: held)
    me.context.clock.run_for(9000)
    other.page.evaluate(
        """(id) => fetch("/notifications/items/act", { method: "POST",
          headers: { "Content-Type": "application/json" },
          body: JSON.stringify({ id, action: "accept" }) })""",
        id,
    )
    held[0].continue_()
    expect(tab.part("toast", "outcome")).to_have_text("This was already answered.")

    tab.open_panel().control("leads on", "action-accept").click()
    expect(tab.page).to_have_title("Plain")
    assert me.unread_titles() == ["refused"]


def test_mute_can_be_undone_and_is_offered_only_where_it_would_work(me):
    me.context.clock.install()
    me.send("no subject")
    me.send("required", type="warning", subject="topic:7")
    me.send("neighbour", subject="topic:70")
    me.send("post", subject="topic:7/post:1")
    me.send("topic", subject="topic:7")
    tab = me.open().open_panel()
    tab.offers("topic", "Mute this").offers("post", "Mute this")
    expect(tab.control("no subject", "menu-button")).to_be_hidden()
    assert tab.menu_of("required") == ["Mark as read"]

    tab.control("topic", "menu-button").focus()
    tab.press("Enter", "ArrowDown", "Enter")
    expect(tab.control("topic", "undo")).to_be_focused()
    wait_until(lambda: me.call("is_muted", "topic:7"))
    assert tab.violations() == []
    tab.offers("post", "Unmute").offers("neighbour", "Mute this").control("topic", "undo").click()
    wait_until(lambda: not me.call("is_muted", "topic:7"))

    me.break_route("mute")
    tab.choose("topic", "Mute this")
    expect(tab.says("Something went wrong.").control("topic", "note")).to_contain_text("Not saved")
    me.break_route(None)
    tab.part("retry").click()
    me.context.clock.run_for(6000)
    tab.says("").offers("topic", "Unmute")
    me.call("mute", "topic:70")  # on another device
    tab.offers("neighbour", "Unmute").choose("post", "Unmute")
    wait_until(lambda: not me.call("is_muted", "topic:7"))

    tab.press("Escape")
    me.send("noisy", subject="topic:8")
    tab.toasts("noisy").part("toast", "mute").click()
    wait_until(lambda: me.call("is_muted", "topic:8"))
    tab.part("toast", "undo").click()
    wait_until(lambda: not me.call("is_muted", "topic:8"))


def test_read_on_open_marks_once_and_still_shows_what_was_new(me):
    [old, _] = me.send("old", "new")
    me.call("mark_read", [old])
    links = "inbox_url='/plain', preferences_url='/plain?settings'"
    tab = me.open(document(f"{{{{ notification_bell(read_on_open=True, {links}) }}}}"))
    tab.part("button").hover()
    tab.has_unread(1).open_panel().has_unread(0)
    expect(tab.part("fresh", "title")).to_have_text(["new"])
    tab.control("old", "toggle").click()
    me.send("later")
    tab.look_away().lists("later", "new", "old").has_unread(2).page.keyboard.press("Escape")
    expect(tab.open_panel().has_unread(0).part("fresh", "title")).to_have_text(["later", "old"])
    expect(tab.part("preferences-link")).to_have_attribute("href", "/plain?settings")
    assert tab.violations() == []
    tab.page.get_by_role("link", name="View all").click()
    expect(tab.page).to_have_title("Plain")


def test_words_and_plurals_are_the_readers(me):
    me.set_cookie("locale", "ru")
    tab = me.open(document(BELL + "{{ notification_bell(labels={'title_unread': '{count}!'}) }}"))
    me.like("Ann")
    me.like("Bo")
    tab.toasts("Bo и Ann liked it").part("toast").hover()
    expect(tab.part("toast", "time")).to_have_text("сейчас")
    tab.look_away()
    for more, burst, name in [
        (3, "4 новых уведомления", "4 непрочитанных"),
        (1, "5 новых уведомлений", "5 непрочитанных"),
        (16, "21 новое уведомление", "21 непрочитанное"),
    ]:
        me.send(*"a" * more)
        expect(tab.toasts(burst).part("button")).to_have_accessible_name(f"Уведомления, {name}")
    expect(tab.page.locator("[part=button]").last).to_have_accessible_name("21!")
