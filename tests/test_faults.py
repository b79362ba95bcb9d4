"""Clients that reconnect as EventSource does lose nothing on a bad day."""

import fcntl
import os
import signal
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from flask import request

from .support.forwarder import Forwarder
from .support.mariadb import end_connections, new_server
from .support.postgres import Postgres, is_mysql, pgbouncer, sql, with_url
from .support.servers import uncooperative
from .support.sse import EventSource
from .support.system import program, wait_until

pytestmark = pytest.mark.long

only = pytest.mark.databases
on_postgres = only("psycopg2")
on_servers = only("psycopg2", "pymysql")
IMPATIENT = {"listener answer": 2, "listener ping": 0.2}
DOWN, BACK = "Lost the database listener", "The database listener is back"


def proxied(url, stack):
    target = sa.engine.make_url(url)
    proxy = stack.enter_context(Forwarder(target.port or 5432, target.host))
    return proxy, with_url(url, host="127.0.0.1", port=proxy.port)


def assert_live_again(host, server):
    def held():
        stream = server.stream("probe")
        return stream.next() and not stream.polls and stream

    stream = wait_until(held, "a held stream")
    host.send("probe", "live")
    assert stream.titles(1) == ["live"]


def test_killed_and_reloaded_workers(host, gunicorn):
    server = gunicorn(workers=2)
    sources = [server.event_source(1) for _ in range(4)]
    for pid in server.worker_pids():
        os.kill(pid, signal.SIGKILL)
    host.send(1, "killed")
    for source in sources:
        source.wait_for(["killed"])
    old = set(server.worker_pids())
    server.signal(signal.SIGHUP)
    host.send(1, "reloading")
    wait_until(lambda: not old & set(server.worker_pids()))
    host.send(1, "reloaded")
    for source in sources:
        source.wait_for(["killed", "reloading", "reloaded"])


@only("psycopg2")
def test_blue_green_switch(gunicorn, stack):
    blue, green = gunicorn(), gunicorn()
    active = blue
    source = stack.enter_context(closing(EventSource(lambda: active.port, 1, "start")))
    source.wait_until_held()
    green.call("notify", 1, "green to blue")
    source.wait_for(["green to blue"])
    active = green
    blue.call("notify", 1, "blue's last")
    blue.signal(signal.SIGTERM)
    blue.process.wait(30)
    green.call("notify", 1, "after")
    source.wait_for(["green to blue", "blue's last", "after"])


@on_servers
def test_hard_restart_of_the_database(database_url, make_host, gunicorn, stack):
    cluster = stack.enter_context(new_server() if is_mysql(database_url) else Postgres())
    url = with_url(cluster.url, drivername=sa.engine.make_url(database_url).drivername)
    host = make_host(url, engine={"pool_pre_ping": True})
    server = gunicorn(url=url)
    workers = server.worker_pids()
    source = server.event_source(1)
    host.send(1, "before")
    cluster.crash()

    for _ in range(5):
        down = server.stream(1)
        assert (down.status, down.rest(), down.polls) == (200, [], True)
    assert server.get("/notifications/badge", 1).json()["error"] == "unavailable"
    cluster.start()
    host.send(1, "after")
    source.wait_for(["before", "after"])
    assert_live_again(host, server)
    assert server.worker_pids() == workers
    assert [server.log.count(line) for line in (DOWN, BACK, "Traceback")] == [1, 1, 0]
    assert server.log.count("Streams can't open") <= 2


@on_servers
def test_read_made_while_the_listener_was_dead_is_repaired(host, gunicorn):
    server = gunicorn()
    host.send(1, "a")
    stream = server.live_stream(1)
    host.engine.dispose()
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    [worker] = server.worker_pids()
    os.kill(worker, signal.SIGSTOP)
    terminate = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"
    if is_mysql(host.url):
        end_connections(host.url, host.engine.url.database)
    else:
        wait_until(lambda: not sql(host.url, terminate))
    host.call("mark_all_read", 1)
    os.kill(worker, signal.SIGCONT)
    assert stream.rest() == []
    assert server.event_source(1).named("connect")[0].data["unread"] == 0
    assert_live_again(host, server)


@only("psycopg2", "psycopg")  # each waits in its own way
@pytest.mark.parametrize("worker", ["gevent", "gevent-no-hook", "threads"])
def test_half_open_listener_is_replaced(host, gunicorn, stack, tmp_path, worker):
    proxy, listen_uri = proxied(host.url, stack)
    (tmp_path / "empty.py").touch()
    args = ("-k", "gthread", "--threads", "8") if worker == "threads" else ("-k", "gevent")
    options = {"config": tmp_path / "empty.py"} if worker == "gevent-no-hook" else {}
    server = gunicorn(*args, listen_uri=listen_uri, constants=IMPATIENT, options=options)
    source = server.event_source(1)
    source.wait_until_held()

    proxy.forwards_new = False
    proxy.freeze()
    attempts = len(proxy.clients)
    host.send(1, "unheard")
    source.wait_for(["unheard"])
    wait_until(lambda: len(proxy.clients) > attempts, "an attempt that hangs while it connects")
    proxy.forwards_new = True
    assert_live_again(host, server)
    assert server.log.count(f"{DOWN}: no answer") == 1


