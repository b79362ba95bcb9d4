"""A user with a browser of their own, and that browser's tabs."""

import secrets
import time
from functools import partial

import pytest
from playwright.sync_api import expect

from notifications import Actor

from ..support.examples import note_page_loaded
from ..support.system import PATIENCE, ROOT, wait_until
from .network import Relay

BELL = "{{ notification_bell() }}"
INBOX = "{{ notification_inbox() }}"
PREFERENCES = "{{ notification_preferences() }}"
TAGS = "notification-bell, notification-inbox, notification-preferences"
TAGS += ", notification-badge, notification-watch-button"
TURBO = "@hotwired/turbo/dist/turbo.es2017-umd.js"
HTMX = "htmx.org/dist/htmx.min.js"
IDIOMORPH = "idiomorph/dist/idiomorph-ext.min.js"
CONNECTION = """<script type="module">
  import { connect } from "{{ url_for('sse_notifications.static', filename='connection.js') }}";
  window.inbox = connect({{ notification_options()|tojson }});
</script>"""
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
# Chromium resolves this name to loopback, yet it is no secure context and has no Web Locks.
PLAIN_HOST = "plain.test"

# For a page that Playwright can't see: the titles of the first tag's rows and toasts.
SHOWN = f"""[...document.querySelector("{TAGS}").shadowRoot
  .querySelectorAll("[part=title]")].map((title) => title.textContent)"""

RECORD = """
window.heard = { received: [], sync: [], stale: [] };
for (const type in heard) {
  document.addEventListener(`notifications:${type}`, (event) => heard[type].push(event.detail));
}
window.refused = [];
addEventListener("securitypolicyviolation", (event) => refused.push(event.violatedDirective));
window.statuses = [];
new MutationObserver((changes) => {
  for (const change of changes) statuses.push(change.oldValue);
}).observe(document, { subtree: true, attributeFilter: ["status"], attributeOldValue: true });
"""


def document(body=BELL, head="", root='lang="en"'):
    return (
        f'<!doctype html><html {root}><head><meta charset="utf-8"><title>Page</title>'
        f'<meta name="viewport" content="width=device-width">{head}</head>'
        f"<body><main><h1>Page</h1>{body}</main></body></html>"
    )


def npm_file(path):
    """A file of a package in package.json, as a URL of the test site."""
    if not (ROOT / "node_modules" / path).exists():
        pytest.skip(f"{path} is missing: it takes npm to install it")
    return f"/npm/{path}"


def script(path):
    return f'<script src="{npm_file(path)}"></script>'


def route_once(target, pattern, action):
    """Not with Playwright's `times=1`, which can lose a request that is made as the route ends."""
    actions = [action]
    target.route(pattern, lambda route: actions.pop()(route) if actions else route.fallback())


class Person:
    def __init__(self, browser, site, port, user=None, hostname="127.0.0.1", **context):
        self.site = site
        self.user = user or secrets.token_hex(6)
        self.relay = Relay(port)
        self.origin = f"http://{hostname}:{self.relay.port}"
        self.errors = []
        self.context = browser.new_context(base_url=self.origin, **context)
        self.context.set_default_timeout(PATIENCE * 1000)
        self.context.add_init_script(RECORD)
        self.context.on("weberror", lambda error: self.errors.append(error.error))
        # pytest shows these if the test fails.
        self.context.on("requestfailed", lambda request: print(request.failure, request.url))
        self.set_cookie("user", self.user)

    def set_cookie(self, name, value):
        self.context.add_cookies([{"name": name, "value": value, "url": self.origin}])

    def stop_the_clock(self):
        """From now on, timers in every tab fire only through `context.clock.run_for`."""
        self.context.clock.install(time=time.time() - 3600)
        self.context.clock.pause_at(time.time())

    def sign_out(self):
        self.context.clear_cookies(name="user")

    def break_route(self, name):
        """This one route answers 500. None mends it."""
        self.set_cookie("broken", name or "")

    def titles(self):
        return self.site.host.titles(self.user)

    def send(self, *titles, **options):
        return self.site.host.send(self.user, *titles, **options)

    def like(self, name, subject="post:1", avatar=None, **options):
        """One call of a type that groups."""
        actor = Actor(name, name, avatar=avatar)
        key = f"{subject} {name[:20]}"
        self.call("notify", type="like", subject=subject, actor=actor, key=key, **options)

    def call(self, method, *args, **kwargs):
        return self.site.host.call(method, self.user, *args, **kwargs)

    def unread_titles(self):
        return [item.title for item in self.call("inbox", unread_only=True).items]

    def archived_titles(self):
        return [item.title for item in self.call("inbox", archived=True).items]

    def tab(self):
        return Tab(self.context.new_page())

    def visit(self, source=None, query=""):
        """A new tab on this template, which may not have connected yet."""
        tab = self.tab()
        tab.page.goto(self.site.publish(source or document()) + query)
        note_page_loaded(source or "")
        return tab

    def open(self, source=None, query=""):
        return self.visit(source, query).has_status("live")

    def wait_for_streams(self, count):
        wait_until(lambda: len(self.relay.streams) == count, f"{count} open stream(s)")

    def close(self):
        # A route that is still at work would raise its error in the next test.
        for target in (*self.context.pages, self.context):
            target.unroute_all(behavior="ignoreErrors")
        self.context.close()
        self.relay.close()
        assert not self.errors


