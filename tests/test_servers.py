"""Servers and set-ups other than our gunicorn.conf.py: none is frozen, and none is corrupted."""

import signal
import sys

import httpx
import pytest

from .support.commands import run
from .support.forwarder import Forwarder
from .support.host import host_environment
from .support.nginx import certificate
from .support.postgres import with_url
from .support.programs import Program
from .support.servers import Gunicorn, Server
from .support.system import PATIENCE, free_port, program

pytestmark = pytest.mark.long

only = pytest.mark.databases
PYWSGI = ("-k", "gevent_pywsgi", "--graceful-timeout", "120")


@only("sqlite")
@pytest.mark.parametrize("worker", ["gevent", "gthread"])
def test_gunicorns_own_http2_polls_and_leaves_the_connection_to_pages(
    host, stack, tmp_path, worker
):
    public, key = certificate(tmp_path)
    port = free_port()
    options = f"-b 127.0.0.1:{port} -k {worker} --threads 8 --http-protocols h2,h1 -w 1"
    command = [sys.executable, "-m", "gunicorn", *options.split(), "--no-control-socket"]
    command += ["--certfile", public, "--keyfile", key, "tests.support.host:from_environment()"]
    server = stack.enter_context(Program(command, env=host_environment(host.url)))
    server.wait_for_port(port)
    url, headers = f"https://127.0.0.1:{port}", {"X-User": "1"}
    host.send(1, "a")
    with httpx.Client(http2=True, verify=False, trust_env=False, timeout=PATIENCE) as client:
        for _ in range(2):
            reply = client.get(
                f"{url}/notifications/subscribe?last_event_id=start", headers=headers
            )
            assert reply.http_version == "HTTP/2"
            assert '"live":false' in reply.text and '"title":"a"' in reply.text
            assert client.get(f"{url}/page").json() == {"orders": 0}
    assert server.err.count("End HTTP/2 at a proxy") == 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(public))
        assert "End HTTP/2 at a proxy" in run(host.app, "doctor", url).output


@only("sqlite")
@pytest.mark.parametrize("prepared", [True, False])
def test_gevent_pywsgi_worker_keeps_room_for_pages_and_drains(host, gunicorn, tmp_path, prepared):
    (tmp_path / "empty.py").touch()
    options = {} if prepared else {"config": tmp_path / "empty.py"}
    server = gunicorn(*PYWSGI, "--worker-connections", "4", options=options)
    streams = [server.live_stream(user) for user in range(3)]
    assert server.stream(4).rest() and server.get("/page").status_code == 200
    host.send(1, "live")
    assert streams[1].titles(1) == ["live"]
    server.signal(signal.SIGTERM)
    assert [stream.rest() for stream in streams] == [[]] * 3
    assert server.process.wait(PATIENCE) == 0


@only("sqlite")
@pytest.mark.parametrize(
    ("options", "max_streams", "held"),
    [
        ("--gevent 4 --gevent-early-monkey-patch", None, 2),
        ("--gevent 4 --gevent-early-monkey-patch", 100, 2),
        ("--threads 3", 100, 2),
        ("--threads 3", None, 0),
    ],
)
def test_uwsgi_keeps_room_for_pages(host, stack, options, max_streams, held):
    server = Server()
    command = [program("uwsgi"), "--http-socket", f"127.0.0.1:{server.port}", *options.split()]
    command += ["--home", sys.prefix, "--module", "tests.support.host:from_environment()"]
    uwsgi = stack.enter_context(
        Program(command, env=host_environment(host.url, max_streams=max_streams))
    )
    stack.push(server)
    uwsgi.wait_for_port(server.port)
    streams = [server.live_stream(user) for user in range(held)]
    assert server.stream(100).rest()[0].data["live"] is False
    server.call("notify_many", list(range(held)), "live")
    assert [stream.titles(1) for stream in streams] == [["live"]] * held


WRAPPED = """
import json, os
import sqlalchemy as sa
from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from tests.support.host import from_environment

def backend(app):
    with app.app_context():
        return app.extensions["sqlalchemy"].session.scalar(sa.text("SELECT pg_backend_pid()"))

ours, other = from_environment(), Flask("other")
other.config["SQLALCHEMY_DATABASE_URI"] = ours.config["SQLALCHEMY_DATABASE_URI"]
SQLAlchemy(other)
masters = [backend(ours), backend(other)]
other.get("/")(lambda: {"shared": [backend(ours) in masters, backend(other) in masters]})
# A function hides what it wraps.
app = DispatcherMiddleware(lambda *args: ours(*args), {"/other": other})
"""


@only("psycopg2")
def test_preloaded_applications_behind_middleware_share_no_connection(host, tmp_path):
    (tmp_path / "wrapped.py").write_text(WRAPPED)
    with Gunicorn(
        "wrapped:app", "--preload", env=host_environment(host.url), cwd=tmp_path
    ) as server:
        assert server.get("/other/").json() == {"shared": [False, False]}


@pytest.fixture
def silent(stack):
    """A port that accepts connections, and never answers."""
    forwarder = stack.enter_context(Forwarder(None))
    forwarder.forwards_new = False
    return forwarder


@only("psycopg2")
@pytest.mark.parametrize("given_in", ["url", "environment"])
def test_wait_callback_fails_over_from_a_silent_host(host, gunicorn, silent, given_in):
    good = host.engine.url
    hosts = {"host": f"127.0.0.1,{good.host}", "port": f"{silent.port},{good.port or 5432}"}
    timeout = {"connect_timeout": 2} if given_in == "url" else {}
    env = {} if timeout else {"PGCONNECT_TIMEOUT": "2"}
    server = gunicorn(engine={"connect_args": {**hosts, **timeout}}, options={"env": env})
    assert server.get("/page").json() == {"orders": 0} and silent.clients
    assert server.post("/sql", json="SELECT 1").json() == {"value": 1}


@only("psycopg2")
def test_wait_callback_gives_up_when_no_host_answers(host, gunicorn, silent):
    hosts = {"host": "127.0.0.1,127.0.0.1", "port": f"{silent.port},{free_port()}"}
    server = gunicorn(engine={"connect_args": {**hosts, "connect_timeout": 1}})
    assert server.get("/notifications/badge", 1).status_code == 503
    assert "timeout expired" in server.log


@only("psycopg2")
@pytest.mark.parametrize(("timeout", "status"), [("-1", 200), ("0", 200), ("soon", 503)])
def test_wait_callback_reads_connect_timeout_as_libpq_does(host, gunicorn, timeout, status):
    server = gunicorn(url=with_url(host.url, query={"connect_timeout": timeout}))
    assert server.get("/notifications/badge", 1).status_code == status


@only("psycopg2")
def test_wait_callback_keeps_connect_timeout(host, gunicorn, silent):
    url = with_url(host.url, host="127.0.0.1", port=silent.port)
    server = gunicorn(url=url, options={"env": {"PGCONNECT_TIMEOUT": "1"}})
    assert server.get("/notifications/badge", 1).status_code == 503
