"""The bell's released parts, properties and events, as a host's own page uses them."""

from playwright.sync_api import expect

from .people import BELL, document

PARTS = "button badge panel header heading filter mark-all status list more toasts"
ROW_PARTS = "link title body time"
MARKED = "dotted"


def test_every_part_can_be_styled(me):
    row = ROW_PARTS.split()
    wanted = {
        "toasts": ["toast", "unread", "type-error", "close", *row],
        "list": ["item", "unread", "type-error", "toggle", "dismiss", *row],
    }
    names = {*PARTS.split(), *wanted["toasts"], *wanted["list"]}
    rules = "".join(
        f"notification-bell::part({n}) {{ column-rule-style: {MARKED} }}" for n in names
    )
    tab = me.open(document(head=f"<style>{rules}</style>"))
    me.send("a", body="b", type="error")
    for box, parts in wanted.items():
        for name in parts:
            expect(tab.part(box, name).first).to_have_css("column-rule-style", MARKED)
        if box == "toasts":
            tab.open_panel()
    for name in PARTS.split():
        expect(tab.part(name).first).to_have_css("column-rule-style", MARKED)


def test_every_property_themes(me):
    colours = ["accent", "surface", "text", "badge", "badge-text"]
    rgb = {name: f"rgb({number}, 2, 3)" for number, name in enumerate(colours)}
    values = {**rgb, "font": "serif", "radius": "3px", "width": "333px"}
    rules = "".join(f"--bell-{name}: {value};" for name, value in values.items())
    me.send("a")
    tab = me.open(document(head=f"<style>notification-bell {{ {rules} }}</style>")).open_panel()
    for part, css, name in [
        ("mark-all", "color", "accent"),
        ("panel", "background-color", "surface"),
        ("panel", "color", "text"),
        ("badge", "background-color", "badge"),
        ("badge", "color", "badge-text"),
        ("panel", "font-family", "font"),
        ("panel", "border-radius", "radius"),
        ("panel", "width", "width"),
    ]:
        expect(tab.part(part)).to_have_css(css, values[name])


def test_events_and_the_connection_keep_their_names(me):
    script = """<script type="module">
      import { connect } from "{{ url_for('sse_notifications.static', filename='connection.js') }}";
      window.inbox = connect({{ notification_options()|tojson }});
      window.own = new Set();
      for (const type of ["change", "received", "sync", "stale"]) {
        inbox.addEventListener(type, () => own.add(type));
      }
    </script>"""
    tab = me.open(document(BELL + script))
    tab.wait("!!window.own")
    [id] = me.send("a")
    me.call("silent_sync", "cart", {"items": 3})
    tab.received("a").has_unread(1).wait("heard.sync.length")
    assert tab.page.evaluate("heard.sync") == [{"type": "cart", "data": {"items": 3}}]
    assert tab.page.evaluate("[inbox.status, inbox.unread]") == ["live", 1]
    assert tab.page.evaluate("inbox.get('items', { limit: 1 })")["items"][0]["id"] == id
    assert tab.page.evaluate("(id) => inbox.post('read', { ids: [id] })", id) == {"unread": 0}
    tab.wait("own.size === 4 && heard.stale.length")
    assert tab.page.evaluate("inbox.stop(), inbox.status") == "offline"
    me.send("b")
    tab.page.evaluate("inbox.start()")
    tab.received("a", "b")
