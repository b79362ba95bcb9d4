"""The Prometheus metrics, as a scrape shows them."""

import os
import secrets
import shutil
import signal
import sys
from contextlib import closing

import prometheus_client
import pytest
from flask import Flask
from prometheus_client.mmap_dict import MmapedDict, mmap_key
from prometheus_client.parser import text_string_to_metric_families

from notifications import ConfigurationError, Tenant

from .support.away import Recorder, with_channels
from .support.postgres import sql
from .support.system import wait_until

pytestmark = pytest.mark.databases("sqlite")

TOKEN = "a-token-for-the-tests"
PATH = "/notifications/metrics"
FOLDER = "PROMETHEUS_MULTIPROC_DIR"


def ask(server, token=TOKEN):
    return server.http.get(PATH, headers={"Authorization": f"Bearer {token}"})


def scrape(server):
    """Values by short name, followed by a reason or a bucket's bound: `polls_total full`."""
    values = {}
    for family in text_string_to_metric_families(ask(server).raise_for_status().text):
        for sample in family.samples:
            labels = [value for name, value in sample.labels.items() if name != "application"]
            name = " ".join([sample.name.removeprefix("sse_notifications_"), *labels])
            assert name not in values
            values[name] = sample.value
    return values


def wait_for(server, name, value):
    wait_until(lambda: scrape(server)[name] == value, lambda: f"{name} {value}: {scrape(server)}")


@pytest.fixture
def measured(make_host, serve, monkeypatch):
    """A host and its server. Each has a name of its own, as series last as long as the process."""

    def start(**settings):
        with monkeypatch.context() as patch:
            patch.setattr(Flask, "name", secrets.token_hex(4))
            host = make_host(**{"metrics_token": TOKEN, **settings})
            vars(host.app)["name"] = Flask.name
        return host, serve(host.app)

    return start


@pytest.mark.parametrize(
    "settings", [{}, {"metrics": True}, {"metrics": "false", "metrics_token": TOKEN}]
)
def test_there_is_no_route_without_a_token_or_when_turned_off(make_host, serve, settings):
    assert ask(serve(make_host(**settings).app)).status_code == 404


def test_only_the_token_opens_the_route(measured):
    _, server = measured()
    assert server.get(PATH, user=1).status_code == 401
    assert ask(server, TOKEN[:-1]).status_code == 401
    assert server.http.get(PATH, headers={"Authorization": b"Bearer \xe9"}).status_code == 401
    assert ask(server).headers["Cache-Control"] == "no-store"


