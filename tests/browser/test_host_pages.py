"""The bell inside other people's pages: their policies, paths, styles and languages."""

import pytest
from playwright.sync_api import expect

from ..support.internals import LABELS
from .people import BELL, document, npm_file

TYPES = "require-trusted-types-for 'script'"
LIGHT, DARK = "rgb(255, 255, 255)", "rgb(30, 32, 41)"


def is_on_screen(tab, name):
    box, size = tab.part(name).bounding_box(), tab.page.viewport_size
    return all(
        0 <= box[start] <= size[length] - box[length]
        for start, length in [("x", "width"), ("y", "height")]
    )


@pytest.mark.parametrize(
    ("policy", "tag"),
    [
        (f"default-src 'self'; {TYPES}", BELL),
        (
            "default-src 'none'; connect-src 'self'; img-src 'self'; "
            f"script-src 'nonce-abc'; style-src 'nonce-abc'; {TYPES}",
            "{{ notification_bell(nonce='abc') }}",
        ),
    ],
    ids=["self", "nonce"],
)
def test_strict_policy_is_never_violated(me, policy, tag):
    tab = me.open(document(tag), f"?csp={policy}")
    me.send("a", url="/plain")
    tab.toasts("a").open_panel().part("toggle").click()
    expect(tab.has_unread(0).part("panel")).to_have_css("border-radius", "12px")
    assert tab.page.evaluate("refused") == []


def test_url_prefix_and_script_name_are_followed(site, person):
    with site.gunicorn(env={"SCRIPT_NAME": "/shop"}, url_prefix="/live/feed") as server:
        me, paths = person(server.port), set()
        tab = me.tab()
        tab.page.on("request", lambda request: paths.add(request.url.removeprefix(me.origin)))
        tab.page.goto("/shop" + site.publish(document()))
        me.send("a")
        tab.received("a").open_panel().part("toggle").click()
        tab.has_unread(0)
        assert [path for path in paths if not path.startswith("/shop/live/feed/")] == [
            tab.page.url.removeprefix(me.origin)
        ]


def test_headers_pass_the_hosts_own_csrf_check(me):
    me.set_cookie("token", "s3cret")
    me.send("a")
    tab = me.open().open_panel()
    tab.part("toggle").click()
    tab.says("Something went wrong.").has_status("live")
    tab = me.open(document("{{ notification_bell(headers={'X-Token': 's3cret'}) }}"))
    tab.open_panel().part("toggle").click()
    tab.has_unread(0)


def test_no_word_is_left_when_every_label_is_replaced(me):
    labels = {name: f"<{number}>'\"" for number, name in enumerate(LABELS)}
    tab = me.open(document(f"{{{{ notification_bell(labels={labels!r}) }}}}", root='lang="ja"'))
    [read, *_] = me.send(*"1234")
    tab.toasts(labels["burst"])
    me.call("mark_read", [read])
    tab.has_unread(3).open_panel().lists(*"4321")
    words = tab.bell.evaluate(
        """(bell) => [...bell.shadowRoot.querySelectorAll("*")]
          .map((node) => [node.textContent, node.title, node.ariaLabel]).join()"""
    )
    assert labels["mark_unread"] in words
    assert not any(letter.isascii() and letter.isalpha() for letter in words)


@pytest.mark.example("how-to/show-the-bell.md#change-the-words")
def test_labels_of_the_manual_are_shown(me, blocks):
    tab = me.open(document(blocks[0].text))
    me.send(*"abcd")
    tab.toasts("Neue Mitteilungen: 4").open_panel()
    expect(tab.page.get_by_role("dialog", name="Mitteilungen")).to_be_visible()


@pytest.mark.example("how-to/show-the-bell.md#change-the-colours")
def test_theme_of_the_manual_applies(me, blocks):
    me.send("a", type="error")
    tab = me.open(document(head=f"<style>{blocks[0].text}</style>")).open_panel()
    expect(tab.part("panel")).to_have_css("border-radius", "4px")
    expect(tab.part("mark-all")).to_have_css("color", "rgb(0, 128, 128)")
    expect(tab.part("item")).to_have_css("background-color", "rgb(255, 228, 225)")
    expect(tab.part("toasts")).to_have_css("display", "none")


