"""A replay of any size costs a worker little, and a storm of them wastes no login."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from flask import request

from notifications.testing import read_stream

from .support.internals import intercept
from .support.postgres import sql
from .support.system import PATIENCE, wait_until

READY = "/notifications/subscribe?ready=true"
MIB = 1024 * 1024
# The text that grows most as JSON, and the text that is largest as stored.
LARGE = {"escapes": "\x01" * 10_000, "emoji": "😀" * 10_000}


def chunks(host, stack, cursor):
    """The response's parts, each made only when the test asks for it."""
    headers = {"X-User": "1", "Last-Event-ID": str(cursor)}
    return iter(stack.enter_context(host.app.test_client().get(READY, headers=headers)).response)


@pytest.mark.parametrize("text", LARGE)
@pytest.mark.parametrize("max_streams", [None, 0], ids=["held", "polling"])
def test_replay_is_read_only_as_fast_as_the_client_takes_it(make_host, stack, text, max_streams):
    host = make_host(max_streams=max_streams)
    host.send(1, *map(str, range(100)), body=LARGE[text])
    next(chunks(host, stack, "start"))  # starts the listener
    tracemalloc.start()
    stack.callback(tracemalloc.stop)
    parts, sent, held = chunks(host, stack, "start"), 0, []
    for part in parts:
        sent += part.count(b"event: notification")
        held.append(tracemalloc.get_traced_memory()[0] + len(part))  # a server copies it once
        if part.endswith(b"event: ready\ndata: {}\n\n"):
            break
    assert sent == 100 and max(held) < MIB


@pytest.mark.parametrize("max_streams", [None, 0], ids=["held", "polling"])
def test_large_replay_is_whole_and_ordered_with_no_resync(make_host, serve, max_streams):
    host = make_host(max_streams=max_streams)
    ids = host.send(1, *"abc") + host.send(1, *"defg", body=LARGE["emoji"]) + host.send(1, *"hij")
    events = serve(host.app).stream(1, ids[0], path=READY).until("ready")
    assert [event.id for event in events] == [None, *map(str, ids[1:]), None]
    in_a_test = read_stream(host.app.test_client(), ids[0], headers={"X-User": "1"})
    assert [event.data for event in in_a_test[1:]] == [event.data for event in events[1:-1]]


def test_what_commits_during_a_long_replay_comes_after_it_once(host, server, stack):
    host.send(1, *"abc", body=LARGE["emoji"])
    witness, parts = server.live_stream(1), chunks(host, stack, "start")
    replay = next(parts)
    host.send(1, "meanwhile")
    assert witness.titles(1) == ["meanwhile"]
    while b"event: ready" not in replay:
        replay += next(parts)
    assert replay.count(b"event: notification") == 3
    assert b'"title":"meanwhile"' in next(parts)


@pytest.mark.parametrize("cause", ["disconnect", "failure"])
def test_replay_that_has_to_stop_gives_no_position_past_what_it_sent(host, server, stack, cause):
    gone, first, *_ = host.send(1, *"abcd", body=LARGE["emoji"])
    host.call("remove", 1, [gone])
    witness, parts = server.live_stream(1), chunks(host, stack, gone)
    assert f"id: {first}\n".encode() in next(parts)
    if cause == "disconnect":
        host.call("disconnect", 1)
        witness.rest()
        wait_until(lambda: all(each.ended for each in host.internals.subscriptions(1)))
    else:
        sql(host.url, "ALTER TABLE notifications RENAME COLUMN read_at TO gone")
    assert b"".join(parts) == b"event: ready\ndata: {}\n\nretry: 100\n\n"


def test_finished_login_never_waits_behind_logins_that_are_not(make_host, serve, monkeypatch, tune):
    tune({"admission": 0.1})
    host = make_host(max_openings=1)
    server, slow_started, let_go = serve(host.app), threading.Event(), threading.Event()

    @host.notifier.user_loader
    def load_user():
        if request.headers["X-User"] == "slow":
            slow_started.set()
            let_go.wait(PATIENCE)
        return request.headers["X-User"]

    host.call("unread_count", 1)
    with ThreadPoolExecutor() as pool:

        def slow_login_takes_the_only_place(proceed, *args):
            if not slow_started.is_set():
                pool.submit(server.stream, "slow")
                slow_started.wait(PATIENCE)
            return proceed()

        intercept(monkeypatch, "a new stream's read", slow_login_takes_the_only_place)
        try:
            assert server.stream(1).next().data == {"unread": 0}
        finally:
            let_go.set()
