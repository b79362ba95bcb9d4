"""SQLite has one writer at a time, and its own wait for the lock stops a whole gevent worker."""

import os
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from flask import request_started

from .support.postgres import sql
from .support.system import wait_until

pytestmark = pytest.mark.databases("sqlite")


@pytest.fixture(params=["WAL", "DELETE"])
def journal(request, host):
    host.engine.dispose()
    assert sql(host.url, f"PRAGMA journal_mode = {request.param}") == [(request.param.lower(),)]


@pytest.mark.usefixtures("journal")
def test_waiting_for_the_lock_does_not_freeze_the_worker(host, gunicorn):
    # Were SQLite to do the waiting, the worker would be frozen for this long.
    server = gunicorn(engine={"connect_args": {"timeout": 60}}, heartbeat_seconds=0.05)
    ids = host.send(1, "a")
    stream = server.live_stream(1)
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(host.engine.url.database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        writes = [
            pool.submit(server.post, "/notifications/read", 1, json={"ids": ids}),
            pool.submit(server.call, "notify", 2, "b"),
        ]
        for _ in range(10):
            stream.until("heartbeat")
            assert server.get("/process", timeout=10).status_code == 200
        assert not any(write.done() for write in writes)
    assert writes[0].result().json() == {"unread": 0}
    assert host.titles(2) == ["b"]
    assert server.post("/sql", json="PRAGMA busy_timeout").json() == {"value": 60_000}


def test_requests_that_wait_for_a_long_write_leave_the_pool_to_pages(host, gunicorn):
    server = gunicorn(engine={"pool_size": 2, "max_overflow": 0, "pool_timeout": 20})
    ids = host.send(1, *"abcdefghijklmnop")
    with ThreadPoolExecutor(16) as pool, closing(sqlite3.connect(host.engine.url.database)) as job:
        job.execute("BEGIN IMMEDIATE")
        marks = [pool.submit(server.post, "/notifications/read", 1, json={"ids": [n]}) for n in ids]
        wait_until(lambda: server.get("/process").json()["logins"] == 16)
        assert server.get("/page").json() == {"orders": 0}
        assert server.live_stream(2) and not any(mark.done() for mark in marks)
        job.rollback()
    assert sorted(mark.result().json()["unread"] for mark in marks)[0] == 0


def test_so_do_requests_that_the_host_wraps_in_a_transaction(make_host, serve):
    host = make_host(engine={"pool_size": 2, "max_overflow": 0, "pool_timeout": 20})
    host.wrap_requests()
    arrived = []
    request_started.connect(note := lambda app: arrived.append(1), host.app)
    server, ids = serve(host.app), host.send(1, *"abcd")
    with ThreadPoolExecutor(4) as pool, closing(sqlite3.connect(host.engine.url.database)) as job:
        job.execute("BEGIN IMMEDIATE")
        path = "/notifications/read?plain"
        marks = [pool.submit(server.post, path, 1, json={"ids": [id]}) for id in ids]
        wait_until(lambda: len(arrived) == 4 and host.logins, note)
        assert server.get("/page?plain").json() == {"orders": 0}
        assert host.logins == 1
        job.rollback()
    assert [mark.result().status_code for mark in marks] == [200] * 4
    assert host.call("unread_count", 1) == 0


def test_request_that_waits_too_long_behind_others_is_told_to_try_again(make_host, serve, tune):
    tune({"wait to save": 0.05})
    host = make_host(engine={"pool_size": 2})
    server, ids = serve(host.app), host.send(1, "a", "b")
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(host.engine.url.database)) as job:
        job.execute("BEGIN IMMEDIATE")
        marks = [pool.submit(server.post, "/notifications/read", 1, json={"ids": [n]}) for n in ids]
        wait_until(lambda: any(mark.done() for mark in marks))
        job.rollback()
    assert sorted(mark.result().status_code for mark in marks) == [200, 503]


@pytest.mark.usefixtures("journal")
@pytest.mark.long
def test_workers_writing_at_once_never_see_a_locked_database(host, gunicorn):
    server = gunicorn(workers=3)
    source = server.event_source(1)

    def write(number):
        server.call("notify", 1, str(number))
        server.post("/notifications/read", 1, json={"up_to": number}).raise_for_status()

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(write, range(100)))
    source.wait_for(host.titles(1))
    assert len(source.titles) == 100 and "locked" not in server.log


