"""Streams under real gunicorn, with each kind of worker."""

import re
import resource
import selectors
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import pytest
import sqlalchemy as sa
from httpx_sse import connect_sse

from .support.internals import set_constants
from .support.postgres import sql
from .support.system import PATIENCE, ROOT, wait_until

pytestmark = pytest.mark.long_on_postgres

only = pytest.mark.databases
GTHREAD = ("-k", "gthread", "--threads", "4")
# A drain that waited for either of these would outlast the test's patience.
SLOW_GOODBYES = ("--graceful-timeout", "120", "--keep-alive", "120")
LONG_WAITS = {"admission": 120}
# gunicorn drops a connection whose request it has not got to within this time, as in a storm.
PATIENT = ("--keep-alive", "120")


def request(port, user):
    client = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
    client.sendall(b"GET /notifications/subscribe HTTP/1.1\r\nHost: x\r\nX-User: %d\r\n\r\n" % user)
    return client


def descriptor_limit(soft, hard):
    return {"preexec_fn": partial(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))}


@pytest.mark.parametrize("args", [(), ("--preload",)], ids=["plain", "preload"])
@pytest.mark.long
def test_two_workers_deliver_to_an_outside_client(host, gunicorn, stack, args):
    server = gunicorn(*args, workers=2)
    client = stack.enter_context(httpx.Client(headers={"X-User": "1"}, timeout=PATIENCE))
    url = f"{server.url}/notifications/subscribe"
    sources = {}

    def reach_both_workers():
        source = stack.enter_context(connect_sse(client, "GET", url))
        if sources.setdefault(source.response.headers["X-Worker"], source) is not source:
            source.response.close()
        return len(sources) == 2

    wait_until(reach_both_workers)
    streams = [source.iter_sse() for source in sources.values()]
    server.call("notify", 1, "from a worker")
    script = f"from tests.support.host import Host; Host({host.url!r}).send(1, 'from a script')"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
    for stream in streams:
        events = [next(stream) for _ in range(4)]
        assert [event.event for event in events[:2]] == ["connect", "position"]
        assert [event.json()["title"] for event in events[2:]] == ["from a worker", "from a script"]
    server.call("mark_all_read", 1)
    for stream in streams:
        assert next(stream).json() == {"type": "inbox", "unread": 0}

    host.send(1, "a", "b", "c")
    with connect_sse(client, "GET", url, headers={"Last-Event-ID": events[-1].id}) as source:
        stream = source.iter_sse()
        assert [next(stream).json().get("title") for _ in range(4)] == [None, "a", "b", "c"]
    assert "Traceback" not in server.log


@pytest.mark.long
def test_200_streams_on_a_pool_of_two_leave_pages_answering(host, gunicorn):
    server = gunicorn(engine={"pool_size": 2, "max_overflow": 0, "pool_timeout": 5})
    streams = [server.live_stream(user) for user in range(1, 201)]
    assert server.get("/page").json() == {"orders": 0}
    server.call("notify_many", list(range(1, 201)), "all")
    assert [stream.titles(1) for stream in streams] == [["all"]] * 200
    if host.engine.name == "postgresql":
        ours = "application_name = 'flask-sse-notifications' AND datname = current_database()"
        assert sql(host.url, f"SELECT count(*) FROM pg_stat_activity WHERE {ours}") == [(1,)]


@only("psycopg2", "psycopg")
@pytest.mark.parametrize("args", [(), ("--preload",)], ids=["plain", "preload"])
def test_waiting_query_does_not_stop_the_worker(host, gunicorn, args):
    server = gunicorn(*args)
    with ThreadPoolExecutor() as pool, host.engine.connect() as connection:
        connection.execute(sa.text("SELECT pg_advisory_xact_lock(1)"))
        slow = pool.submit(server.post, "/sql", json="SELECT pg_advisory_xact_lock(1)::text")
        wait_until(lambda: sql(host.url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert server.get("/page", timeout=10).status_code == 200
        assert not slow.done()
    assert slow.result().status_code == 200


@only("psycopg2")
def test_preloaded_workers_do_not_share_the_masters_connection(host, gunicorn):
    server = gunicorn("--preload")
    backend = server.post("/sql", json="SELECT pg_backend_pid()").json()["value"]
    [worker] = server.worker_pids()
    server.signal(signal.SIGHUP)
    wait_until(lambda: server.worker_pids() and worker not in server.worker_pids())
    assert server.post("/sql", json="SELECT pg_backend_pid()").json()["value"] != backend


@only("psycopg2")
@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        ("prepare_worker(worker, cooperative=False)", "None"),
        ("extensions.set_wait_callback(extras.wait_select); prepare_worker(worker)", "wait_select"),
    ],
)
def test_host_keeps_its_say_over_the_wait_callback(host, gunicorn, tmp_path, hook, expected):
    config = tmp_path / "gunicorn.conf.py"
    config.write_text(
        "worker_class = 'gevent'\n"
        "def post_worker_init(worker):\n"
        "    from psycopg2 import extensions, extras\n"
        "    from notifications import prepare_worker\n"
        f"    {hook}\n"
        "    print('callback:', extensions.get_wait_callback(), flush=True)\n"
    )
    server = gunicorn(options={"config": config})
    stream = server.live_stream(1)
    server.call("notify", 1, "a")
    assert stream.titles(1) == ["a"]
    assert re.search(f"callback: .*{expected}", server.log)


