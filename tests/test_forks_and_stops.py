"""A backlog of mail goes out once, and a request is answered once, through forks and stops."""

import multiprocessing
import os
import signal
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import greenlet
import pytest
from flask import request

from notifications import Recipient
from notifications.channels import EmailDigest

from .support import away
from .support.away import waiting, with_channels
from .support.host import host_environment
from .support.mail import smtp_server
from .support.postgres import sql
from .support.programs import Program
from .support.servers import Gunicorn
from .support.system import accepts, wait_until

pytestmark = [pytest.mark.databases("psycopg2"), pytest.mark.long]
APP = "tests.test_forks_and_stops:create_app()"
USERS = 120
EVERYONE = sorted(f"{user}@example.com" for user in range(USERS))


def create_app():
    host = away.host_from_environment()
    app = host.app

    @host.notifier.recipient_loader
    def note_who_works(user_id):
        with open(os.environ["TEST_LOG"], "a") as log:
            log.write(f"{os.getpid()}\n")
        return Recipient(email=f"{user_id}@example.com")

    @app.post("/fork")
    def fork():
        child = multiprocessing.get_context("fork").Process(
            target=idle, args=[os.getppid()], daemon=True
        )
        child.start()
        return {"pid": child.pid}

    @app.before_request
    def wait_if_asked():
        """As a login's query would. It notes each process in which the request then goes on."""
        if "wait" in request.args:
            log = Path(os.environ["TEST_LOG"])
            log.with_suffix(".waiting").touch()
            wait_until(log.with_suffix(".go").exists)
            with log.with_suffix(".went").open("a") as went:
                went.write(f"{os.getpid()}\n")

    @app.get("/slow")
    def slow():
        time.sleep(600)

    if "--preload" in sys.argv:
        app.test_client().get("/page")  # a warm-up
    return app


def idle(master):
    """It yields, as anything that waits does, and notes how often anything else of it runs."""
    os.getppid = lambda: master  # or what it inherits of gunicorn ends it within seconds
    ours, switches = greenlet.gettrace(), []
    greenlet.settrace(lambda *args: (switches.append(1), ours and ours(*args)))
    while True:
        switches.clear()
        time.sleep(0.05)
        with open(f"{os.environ['TEST_LOG']}.child", "a") as log:
            log.write(f"{len(switches)}\n")


@pytest.fixture
def mailbox(stack):
    return stack.enter_context(smtp_server())


@pytest.fixture
def log(tmp_path):
    return tmp_path / "workers"


@pytest.fixture
def env(host, mailbox, log):
    """For a site with a backlog, of which the mail server hangs on to all but the first few."""
    with_channels(host, EmailDigest()).call("notify_many", range(USERS), "t")
    mailbox.answers.update({("DATA", f"{n}@example.com"): "hang" for n in range(USERS) if n % 4})
    config = {"MAIL_DEFAULT_SENDER": "a@example.com", **mailbox.config}
    settings = {"base_url": "https://example.com", "config": config}
    env = host_environment(host.url, constants={"idle outbox": 0.1}, **settings)
    return {**env, "TEST_CHANNEL": "email", "TEST_LOG": str(log), "FLASK_APP": APP}


def wait_until_ten_hang(mailbox):
    wait_until(lambda: len(mailbox.envelopes) - len(mailbox.accepted) >= 10)


def test_preloading_master_that_warms_up_runs_nothing(host, env, mailbox, log):
    mailbox.answers.clear()
    with Gunicorn(APP, "--preload", env=env, workers=2) as server:
        wait_until(lambda: not waiting(host), lambda: server.log)
        assert set(map(int, log.read_text().split())) <= set(server.worker_pids())
        assert len(os.listdir(f"/proc/{server.process.pid}/task")) == 1
    assert mailbox.recipients == EVERYONE


def test_forked_child_does_no_work_and_leaves_the_parents_connections_alone(
    host, env, mailbox, log
):
    with Gunicorn(APP, env=env) as server:
        stream = server.live_stream("reader")
        wait_until_ten_hang(mailbox)
        server.post("/fork").raise_for_status()
        turns = log.with_suffix(".child")
        wait_until(turns.exists)
        mailbox.answers.clear()
        wait_until(lambda: server.get("/page") and not waiting(host), lambda: server.log)
        host.send("reader", "live", type="other")
        assert stream.titles(1) == ["live"]
        # By now the mail server has hung up, so the child's copies of those sockets are readable.
        seen = len(turns.read_text().split())
        wait_until(lambda: len(turns.read_text().split()) > seen + 5)
        assert int(turns.read_text().split()[-1]) < 20
        assert set(map(int, log.read_text().split())) == set(server.worker_pids())
        assert "WARNING" not in server.log and "Traceback" not in server.log
    assert mailbox.recipients == EVERYONE


@pytest.mark.parametrize(
    ("path", "processes"),
    [("/notifications/subscribe", 1), ("/notifications/items", 1), ("/page", 2)],
)
def test_forked_child_goes_on_only_with_the_hosts_own_requests(env, mailbox, log, path, processes):
    mailbox.answers.clear()
    with (
        Gunicorn(APP, env=env) as server,
        closing(HTTPConnection("127.0.0.1", server.port)) as connection,
    ):
        # One greenlet answers all of a connection's requests.
        connection.request("GET", "/notifications/items", headers={"X-User": "1"})
        connection.getresponse().read()
        connection.request("GET", f"{path}?wait", headers={"X-User": "1"})
        wait_until(log.with_suffix(".waiting").exists)
        server.post("/fork").raise_for_status()
        turns = log.with_suffix(".child")
        wait_until(turns.exists)
        log.with_suffix(".go").touch()
        assert connection.getresponse().status == 200
        seen = len(turns.read_text().split())
        wait_until(lambda: len(turns.read_text().split()) > seen + 5)
        assert len(log.with_suffix(".went").read_text().split()) == processes


@pytest.mark.parametrize("runner", ["gevent", "gthread", "busy", "work", "work --once"])
def test_graceful_stop_records_what_was_sent(host, env, mailbox, stack, runner):
    if runner.startswith("work"):
        command = [sys.executable, "-m", "flask", "notifications", *runner.split()]
        process = stack.enter_context(Program(command, env)).process
    else:
        kind = "gthread" if runner == "gthread" else "gevent"
        server = stack.enter_context(Gunicorn(APP, "-k", kind, env=env))
        process = server.process
    wait_until_ten_hang(mailbox)
    if runner == "busy":  # with a request that outlasts the master's patience
        stack.enter_context(closing(connection := HTTPConnection("127.0.0.1", server.port)))
        connection.request("GET", "/slow")
        server.get("/page")
    process.send_signal(signal.SIGTERM)
    if not runner.startswith("work"):
        wait_until(lambda: not accepts(server.port))
    mailbox.answers.clear()
    if runner != "busy":
        process.wait(30)
    held = "SELECT 1 FROM sse_notifications_leases WHERE holder IS NOT NULL"
    wait_until(lambda: not sql(host.url, held), timeout=20)
    left = sql(host.url, "SELECT user_id FROM sse_notifications_outbox")
    assert left or runner != "busy"
    assert sorted(mailbox.recipients + [f"{user}@example.com" for (user,) in left]) == EVERYONE
