"""Debian's Firefox and WebKit under Selenium. Playwright drives only builds of its own making."""

import glob
import os
import secrets
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.remote_connection import RemoteConnection

from ..support.programs import Program
from ..support.system import free_port, program, wait_until
from .people import TAGS, document

# With these, neither Firefox nor Selenium calls its maker.
OFFLINE = {
    "SE_OFFLINE": "true",
    "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1",
    "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",
}
# Selenium has no script that runs before each page, so the pages carry this.
RECORD = """<script>
  window.received = [];
  document.addEventListener("notifications:received", (event) => received.push(event.detail.title));
</script>"""


@contextmanager
def start_firefox(preferences=(), args=()):
    """`args` are geckodriver's."""
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("services.settings.server", "data:,")
    options.set_preference("network.proxy.type", 0)
    options.preferences.update(preferences)
    env = {**os.environ, **OFFLINE}
    service = webdriver.FirefoxService(program("geckodriver"), service_args=list(args), env=env)
    with webdriver.Firefox(options, service) as driver:
        yield driver


@contextmanager
def start_webkit():
    """WebKitGTK has no headless mode, so it gets a screen of its own."""
    port, options = free_port(), webdriver.WebKitGTKOptions()
    command = [program("xvfb-run"), "-a", program("WebKitWebDriver"), f"--port={port}"]
    [options.binary_location, *_] = glob.glob("/usr/lib/*/webkit2gtk-*/MiniBrowser")
    options.add_argument("--automation")
    with Program(command, env={"WEBKIT_DISABLE_COMPOSITING_MODE": "1"}) as server:
        server.wait_for_port(port)
        client = ClientConfig(f"http://127.0.0.1:{port}")
        with webdriver.Remote(RemoteConnection(client_config=client), options=options) as driver:
            yield driver


class SeleniumUser:
    """A new user, in the browser's current tab."""

    def __init__(self, driver, site, port=None):
        self.driver, self.site = driver, site
        self.user = secrets.token_hex(6)
        self.origin = f"http://127.0.0.1:{port or site.port}"
        driver.get(f"{self.origin}/plain")
        driver.delete_all_cookies()
        self.set_cookie("user", self.user)

    def set_cookie(self, name, value):
        self.driver.add_cookie({"name": name, "value": value})

    def send(self, *titles, **options):
        return self.site.host.send(self.user, *titles, **options)

    def titles(self):
        return self.site.host.titles(self.user)

    def open(self, body, query=""):
        self.driver.get(self.origin + self.site.publish(document(body, RECORD)) + query)
        self.has("status", "live")

    def run(self, script, *args):
        return self.driver.execute_script(script, *args)

    def has(self, attribute, value):
        selector = f':is({TAGS})[{attribute}="{value}"]'
        wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), selector)

    def _all(self, names, result="node"):
        """These parts, each within the one before, in any of the page's tags."""
        return self.run(
            f"""return [...document.querySelectorAll("{TAGS}")]
              .flatMap((bell) => [...bell.shadowRoot.querySelectorAll(arguments[0])])
              .filter((node) => node.checkVisibility())
              .map((node) => {result})""",
            " ".join(f"[part~={name}]" for name in names.split()),
        )

    def part(self, names, index=0):
        return wait_until(lambda: self._all(names)[index:], names)[0]

    def shows(self, names, *texts):
        def found():
            return self._all(names, "node.textContent")

        wait_until(lambda: found() == list(texts), lambda: f"{texts} in {names}, not {found()}")

    def mouse(self):
        return webdriver.ActionChains(self.driver, duration=0)

    def click(self, names, index=0):
        self.mouse().click(self.part(names, index)).perform()