@only("sqlite")
@pytest.mark.parametrize(
    ("args", "held"),
    [(GTHREAD, 2), (("-k", "sync"), 0), (("--worker-connections", "12"), 9)],
    ids=["threads", "sync", "gevent"],
)
def test_past_its_capacity_a_worker_makes_clients_poll(host, gunicorn, args, held):
    server = gunicorn(*args)
    streams = [server.live_stream(user) for user in range(1, held + 1)]
    extra = server.stream(100)
    assert [event.data for event in extra.rest()] == [{"unread": 0, "live": False}, {}]
    assert extra.polls and extra.headers["Connection"] == "close"
    poller = server.event_source(100)
    for title in "abc":
        server.call("notify_many", list(range(1, 101)), title)
    poller.wait_for(["a", "b", "c"])
    assert [stream.titles(3) for stream in streams] == [["a", "b", "c"]] * held


@only("sqlite")
@pytest.mark.parametrize(("setting", "held"), [(1, 1), (100, 3)])
def test_setting_moves_the_cap_but_never_takes_the_last_thread(gunicorn, tmp_path, setting, held):
    (tmp_path / "empty.py").touch()  # the worker is found without the hook, too
    server = gunicorn(*GTHREAD, max_streams=setting, options={"config": tmp_path / "empty.py"})
    for user in range(held):
        server.live_stream(user)
    assert server.stream(100).rest()
    assert server.get("/page").status_code == 200


# Runs the application where gunicorn's variables are not on the stack, as a later gunicorn might.
ELSEWHERE = """
worker_class = "gevent"

def pre_request(worker, request):
    print("own hook", request.path, flush=True)

def post_worker_init(worker):
    import contextvars, greenlet
    from notifications import prepare_worker
    {prepare}
    app = worker.wsgi

    def elsewhere(*args):
        apart = greenlet.greenlet(app)
        apart.gr_context = contextvars.copy_context()
        return apart.switch(*args)

    worker.wsgi = elsewhere
"""


@only("sqlite")
@pytest.mark.parametrize("prepared", [True, False])
def test_prepare_worker_needs_no_look_at_the_stack(gunicorn, tmp_path, prepared):
    config = tmp_path / "gunicorn.conf.py"
    config.write_text(ELSEWHERE.format(prepare="prepare_worker(worker)" * prepared))
    server = gunicorn(options={"config": config})
    stream = server.stream(1)
    assert stream.next().name == "connect"
    assert (stream.headers["Connection"] == "close") == prepared
    assert stream.polls == ("Call prepare_worker" in server.log) == (not prepared)
    assert "own hook /notifications/subscribe" in server.log


@only("sqlite")
@pytest.mark.parametrize("args", [("-k", "gevent"), GTHREAD], ids=["gevent", "threads"])
def test_without_prepare_worker_it_is_found_on_gunicorns_stack(gunicorn, tmp_path, args):
    (tmp_path / "empty.py").touch()
    server = gunicorn(*args, *SLOW_GOODBYES, options={"config": tmp_path / "empty.py"})
    stream = server.live_stream(1)
    assert stream.headers["Connection"] == "close"
    server.signal(signal.SIGTERM)
    assert stream.rest() == []


@only("sqlite")
def test_user_over_their_cap_polls_and_evicts_nobody(host, gunicorn):
    server = gunicorn(max_streams_per_user=2)
    tabs = [server.live_stream(1), server.live_stream(1)]
    assert server.stream(1).rest()
    server.live_stream(2)
    host.send(1, "a")
    assert [tab.titles(1) for tab in tabs] == [["a"], ["a"]]
    # Going from page to page never counts the streams of the pages left behind.
    for _ in range(10):
        tabs.pop().close()
        tabs.append(server.live_stream(1))