@pytest.mark.parametrize(("scheme", "surface"), [("light", LIGHT), ("dark", DARK)])
@pytest.mark.long
def test_axe_finds_nothing_in_any_state(person, scheme, surface):
    me = person(color_scheme=scheme)
    tab = me.open(document(head='<meta name="color-scheme" content="light dark">'))
    assert tab.open_panel().says("No notifications yet").violations() == []
    expect(tab.part("panel")).to_have_css("background-color", surface)
    expect(tab.part("status")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    tab.page.keyboard.press("Escape")
    [read] = me.send("linked", body="Body", url="/plain")
    tab.part("toast").hover()
    assert tab.violations() == []
    me.send("plain")
    me.call("mark_read", [read])
    assert tab.has_unread(1).open_panel().lists("plain", "linked").violations() == []
    tab.page.route("**/items?*", lambda route: route.abort())
    tab.part("filter").click()
    assert tab.says("Something went wrong.").violations() == []


@pytest.mark.parametrize(("direction", "at_the_left"), [("ltr", False), ("rtl", True)])
def test_everything_fits_a_phone_and_mirrors(person, direction, at_the_left):
    me = person(viewport={"width": 320, "height": 568}, is_mobile=True, reduced_motion="reduce")
    tab = me.open(document(root=f'lang="en" dir="{direction}"'))
    me.send(*["W" * 500] * 3, body="long " * 2000)
    tab.toasts("3 new notifications")
    assert is_on_screen(tab, "toasts")
    expect(tab.open_panel().part("item")).to_have_count(3)
    assert is_on_screen(tab, "panel")
    assert (tab.part("dismiss").first.bounding_box()["x"] < 160) == at_the_left
    assert tab.part("scroller").evaluate("(box) => box.scrollWidth === box.clientWidth")


@pytest.mark.parametrize(("motion", "animation"), [("no-preference", "enter"), ("reduce", "none")])
def test_motion_follows_the_users_preference(person, motion, animation):
    tab = person(reduced_motion=motion).open().open_panel()
    expect(tab.part("panel")).to_have_css("animation-name", animation)


def test_bootstrap_navbar_gives_its_colour_and_its_dark_theme(me):
    head = f'<link rel="stylesheet" href="{npm_file("bootstrap/dist/css/bootstrap.min.css")}">'
    body = f'<nav class="navbar bg-primary text-white justify-content-end">{BELL}</nav>'
    me.send("a")
    tab = me.open(document(body, head, 'lang="en" data-bs-theme="dark"')).open_panel().lists("a")
    expect(tab.part("button")).to_have_css("color", "rgb(255, 255, 255)")
    expect(tab.part("panel")).to_have_css("background-color", DARK)
    assert is_on_screen(tab, "panel")


def test_tailwind_bar_at_the_bottom_does_not_clip_the_panel(me):
    head = f'<script src="{npm_file("@tailwindcss/browser/dist/index.global.js")}"></script>'
    body = f'<nav class="fixed bottom-0 overflow-hidden backdrop-blur uppercase">{BELL}</nav>'
    me.send("a")
    tab = me.open(document(body, head))
    expect(tab.page.locator("nav")).to_have_css("position", "fixed")
    tab.open_panel().part("toggle").click()
    expect(tab.has_unread(0).part("title")).to_have_css("text-transform", "none")
    assert is_on_screen(tab, "panel")
    assert tab.part("panel").bounding_box()["y"] < tab.part("button").bounding_box()["y"]


def bootstrap():
    return f'<link rel="stylesheet" href="{npm_file("bootstrap/dist/css/bootstrap.min.css")}">'


def test_icon_is_visible_on_a_bar_that_sets_only_its_background(me):
    picture = "background: linear-gradient(white, white), black"
    bars = {
        'class="navbar bg-dark" data-bs-theme="dark"': "rgb(255, 255, 255)",
        'style="background: oklch(0.2 0.03 260)"': "rgb(255, 255, 255)",
        'class="navbar bg-light"': "rgb(33, 37, 41)",
        f'style="{picture}"': "rgb(33, 37, 41)",
        'class="bg-dark" style="color: rgb(50, 50, 50)"': "rgb(50, 50, 50)",
    }
    body = "".join(f"<nav {bar}><div>{BELL}</div></nav>" for bar in bars)
    tab = me.open(document(body, bootstrap()))
    icons = tab.page.locator("[part=button]")
    for index, colour in enumerate(bars.values()):
        expect(icons.nth(index)).to_have_css("color", colour)
    tab.page.evaluate("document.documentElement.dataset.bsTheme = 'dark'")
    expect(icons.nth(0)).to_have_css("color", "rgb(222, 226, 230)")
    expect(icons.nth(2)).to_have_css("color", "rgb(0, 0, 0)")


def test_bell_in_a_collapsed_menu_still_toasts_in_its_theme(me_on_a_phone):
    me = me_on_a_phone
    theme = "<style>nav { --bell-radius: 3px } ::part(toast) { outline-style: dotted }</style>"
    menu = f'<div class="collapse navbar-collapse">{BELL}</div>'
    body = f'<nav class="navbar navbar-expand-lg" data-bs-theme="dark" lang="de">{menu}</nav>'
    tab = me.open(document(body, bootstrap() + theme))
    me.send("a")
    expect(toast := tab.page.locator("[part~=toast]")).to_be_visible()
    for name, value in [
        ("border-radius", "3px"),
        ("outline-style", "dotted"),
        ("background-color", DARK),
    ]:
        expect(toast).to_have_css(name, value)
    expect(toast.locator("time")).to_have_text("jetzt")
    expect(tab.page.get_by_role("status")).to_have_text("a")
    toast.locator("[part=link]").tap()
    tab.has_unread(0)
    expect(tab.page.locator("notification-bell")).to_have_count(1)


def test_toasts_that_a_page_turned_off_stay_off_when_the_bell_is_hidden(me):
    style = "<style>nav notification-bell::part(toasts) { display: none }</style>"
    tab = me.open(document(f"<nav hidden>{BELL}</nav>", style))
    me.send("a")
    expect(tab.toasts("a").part("toast")).to_be_hidden()


def test_right_to_left_title_keeps_its_direction_on_a_page_with_none(me):
    tab = me.open()
    me.send("החשבון של Sam מוכן.")
    ends = """(title) => [0, title.textContent.length - 1].map((index) => {
      const range = new Range();
      range.setStart(title.firstChild, index);
      range.setEnd(title.firstChild, index + 1);
      return range.getBoundingClientRect().x;
    })"""
    first, last = tab.part("toast", "title").evaluate(ends)
    assert first > last
    first, last = tab.open_panel().part("item", "title").evaluate(ends)
    assert first > last


def test_long_labels_wrap_as_a_group_below_the_heading(person):
    labels = {"filter": "No leídas", "mark_all_read": "Marcar todas como leídas"}
    tab = person(reduced_motion="reduce").open(
        document(f"{{{{ notification_bell(labels={labels!r}) }}}}")
    )
    tab.open_panel().says("No notifications yet")
    heading, first, second = (tab.part(n).bounding_box() for n in ("heading", "filter", "mark-all"))
    assert heading["y"] + heading["height"] <= first["y"] == second["y"]
    assert first["height"] == second["height"] < 40
    assert tab.part("header").evaluate("(box) => box.scrollWidth === box.clientWidth")


@pytest.mark.parametrize(
    ("bar", "color"),
    [
        ('class="navbar bg-dark bg-gradient" data-bs-theme="dark"', LIGHT),
        ('class="navbar bg-light bg-gradient"', "rgb(33, 37, 41)"),
        ('style="background: linear-gradient(#123, oklch(0.2 0.1 280))"', LIGHT),
    ],
)
def test_icon_can_be_seen_on_a_gradient(me, bar, color):
    head = f'<link rel="stylesheet" href="{npm_file("bootstrap/dist/css/bootstrap.min.css")}">'
    tab = me.open(document(f"<nav {bar}>{BELL}</nav>", head))
    expect(tab.part("button")).to_have_css("color", color)
