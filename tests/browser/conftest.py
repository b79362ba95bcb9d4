import secrets
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from ..support.host import Host, host_environment
from ..support.postgres import sql
from ..support.servers import Gunicorn
from ..support.system import PATIENCE, program
from .people import PHONE, PLAIN_HOST, Person
from .site import declare_types

expect.set_options(timeout=PATIENCE * 1000)

# The address bar's popups are pages of their own, loaded for each context. This list takes the
# place of Playwright's, so the rest repeats what matters of that.
UNWANTED = [
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess"),
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "PaintHolding", "Translate"),
    *("MediaRouter", "DialMediaRouteProvider", "OptimizationHints", "DestroyProfileOnBrowserClose"),
]


class Site:
    """One database and one folder of templates, for any number of gunicorns."""

    def __init__(self, folder, **settings):
        self.folder = folder
        url = f"sqlite:///{folder}/site.db"
        sql(url, "PRAGMA journal_mode = WAL")
        self.host = Host(url, **settings).create_tables()
        declare_types(self.host.notifier)

    def gunicorn(self, *args, env=None, **settings):
        host = host_environment(self.host.url, **settings)
        env = {**host, "TEST_PAGES": str(self.folder), **(env or {})}
        # gunicorn also closes a new connection that is silent for this long. A relay on a busy
        # machine can take over the default two seconds, and a browser doesn't repeat that request.
        patient = ("--keep-alive", str(PATIENCE))
        return Gunicorn("tests.browser.site:create_app()", *patient, *args, env=env)

    def publish(self, source):
        name = secrets.token_hex(6)
        (self.folder / name).write_text(source, encoding="utf-8")
        return f"/pages/{name}"


def launch(chromium, **options):
    return chromium.launch(
        executable_path=program("chromium"),
        args=[
            "--disable-gpu",
            f"--disable-features={','.join(UNWANTED)}",
            f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1,MAP * ~NOTFOUND,EXCLUDE 127.0.0.1",
        ],
        **options,
    )


# Not for the session: Playwright's event loop would be in the way of other tests' own.
@pytest.fixture(scope="package")
def browser():
    program("chromium")
    with sync_playwright() as playwright:
        cache_on = {"ignore_default_args": ["--disable-back-forward-cache"]}
        with closing(launch(playwright.chromium, **cache_on)) as browser:
            yield browser


@pytest.fixture(scope="package")
def site(browser, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    with closing(site.host), site.gunicorn() as server:
        site.port = server.port
        yield site


@pytest.fixture
def person(browser, site):
    """Makes a new user with a new browser profile. Other keywords are those of its context."""
    with ExitStack() as stack:
        yield lambda port=site.port, **options: stack.enter_context(
            closing(Person(browser, site, port, **options))
        )


@pytest.fixture
def me(person):
    return person()


@pytest.fixture(scope="package")
def port_with_a_schedule(site):
    """A server whose rows offer Snooze. It leaves the schedule for the tests to run."""
    with site.gunicorn(background=False) as server:
        yield server.port


@pytest.fixture
def me_with_no_page_cache(browser, site):
    """In a Chromium of their own, with the back/forward cache off, as Playwright has it."""
    with closing(launch(browser.browser_type)) as own, closing(Person(own, site, site.port)) as me:
        yield me


@pytest.fixture
def me_on_a_phone(person):
    return person(**PHONE)
