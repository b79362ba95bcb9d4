"""`flask notifications upgrade`: stopped half-way, run twice, and beside other transactions."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from .support.commands import flask, run
from .support.formats import restore
from .support.host import Host
from .support.postgres import sql
from .support.system import wait_until
from .test_migrations import schema

pytestmark = [
    pytest.mark.long,
    pytest.mark.databases("sqlite", "psycopg2"),  # format 1 ran on no other
]
only = pytest.mark.databases
OLD_ROWS = (
    'SELECT id, user_id, type, title, body, url, data, "key", created_at, read_at '
    "FROM notifications ORDER BY id"
)


@pytest.fixture
def start(database_url, stack):
    """Starts a process of this release, as far as the package can tell."""
    return lambda **settings: stack.enter_context(closing(Host(database_url, **settings)))


@pytest.fixture
def host(database_url, start):
    restore(1, database_url)
    host = start(background=False)
    host.Order.__table__.create(host.engine, checkfirst=True)
    return host


def assert_like_new(host):
    upgraded = schema(host.url)
    host.db.metadata.drop_all(host.engine)
    host.create_tables()
    assert upgraded == schema(host.url)


def test_command_can_stop_after_any_step_and_be_run_again(host):
    rows, steps = sql(host.url, OLD_ROWS), run(host.app, "upgrade", "--sql").output.splitlines()
    for done, step in enumerate(steps, 1):
        sql(host.url, step)
        if done % 8 == 1:
            assert run(host.app, "upgrade", "--sql").stdout.splitlines() == steps[done:]
    assert run(host.app, "upgrade").output == "The database is up to date.\n"
    assert sql(host.url, OLD_ROWS) == rows
    assert_like_new(host)


def test_two_upgrades_at_once(host, start):
    # In processes of their own, as click's test runner replaces sys.stdout.
    with flask(host.url, "upgrade") as first, flask(host.url, "upgrade") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    start().call("notify", 1, "t", subject="s")
    assert_like_new(host)


@only("psycopg2")
def test_upgrade_holds_up_no_writer_and_mends_the_index_of_a_killed_run(host, tune, stack):
    tune({"upgrade's patience": 0})
    with host.engine.connect() as report:
        report.execute(sa.text("SELECT count(*) FROM notifications"))
        assert "End it, and run this again" in run(host.app, "upgrade").output
    for step in run(host.app, "upgrade", "--sql").output.splitlines():
        if "INDEX" not in step:
            sql(host.url, step)
    building = "FROM pg_stat_progress_create_index WHERE datname = current_database()"
    with host.engine.connect() as slow:
        slow.execute(sa.text("UPDATE notifications SET title = title WHERE false"))
        killed = stack.enter_context(flask(host.url, "upgrade"))
        wait_until(lambda: sql(host.url, f"SELECT 1 {building} AND phase LIKE 'waiting%'"))
        sql(host.url, "UPDATE notifications SET title = 'written meanwhile'")
        killed.kill()
        sql(host.url, f"SELECT pg_terminate_backend(pid) {building}")
        wait_until(lambda: not sql(host.url, f"SELECT 1 {building}"))
    assert "DROP INDEX CONCURRENTLY" in run(host.app, "upgrade").output
    assert sql(host.url, "SELECT 1 FROM pg_index WHERE NOT indisvalid") == []
    assert_like_new(host)


def test_workers_that_all_call_create_all_as_they_start(host, start):
    workers, together = [start() for _ in range(4)], threading.Barrier(4, timeout=30)
    for worker in workers:  # each has found the tables missing before any creates one
        sa.event.listen(worker.db.metadata, "before_create", lambda *args, **kw: together.wait())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Host.create_tables, workers))
    assert "sse_notifications_mutes" in sa.inspect(host.engine).get_table_names()