class Tab:
    """Its `bell` is the page's first tag, of whichever kind."""

    def __init__(self, page, tags=TAGS):
        self.page = page
        self.bell = page.locator(tags).first

    def tag(self, name):
        return Tab(self.page, f"notification-{name}")

    def overflows(self):
        """The parts that stick out of the screen sideways, or hide some of their width."""
        return self.bell.evaluate(
            """(tag) => [...tag.shadowRoot.querySelectorAll("[part]")].filter((node) => {
              const { left, right, width } = node.getBoundingClientRect();
              const isBox = node.matches("li, [part=scroller], [part=switches], [part=header]");
              const hides = isBox && node.scrollWidth > node.clientWidth + 1;
              return width > 1 && (left < 0 || right > screen.width || hides);
            }).map((node) => node.part.value)"""
        )

    def part(self, *names):
        return self.bell.locator(" ".join(f"[part~={name}]" for name in names))

    def row(self, title):
        return self.part("item").filter(has_text=title)

    def open_panel(self):
        self.part("button").click()
        expect(self.part("panel")).to_be_focused()
        return self

    def has_status(self, status):
        expect(self.bell).to_have_attribute("status", status)
        return self

    def has_unread(self, count):
        expect(self.bell).to_have_attribute("unread", str(count))
        return self

    def lists(self, *titles):
        expect(self.part("item", "title")).to_have_text(list(titles))
        return self

    def toasts(self, *titles):
        expect(self.part("toast", "title")).to_have_text(list(titles))
        return self

    def badge_shows(self, count):
        expect(self.part("badge")).to_have_text(str(count))
        return self

    def control(self, title, name):
        titled = self.page.locator("[part=title]").get_by_text(title, exact=True)
        return self.part("item").filter(has=titled).locator(f"[part~={name}]")

    def choose(self, title, name):
        """Press an entry of a row's menu, which may first have to learn what it can offer."""
        self.offers(title, name).control(title, "menu-button").click()
        self.page.get_by_role("menuitem", name=name).click()
        return self

    def offers(self, title, name):
        wait_until(lambda: name in self.menu_of(title), f"{name} for {title}")
        return self

    def menu_of(self, title):
        self.control(title, "menu-button").click()
        names = self.part("entry").evaluate_all("(all) => all.map((e) => e.firstChild.data)")
        self.page.keyboard.press("Escape")
        return names

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self

    def sees(self, locator):
        """It is on the screen, whole, and nothing covers it."""
        expect(locator).to_be_in_viewport(ratio=0.95)
        assert locator.evaluate(
            """(node) => {
              const { x, y, width, height } = node.getBoundingClientRect();
              const top = node.getRootNode().elementFromPoint(x + width / 2, y + height / 2);
              return node.contains(top);
            }"""
        )
        return self

    def stop_the_server(self):
        self.page.route("**/notifications/**", lambda route: route.abort())
        return self

    def lose_the_answer(self, pattern):
        """The next such request is carried out, and the page never hears."""
        route_once(self.page, pattern, lambda route: route.fetch() and route.abort())
        return self

    def look_away(self):
        """Take the mouse off the list, which then catches up."""
        self.page.mouse.move(0, 0)
        return self

    def hold(self, pattern, once=False):
        """These requests hang. Returns the list of their routes, which fills as they come."""
        held = []
        route = partial(route_once, self.page) if once else self.page.route
        route(pattern, lambda request: held.append(request))
        return held

    def wait_for(self, condition):
        """For what Playwright's callbacks change, as they run only during a call to it."""
        return wait_until(lambda: self.page.evaluate("true") and condition(), condition)

    def says(self, message):
        expect(self.part("message")).to_have_text(message)
        return self

    def received(self, *titles):
        """Exactly these have fired notifications:received, in this order."""
        self.wait(f"heard.received.length >= {len(titles)}")
        assert self.page.evaluate("heard.received.map((item) => item.title)") == list(titles)
        return self

    def wait(self, expression):
        # Not wait_for_function, which needs the page's own timers and eval.
        return wait_until(lambda: self.page.evaluate(expression), expression)

    def set_hidden(self, hidden):
        """A headless browser shows all its tabs, so the page has to be told otherwise."""
        self.page.evaluate(
            """(value) => {
              Object.defineProperty(document, "hidden", { value, configurable: true });
              document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    def devtools(self):
        return self.page.context.new_cdp_session(self.page)

    def go_back_to_the_cache(self, leave):
        """Call `leave`, go Back, and return a function that evaluates in the restored page."""
        self.page.evaluate("addEventListener('pageshow', (e) => window.restored = e.persisted)")
        devtools = self.devtools()  # Playwright loses track of a restored page

        def evaluate(expression):
            options = {"expression": expression, "returnByValue": True}
            return devtools.send("Runtime.evaluate", options)["result"].get("value")

        leave()
        self.page.evaluate("setTimeout(() => history.back())")
        wait_until(lambda: evaluate("window.restored"), "a page from the back/forward cache")
        return evaluate

    def violations(self):
        npm_file("axe-core/axe.min.js")
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text("utf-8"))
        self.wait(
            f"""[document, ...[...document.querySelectorAll("{TAGS}")].map((tag) => tag.shadowRoot)]
              .every((root) => !root?.getAnimations().length)"""
        )
        found = self.page.evaluate("axe.run()")["violations"]
        return [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]