def test_transaction_that_read_first_can_still_notify(make_host):
    host = make_host(engine={"connect_args": {"isolation_level": None}})
    sa.event.listen(host.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    with host.app.app_context():
        assert host.Order.query.count() == 0
        host.send(1, "another commit")
        host.notifier.notify(1, "after a stale read")
        host.db.session.commit()
    assert host.titles(1) == ["another commit", "after a stale read"]


@pytest.mark.usefixtures("journal")
@pytest.mark.parametrize("schema", ["audit", "temp"])
@pytest.mark.not_on_lowest
def test_wait_for_the_lock_keeps_writes_to_other_databases(host, tmp_path, schema):
    with host.app.app_context(), closing(sqlite3.connect(host.engine.url.database)) as other:
        session = host.db.session
        if schema == "audit":
            session.execute(sa.text("ATTACH :file AS audit"), {"file": str(tmp_path / "audit.db")})
        session.execute(sa.text(f"CREATE TABLE {schema}.log (line)"))
        session.execute(sa.text(f"INSERT INTO {schema}.log VALUES (1)"))
        other.execute("BEGIN IMMEDIATE")
        sa.event.listen(host.engine, "handle_error", lambda context: other.rollback())
        host.notifier.notify(1, "a")
        session.commit()
        assert session.scalar(sa.text(f"SELECT count(*) FROM {schema}.log")) == 1
    assert host.titles(1) == ["a"]


@pytest.mark.not_on_lowest
def test_stale_transaction_with_other_writes_fails_loudly(host, tune):
    # Only Python 3.10 has to wait this out.
    wait = 0 if sys.version_info < (3, 11) else 3600
    tune({"sqlite lock": wait})
    with host.app.app_context():
        host.db.session.execute(sa.text("CREATE TEMP TABLE log (line)"))
        host.db.session.execute(sa.text("INSERT INTO log SELECT count(*) FROM orders"))
        host.send(1, "another commit")
        host.notifier.notify(1, "stale")
        with pytest.raises(sa.exc.OperationalError, match="locked"):
            host.db.session.commit()
    assert host.titles(1) == ["another commit"]


def test_old_wakeups_are_deleted_and_a_process_that_missed_them_ends_its_streams(host, gunicorn):
    server = gunicorn()
    stream = server.live_stream(1)
    [worker] = server.worker_pids()
    os.kill(worker, signal.SIGSTOP)
    host.call("disconnect", 1)
    host.send(2, "a")
    sql(host.url, "UPDATE notifications_doorbell SET created_at = '2020-01-01'")
    host.send(2, "b")
    assert sql(host.url, "SELECT count(*) FROM notifications_doorbell") == [(2,)]
    os.kill(worker, signal.SIGCONT)
    assert stream.rest() == []
    wait_until(lambda: "commits were missed" in server.log)


FAILURES = {
    "full": ("INSERT INTO orders (note) VALUES (zeroblob(10000000))", True),
    "OR ROLLBACK": ("INSERT OR ROLLBACK INTO orders (id) VALUES (1)", True),
    "RAISE(ROLLBACK)": ("DELETE FROM orders", True),
    "a plain conflict": ("INSERT INTO orders (id) VALUES (1)", False),
    "a bad query": ("SELECT no_such FROM orders", False),
}


@pytest.mark.parametrize("begins", [False, True], ids=["the driver begins", "the host begins"])
@pytest.mark.parametrize("failure", FAILURES)
def test_calls_go_with_a_transaction_that_sqlite_has_undone(make_host, failure, begins):
    host = make_host(engine={"connect_args": {"isolation_level": None}} if begins else {})
    sql(host.url, "CREATE TRIGGER t BEFORE DELETE ON orders BEGIN SELECT RAISE(ROLLBACK, ''); END")
    if begins:
        sa.event.listen(
            host.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN")
        )
    statement, undoes = FAILURES[failure]
    with host.app.app_context():
        session = host.db.session
        session.execute(sa.text("PRAGMA max_page_count = 200"))
        session.execute(sa.text("INSERT INTO orders (id) VALUES (1)"))
        host.notifier.notify(1, "about the order")
        with pytest.raises(sa.exc.DBAPIError):
            session.execute(sa.text(statement))
        host.notifier.notify(2, "after the error")
        session.commit()
    assert len(sql(host.url, "SELECT id FROM orders")) == len(host.titles(1)) == (not undoes)
    assert host.titles(2) == ["after the error"]


def test_call_goes_with_a_transaction_that_its_first_write_has_undone(host):
    with host.app.app_context():
        host.db.session.execute(sa.text("PRAGMA max_page_count = 200"))
        host.notifier.notify(1, "about the order")
        with pytest.raises(sa.exc.OperationalError, match="full"):
            host.db.session.execute(sa.text(FAILURES["full"][0]))
        host.db.session.commit()
    assert host.titles(1) == []


@pytest.mark.parametrize("start", ["", "WITH unused AS (SELECT 1) "], ids=["AUTOCOMMIT", "WITH"])
def test_error_outside_any_transaction_undoes_no_call(make_host, start):
    host = make_host(engine={} if start else {"isolation_level": "AUTOCOMMIT"})
    with host.app.app_context():
        insert = sa.text(f"{start}INSERT INTO orders (id) VALUES (1)")
        host.db.session.execute(insert)
        host.notifier.notify(1, "about the order")
        with pytest.raises(sa.exc.IntegrityError):
            host.db.session.execute(insert)
        host.db.session.commit()
    assert host.titles(1) == ["about the order"]