@only("pymysql", "mysqldb")
def test_half_open_poller_of_a_gevent_worker_is_replaced(host, gunicorn, stack, tmp_path):
    proxy, url = proxied(host.url, stack)
    server = gunicorn(url=url, constants=IMPATIENT, options=uncooperative(tmp_path))
    source = server.event_source(1)
    source.wait_until_held()
    proxy.freeze()
    host.send(1, "unheard")
    source.wait_for(["unheard"])
    assert_live_again(host, server)
    assert server.log.count(f"{DOWN}: no answer") == 1


@on_servers
@pytest.mark.parametrize("stuck_in", ["loader", "opening"])
def test_every_connection_half_open(host, make_host, serve, stack, tune, stuck_in):
    tune(IMPATIENT)
    proxy, url = proxied(host.url, stack)
    behind = make_host(url, max_openings=1)
    if stuck_in == "opening":
        behind.notifier.user_loader(lambda: request.headers["X-User"])
    server = serve(behind.app)
    source = server.event_source(1)
    with behind.engine.connect(), behind.engine.connect(), behind.engine.connect():
        pass  # leaves three in the pool
    proxy.freeze()
    stuck = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=30))
    stuck.sendall(b"GET /notifications/subscribe HTTP/1.0\r\nX-User: 2\r\n\r\n")
    host.send(1, "unheard")
    source.wait_for(["unheard"])
    assert_live_again(host, server)
    if stuck_in == "opening":
        assert b" 200 " in stuck.recv(100)
    proxy.close()


@only("mysqldb")  # which goes on naming the descriptor that it has closed
def test_hosts_socket_with_the_number_of_a_lost_connection_is_not_broken(make_host, stack):
    backend = make_host(background=False).internals.backend()
    hosts, peer = map(stack.enter_context, socket.socketpair())
    pooled = backend.engine.raw_connection()
    stack.callback(pooled.invalidate)
    driver = pooled.dbapi_connection
    with backend.breakable(driver):
        with pytest.raises(driver.Error, match=r"killed|Lost"):
            driver.query("KILL connection_id()")
        with pytest.raises(driver.Error, match=r"Lost|gone"):
            driver.query("SELECT 1")
        number = fcntl.fcntl(hosts, fcntl.F_DUPFD, driver.fileno())
        stack.callback(os.close, number)
        assert number == driver.fileno()
        backend.feed_lost()
    hosts.sendall(b"whole")
    assert peer.recv(5) == b"whole"


@only("sqlite")
def test_streams_that_get_no_connection_are_logged_once(make_host, serve, tune, caplog):
    tune({"admission": 0.05})
    host = make_host(max_openings=1)
    server = serve(host.app)
    slots = host.internals.login_slots()
    assert slots.take()
    assert [server.stream(1).rest() for _ in range(3)] == [[]] * 3
    assert caplog.text.count("for a database connection") == 1
    slots.give_back()
    assert_live_again(host, server)


@on_postgres
def test_pgbouncer_keeps_order_and_falls_back_to_polling(host, make_host, gunicorn, stack):
    url = stack.enter_context(pgbouncer(host.url))
    # psycopg 3 prepares repeated statements, which older PgBouncers can't follow.
    engine = {"connect_args": {"prepare_threshold": None}} if "psycopg:" in url else {}
    server = gunicorn(url=url, engine=engine, replay_limit=1000)
    source = server.event_source(1, hurry=200)
    wait_until(lambda: "NOTIFICATIONS_LISTEN_URI" in server.log)
    assert [event.name for event in server.stream(2).rest()] == ["connect", "position"]

    writer = make_host(url, engine=engine)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: writer.call("notify", 1, str(n)), range(150)))
    source.wait_for(host.titles(1))
    assert len(source.titles) == 150 and server.log.count(DOWN) == 1
    # A probe's UNLISTEN may reach another server connection, but its channel is never used again.
    channels = "pg_listening_channels() AS name WHERE name !~ '_probe_'"
    listening = server.post("/sql", json=f"SELECT count(*) FROM {channels}")
    assert listening.json() == {"value": 0}

    plain_spelling = with_url(host.url, drivername="postgres")
    assert_live_again(writer, gunicorn(url=url, engine=engine, listen_uri=plain_spelling))