@only("psycopg2")
@pytest.mark.long
def test_descriptors_above_1024(host, gunicorn, stack):
    server = gunicorn(*PATIENT, options=descriptor_limit(1024, 4096), constants=LONG_WAITS)
    for user in range(1100):
        stack.enter_context(request(server.port, user))
    wait_until(lambda: server.get("/process").json()["streams"] == 1100)
    # The pool has to grow for these, and its new connections get high descriptors.
    stream = server.live_stream(5000)
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: server.post("/sql", json="SELECT pg_sleep(0.2)"), range(8))
    assert {reply.status_code for reply in replies} == {200}
    server.call("notify", 5000, "high")
    assert stream.titles(1) == ["high"]


@only("sqlite")
def test_low_descriptor_limit_lowers_the_cap(gunicorn):
    server = gunicorn(options=descriptor_limit(200, 200))
    streams = [server.stream(user) for user in range(200)]
    assert sum(bool(stream.next()) and not stream.polls for stream in streams) == 80
    assert server.get("/page").status_code == 200
    assert "descriptor limit of 200" in server.log


@only("sqlite")
@pytest.mark.parametrize("args", [(), GTHREAD], ids=["gevent", "threads"])
@pytest.mark.long
def test_sigterm_ends_streams_at_once(gunicorn, args):
    server = gunicorn(*args, *SLOW_GOODBYES)
    streams = [server.live_stream(user) for user in range(2)]
    server.signal(signal.SIGTERM)
    assert [stream.rest() for stream in streams] == [[], []]
    assert server.process.wait(PATIENCE) == 0


@only("sqlite")
def test_reload_spreads_the_returning_clients(gunicorn):
    server = gunicorn(*SLOW_GOODBYES)
    [worker] = server.worker_pids()
    streams = [server.live_stream(user) for user in range(100)]
    server.signal(signal.SIGHUP)
    for stream in streams:
        stream.rest()
    delays = [stream.retry for stream in streams]
    assert 500 <= min(delays) < 1000 and max(delays) > 1500
    wait_until(lambda: worker not in server.worker_pids(), "the old worker to exit")


