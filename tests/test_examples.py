"""The programs in examples/, run as their docstrings say."""

import json
import re
import sys

import httpx
import pytest

from .support.programs import Program
from .support.system import ROOT, accepts, free_port, wait_until

pytestmark = pytest.mark.databases("sqlite")

HOST = [sys.executable, "-m", "flask", "--app", ROOT / "examples/smallest_host"]


@pytest.fixture
def cursor_file(tmp_path):
    return tmp_path / "last-id.txt"


@pytest.fixture
def client(stack, tmp_path):
    def start(url, login="X-User: 1"):
        command = [sys.executable, ROOT / "examples/resuming_client.py", url, "-H", login]
        return stack.enter_context(Program(command, cwd=tmp_path, env={"no_proxy": "*"}))

    return start


def titles(program, count):
    return [json.loads(line)["title"] for line in program.lines(count)]


def wait_until_saved(cursor_file, id):
    wait_until(lambda: cursor_file.exists() and cursor_file.read_text() == f"{id}\n", f"id {id}")


@pytest.mark.long
def test_smallest_host_draws_the_bell_and_its_client_outlives_it(
    client, cursor_file, stack, tmp_path
):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    env = {"FLASK_SQLALCHEMY_DATABASE_URI": f"sqlite:///{tmp_path}/example.db"}

    def start_host():
        host = stack.enter_context(Program([*HOST, "run", "--port", str(port)], env=env))
        wait_until(lambda: accepts(port), lambda: host.err)
        return host

    host = start_host()
    browser = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=30))
    assert "<notification-bell" not in browser.get("/").text
    assert browser.post("/ping").status_code == 401
    browser.get("/login/ada")
    follower = client(url, f"Cookie: session={browser.cookies['session']}")
    wait_until_saved(cursor_file, "start")
    browser.post("/ping")
    assert titles(follower, 1) == ["You pressed the button"]
    assert re.search(r'<notification-bell[^>]* unread="1"', browser.get("/").text)

    host.kill()
    with Program([*HOST, "notifications", "send", "ada", "Hello"], env=env) as command:
        assert command.wait() == 0
    start_host()
    assert titles(follower, 2) == ["You pressed the button", "Hello"]


def test_client_resumes_after_it_is_killed(host, server, client, cursor_file):
    [before] = host.send(1, "before")
    first = client(server.url)
    wait_until_saved(cursor_file, before)
    wait_until_saved(cursor_file, *host.send(1, "a"))
    first.kill()
    host.send(1, "b", "c")
    second = client(f"{server.url}/notifications/")
    assert (titles(first, 1), titles(second, 2)) == (["a"], ["b", "c"])


@pytest.mark.parametrize("missed", [2, 150])
def test_client_told_to_resync_gets_each_unread_item_once(
    host, server, client, cursor_file, missed
):
    [removed] = host.send(1, "removed")
    host.call("remove", 1, [removed])
    expected = [str(n) for n in range(missed)]
    ids = host.send(1, *expected)
    # As an editor on Windows would save it.
    cursor_file.write_bytes(f"\ufeff{removed} \r\n\r\n".encode())
    follower = client(server.url)
    wait_until_saved(cursor_file, ids[-1])
    host.send(1, "live")
    assert titles(follower, missed + 1) == [*expected, "live"]


@pytest.mark.parametrize("content", [b"", b"id=1", b"1\n2\n", "1".encode("utf-16")])
def test_client_stops_at_a_cursor_that_would_lose_items(server, client, cursor_file, content):
    cursor_file.write_bytes(content)
    follower = client(server.url)
    assert follower.wait() == 1 and "last-id.txt must hold one id" in follower.err
    assert cursor_file.read_bytes() == content


def test_client_stops_when_it_is_not_signed_in(server, client):
    follower = client(server.url, "X-Other: 1")
    assert follower.wait() == 1 and "401. Sign in" in follower.err