def test_missing_library_is_named_at_start_up(make_host, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    make_host()
    with pytest.raises(ConfigurationError, match="prometheus-client"):
        make_host(metrics=True)


def test_folder_that_cannot_be_made_is_named_at_start_up(make_host, monkeypatch):
    monkeypatch.setenv(FOLDER, f"{__file__}/metrics")
    with pytest.raises(ConfigurationError, match=FOLDER):
        make_host(metrics=True)


def test_streams_deliveries_replays_resyncs_and_polls_are_counted(measured):
    host, server = measured(replay_limit=2, max_streams=2)
    streams = [server.live_stream(1), server.live_stream(1)]
    ids = host.send(1, "a", "b", "c")
    for cursor in (ids[0], "start", ids[-1] + 1):
        server.stream(1, cursor).rest()
    wait_for(server, "delivered_total", 6)
    expected = {
        "open_streams": 2,
        "replay_size_count": 2,
        "replay_size_sum": 2,
        "replay_size_bucket 0.0": 1,
        "resyncs_total gap": 1,
        "resyncs_total unknown-position": 1,
        "polls_total full": 3,
        "polls_total user": 0,
    }
    assert scrape(server).items() >= expected.items()
    streams[0].close()
    wait_for(server, "open_streams", 1)


def test_poll_of_a_tenant_that_the_listener_does_not_hear_is_counted(measured, make_host, tmp_path):
    host, server = measured()
    tenants = make_host(f"sqlite:///{tmp_path}/tenant.db").engine
    host.notifier.tenant_loader(lambda: Tenant("red", engine=tenants))
    server.stream(1).rest()
    assert scrape(server)["polls_total tenant"] == 1


def test_delay_runs_from_the_oldest_rows_creation(measured):
    host, server = measured()
    server.live_stream(1)
    backdate = (
        "UPDATE notifications SET created_at = datetime('now', '-1 hour') WHERE title = 'old'"
    )
    sql(host.url, f"CREATE TRIGGER backdate AFTER INSERT ON notifications BEGIN {backdate}; END")
    host.send(1, "new", "old")
    wait_for(server, "delivery_delay_seconds_count", 1)
    assert 3600 <= scrape(server)["delivery_delay_seconds_sum"] < 3700


def test_client_that_stops_reading_is_counted(measured, tune):
    tune({"stalled client": 0.2})
    host, server = measured()
    server.live_stream(1)
    host.send(1, *["large"] * 250, body="😀" * 10_000)
    wait_for(server, "cut_off_total", 1)


def test_listener_is_down_until_it_is_back(measured):
    host, server = measured()
    source = server.event_source(1)
    assert scrape(server)["listeners_down"] == 0
    sql(host.url, "ALTER TABLE notifications_doorbell RENAME TO away")
    wait_until(lambda: scrape(server)["listener_failures_total"] >= 2, "two failed tries")
    assert scrape(server)["listeners_down"] == 1
    sql(host.url, "ALTER TABLE away RENAME TO notifications_doorbell")
    source.wait_until_held()
    wait_for(server, "listeners_down", 0)


def test_applications_in_one_process_are_kept_apart_from_each_other_and_the_host(measured, stack):
    registry = prometheus_client.REGISTRY
    theirs = prometheus_client.Counter("notifications_sent", "The host's.", ["application"])
    stack.callback(registry.unregister, theirs)
    (host, first), (_, second) = measured(), measured()
    theirs.labels(host.app.name).inc()
    first.live_stream(1)
    assert (scrape(first)["open_streams"], scrape(second)["open_streams"]) == (1, 0)
    assert "notifications_sent" not in ask(first).text
    labels = {"application": host.app.name}
    assert registry.get_sample_value("sse_notifications_open_streams", labels) == 1


@pytest.mark.parametrize("args", [[], ["--preload"]])
@pytest.mark.long
def test_workers_add_up_and_a_killed_one_takes_only_its_gauges(host, gunicorn, tmp_path, args):
    options = {"env": {FOLDER: str(tmp_path / "metrics")}}
    # With room for one stream in each worker, two held streams are on two workers.
    server = gunicorn(*args, workers=2, options=options, metrics_token=TOKEN, max_streams=1)
    held = {}

    def both_workers_hold_one():
        for stream in [server.stream(1) for _ in range(4)]:
            if stream.next() and not stream.polls:
                held[int(stream.headers["X-Worker"])] = stream
        return len(held) == 2

    wait_until(both_workers_hold_one)
    host.send(1, "a")
    wait_for(server, "delivered_total", 2)
    assert scrape(server)["open_streams"] == 2
    victim = next(iter(held))
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: victim not in server.worker_pids(), "the worker's end")
    assert scrape(server).items() >= {"open_streams": 1, "delivered_total": 2}.items()


def test_worker_does_not_inherit_the_gauges_of_a_dead_one_with_the_same_pid(gunicorn, tmp_path):
    folder = tmp_path / "metrics"
    server = gunicorn(options={"env": {FOLDER: str(folder)}}, metrics_token=TOKEN)
    [pid] = server.worker_pids()
    name = "sse_notifications_open_streams"
    key = mmap_key(
        name, name, ["application"], ["tests.support.host"], "Streams that are held now."
    )
    with closing(MmapedDict(folder / f"gauge_livesum_{pid}.db")) as left_behind:
        left_behind.write_value(key, 40, 0)
    assert scrape(server)["open_streams"] == 0


def test_scrape_that_would_count_one_worker_of_two_is_refused(gunicorn):
    reply = ask(gunicorn(workers=2, metrics_token=TOKEN))
    assert reply.status_code == 503 and FOLDER in reply.json()["message"]


def test_lost_folder_fails_the_scrape_but_not_the_streams(host, gunicorn, tmp_path):
    server = gunicorn(options={"env": {FOLDER: str(tmp_path / "metrics")}}, metrics_token=TOKEN)
    assert list((tmp_path / "metrics").iterdir()) == []
    shutil.rmtree(tmp_path / "metrics")
    stream = server.live_stream(1)
    host.send(1, "a")
    assert stream.titles(1) == ["a"]
    assert ask(server).status_code == 503


def test_folder_named_after_the_library_loaded_fails_the_scrape(measured, monkeypatch, tmp_path):
    monkeypatch.setenv(FOLDER, str(tmp_path))
    reply = ask(measured()[1])
    assert reply.status_code == 503 and "before Python starts" in reply.json()["message"]


def test_outcomes_are_counted_once_for_each_item(measured, tune):
    tune({"idle outbox": 0.02})
    host, server = measured()
    with_channels(host, Recorder())
    host.call("set_preference", 2, None, "chat", False)
    for user in (1, 2):
        host.send(user, "a", "b")
    server.get("/page")  # which starts the runner
    wait_until(lambda: scrape(server).get("channel_outcomes_total chat turned_off") == 2)
    wait_for(server, "channel_outcomes_total chat sent", 2)
    assert scrape(server)["channel_outcomes_total chat refused"] == 0
