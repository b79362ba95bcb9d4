"""A newcomer's first minute with the demo."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from ..support.servers import Gunicorn
from ..support.system import ROOT


@pytest.fixture
def demo(tmp_path):
    env = {"DATABASE_URL": f"sqlite:///{tmp_path}/demo.db", "SECRET_KEY": "test"}
    upgrade = [sys.executable, "-m", "flask", "--app", "app", "db", "upgrade"]
    subprocess.run(upgrade, cwd=ROOT, env={**os.environ, **env}, check=True)
    with Gunicorn("wsgi:app", env=env) as server:
        yield server


def sign_in(someone, name):
    tab = someone.tab()
    tab.page.goto("/")
    assert tab.violations() == []
    tab.page.get_by_label("Name").fill(name)
    tab.page.get_by_label("Password").fill("secret")
    tab.page.get_by_role("button", name="Sign in").click()
    return tab.has_status("live")


def send(tab, title):
    tab.page.get_by_label("Title").fill(title)
    with tab.page.expect_response("**/send"):
        tab.page.get_by_role("button", name="Send").click()


def test_newcomer_cuts_the_connection_and_watches_the_replay(demo, person):
    me = person(demo.port)
    first, second = sign_in(me, "first"), sign_in(person(demo.port, color_scheme="dark"), "second")
    send(first, "<i>live</i>")
    expect(first.has_unread(1).page.locator("#frames .notification")).to_contain_text("<i>live</i>")
    me.wait_for_streams(1)

    first.page.get_by_role("button", name="Cut the connection").click()
    me.wait_for_streams(0)
    second.page.get_by_label("Everyone").check()
    send(second, "missed")
    expect(second.has_unread(1).page.locator("output")).to_have_text("Sent to 2 people.")
    first.has_status("offline").has_unread(1).page.get_by_role("button", name="Reconnect").click()
    expect(first.has_unread(2).page.locator("#frames .replayed")).to_contain_text("missed")

    for tab in (first, second):
        expect(tab.open_panel().part("item").first).to_contain_text("missed")
        assert tab.violations() == []