@only("sqlite")
def test_workers_that_share_a_core_have_their_clients_return_in_turn(gunicorn, tmp_path):
    config = tmp_path / "one_core.py"
    config.write_text((ROOT / "gunicorn.conf.py").read_text() + "os.cpu_count = lambda: 1")
    tuned = {"constants": {"returns a second": 1}, "options": {"config": config}}
    server = gunicorn(*SLOW_GOODBYES, workers=2, **tuned)
    streams = [server.live_stream(user) for user in range(10)]
    server.signal(signal.SIGHUP)
    for stream in streams:
        stream.rest()
    for worker in {stream.headers["X-Worker"] for stream in streams}:
        delays = [stream.retry for stream in streams if stream.headers["X-Worker"] == worker]
        assert [delay // 2000 for delay in delays] == list(range(len(delays), 0, -1))


@only("sqlite")
@pytest.mark.parametrize(("share", "first_turn"), [(1e9, 0), (1e-9, 10_000)], ids=["cheap", "dear"])
def test_clients_return_sooner_where_streams_have_opened_cheaply(gunicorn, share, first_turn):
    tuned = {"returns a second": 1, "openings in a sample": 5, "returns' share of a core": share}
    server = gunicorn(*SLOW_GOODBYES, constants=tuned)
    streams = [server.live_stream(user) for user in range(10)]
    server.signal(signal.SIGHUP)
    streams[0].rest()
    assert 500 <= streams[0].retry - first_turn < 2000


@only("sqlite")
def test_max_requests_recycle_ends_streams_at_once(gunicorn):
    server = gunicorn("--max-requests", "5", *SLOW_GOODBYES)
    [worker] = server.worker_pids()
    stream = server.live_stream(1)
    for _ in range(3):
        server.get("/page")
    assert stream.rest() == []
    wait_until(lambda: worker not in server.worker_pids(), "the old worker to exit")


def flood(host, user):
    """More than the kernel will buffer, in few enough notifications to be replayed."""
    titles = [str(n) for n in range(100)]
    host.send(user, *titles, body="😀" * 10_000)
    return titles


@only("psycopg2")
@pytest.mark.parametrize("args", [(), GTHREAD], ids=["gevent", "threads"])
@pytest.mark.long
def test_client_that_stops_reading_is_cut_off_and_catches_up(host, gunicorn, args):
    server = gunicorn(*args, constants={"stalled client": 2})
    stalled, other = server.live_stream(1), server.live_stream(2)
    titles = flood(host, 1)
    host.send(2, "not delayed")
    assert other.titles(1) == ["not delayed"]
    wait_until(lambda: server.get("/process").json()["streams"] == 1)
    got = stalled.rest()
    assert len(got) < 100
    rest = server.stream(1, got[-1].id).titles(100 - len(got))
    assert [event.data["title"] for event in got] + rest == titles
    assert "Cut off a client" in server.log and "Traceback" not in server.log


@only("sqlite")
def test_queue_of_a_stalled_client_is_bounded(host, server):
    stream = server.live_stream(1)
    [subscription] = host.internals.subscriptions(1)
    titles = flood(host, 1)
    wait_until(lambda: subscription.paused and subscription.writing)
    assert subscription.size < 400_000
    assert stream.titles(100) == titles, "a pause costs a client that comes back nothing"

    with host.app.app_context():
        for _ in range(4000):
            host.notifier.silent_sync(1, "t", {"k": "😀" * 1000})
        host.db.session.commit()
    wait_until(lambda: host.streams() == 0, "the overflow to end the stream", timeout=8)
    assert 0 < len(stream.rest()) < 4000


@only("sqlite")
def test_stalled_client_does_not_hold_up_a_deploy(host, gunicorn):
    server = gunicorn(*SLOW_GOODBYES, constants={"stalled client": 120})
    flood(host, 1)
    server.stream(1, "start")
    server.signal(signal.SIGTERM)
    assert server.process.wait(PATIENCE) == 0


@only("sqlite")
@pytest.mark.long
def test_polling_client_that_stops_reading_frees_a_sync_worker(host, gunicorn):
    server = gunicorn("-k", "sync", "--timeout", "120", constants={"stalled poll": 1})
    flood(host, 1)
    server.stream(1, "start")
    assert server.get("/page").status_code == 200


@only("psycopg2")
@pytest.mark.parametrize("args", [(), GTHREAD], ids=["gevent", "threads"])
def test_closed_aborted_and_head_requests_leave_nothing_behind(gunicorn, args):
    one_connection = {"pool_size": 1, "max_overflow": 0}
    server = gunicorn(*args, heartbeat_seconds=600, engine=one_connection)

    def leftovers():
        process = server.get("/process").json()
        return process["streams"], process["descriptors"], process["threads"]

    first = server.live_stream(1)
    _, descriptors, threads = leftovers()
    first.close()
    for user in range(20):
        server.stream(user).close()
        request(server.port, user).close()
        assert server.http.head("/notifications/subscribe", headers={"X-User": "1"}).is_success
        assert server.get("/notifications/subscribe").status_code == 401

    def clean():
        now = leftovers()
        return now[0] == 0 and now[1] < descriptors and now[2] <= threads + 3  # gthread's pool

    wait_until(clean, leftovers)
    assert "Traceback" not in server.log


@only("psycopg2")
@pytest.mark.long
def test_storm_of_5000_reconnects_takes_a_bounded_share_of_the_pool(gunicorn, stack):
    server = gunicorn(*PATIENT, engine={"pool_size": 4, "max_overflow": 20}, constants=LONG_WAITS)
    waiting = stack.enter_context(selectors.DefaultSelector())
    for user in range(5000):
        waiting.register(stack.enter_context(request(server.port, user)), selectors.EVENT_READ)

    def all_answered():
        assert server.get("/page").status_code == 200
        for key, _ in waiting.select(0):
            waiting.unregister(key.fileobj)
        return not waiting.get_map()

    wait_until(all_answered, timeout=120)
    process = server.get("/process").json()
    assert process["streams"] == 5000
    # Two logins, the same two giving their connections back, one read, and our page.
    assert process["most_checked_out"] <= 8


def test_idle_process_gives_back_its_listener_and_starts_again(host, server, monkeypatch):
    server.live_stream(1).close()
    with monkeypatch.context() as patch:
        set_constants({"idle listener": 0}, patch.setattr)
        wait_until(lambda: not host.internals.is_listening())
    stream = server.live_stream(1)
    host.send(1, "a")
    assert stream.titles(1) == ["a"]