@only("psycopg2")
def test_applications_in_two_schemas_do_not_hear_each_other(make_host, database_url, serve):
    hosts = []
    for schema in ("one", "two"):
        sql(database_url, f"CREATE SCHEMA {schema}")
        engine = {"connect_args": {"options": f"-csearch_path={schema}"}}
        hosts.append(make_host(engine=engine, listen_uri=database_url))
    stream = serve(hosts[0].app).live_stream(1)
    hosts[1].call("silent_sync", 1, "theirs")
    hosts[0].send(1, "ours")
    assert stream.next().data.get("title") == "ours"


def test_restored_backup_resyncs_and_delivers_lower_ids(host, gunicorn, tmp_path):
    server = gunicorn(constants=IMPATIENT)
    source = server.event_source(1)
    host.send(1, "backed up")
    restore = back_up(host.engine.url, tmp_path / "backup")
    for title in ("lost 1", "lost 2"):
        host.send(1, title)
    source.wait_for(["backed up", "lost 1", "lost 2"])

    restore()
    [resync] = wait_until(lambda: source.named("resync"))
    assert resync.data == {"reason": "unknown-position", "unread": 1}
    host.send(1, "new")
    source.wait_for(["backed up", "lost 1", "lost 2", "new"])


def back_up(url, file):
    """With the database's own tools. Returns the function that restores it."""
    if url.host is None:
        copy_sqlite(url.database, file)
        return lambda: copy_sqlite(file, url.database)
    if is_mysql(url):
        where = ["--no-defaults", f"-h{url.host}", f"-P{url.port}", f"-u{url.username}"]
        dump = [program("mariadb-dump"), *where, f"-r{file}", url.database]
        restore = [program("mariadb"), *where, "-e", f"source {file}", url.database]
    else:
        libpq_url = with_url(url, drivername="postgresql")
        dump = [program("pg_dump"), "-Fc", "-f", file, libpq_url]
        restore = [program("pg_restore"), "-1c", "-d", libpq_url, file]
    subprocess.run(dump, check=True)
    return lambda: subprocess.run(restore, check=True)


def copy_sqlite(source, destination):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(destination)) as new:
        old.backup(new)


def test_forgotten_migration_is_logged_once_and_needs_no_restart(host, server, caplog):
    with host.app.app_context():
        host.db.drop_all()
    for _ in range(3):
        assert server.stream(1).rest() == []
    assert caplog.text.count("Streams can't open") == 1 and "notifications upgrade" in caplog.text
    assert caplog.text.count("notifications doctor") == 1
    host.create_tables()
    assert_live_again(host, server)


@only("psycopg2", "psycopg")
@pytest.mark.parametrize("path", ["subscribe", "badge"])
def test_connection_that_dies_before_the_last_rollback(host, stack, path):
    @host.app.after_request
    def kill_connection(response):
        pid = host.db.session.scalar(sa.text("SELECT pg_backend_pid()"))
        sql(host.url, f"SELECT pg_terminate_backend({pid})")
        wait_until(lambda: not sql(host.url, f"SELECT 1 FROM pg_stat_activity WHERE pid = {pid}"))
        return response

    client = host.app.test_client()
    for _ in range(3):
        with closing(client.get(f"/notifications/{path}", headers={"X-User": "1"})) as response:
            assert response.status_code == 200
    assert host.engine.pool.checkedout() == 0
    assert not host.db.session.registry.registry


def test_hosts_teardown_can_still_commit(host):
    @host.app.before_request
    def visit():
        host.db.session.add(host.Order())

    host.app.teardown_appcontext(lambda error: host.db.session.commit())
    host.app.test_client().get("/notifications/badge", headers={"X-User": "1"})
    with host.app.app_context():
        assert host.db.session.query(host.Order).count() == 1


@pytest.mark.parametrize(("dead", "statuses"), [(True, [200, 503]), (False, [500, 500])])
def test_dead_connection_is_an_outage_whatever_its_class(host, dead, statuses):
    @host.notifier.user_loader
    def load_user():
        raise sa.exc.DatabaseError("SELECT 1", {}, Exception("gone"), connection_invalidated=dead)

    client = host.app.test_client()
    paths = ["/notifications/subscribe", "/notifications/badge"]
    assert [client.get(path).status_code for path in paths] == statuses


@only("psycopg2", "psycopg")
def test_wakeup_that_comes_with_a_querys_answer_is_not_lost(host, stack):
    feed = stack.enter_context(closing(host.internals.new_feed()))
    feed.open()
    host.send(1, "a")
    for _ in range(20):  # the wake-up is ahead of one of these answers on the socket
        feed.unread_up_to([("1", 0)])
    assert feed.wait(30).new == ["1"]
