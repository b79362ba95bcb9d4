"""No id is issued twice, so a client that resumes gets each item or a `resync`."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from notifications.testing import read_stream

from .support.away import run_in
from .support.commands import run
from .support.internals import intercept
from .support.postgres import sql
from .support.system import wait_until

only = pytest.mark.databases
TAKE_THE_COUNTER_BACK = {
    "postgresql": "SELECT setval('notifications_id_seq', {})",
    "mysql": "ALTER TABLE notifications AUTO_INCREMENT = {}",
    "sqlite": "UPDATE sqlite_sequence SET seq = {} WHERE name = 'notifications'",
}


def resume(host, cursor):
    events = read_stream(host.app.test_client(), cursor, headers={"X-User": "1"})
    return [event.data.get("title", event.name) for event in events[1:]]


def drop_autoincrement(host, *tables):
    with host.engine.begin() as connection:
        for table in tables:
            operations = Operations(MigrationContext.configure(connection))
            with operations.batch_alter_table(table, recreate="always"):
                pass


@pytest.mark.every_driver
@pytest.mark.parametrize("type", ["info", "like"])
def test_after_a_restore(host, type):
    host.notifier.add_type("like", group=True)
    [kept] = host.send(1, "in the backup")
    [lost] = host.send(1, "after it")
    sql(host.url, f"DELETE FROM notifications WHERE id > {kept}")
    sql(host.url, TAKE_THE_COUNTER_BACK[host.engine.name].format(kept))
    # A restore takes time, and PostgreSQL's counter may be 10 ms behind the clock.
    wait_until(lambda: time.time() * 1e6 > lost + 30_000)
    [new] = host.send(1, "new", type=type)
    assert 2**53 > new > lost and resume(host, lost) == ["resync", "new", "position"]
    assert sql(host.url, "SELECT count(*) FROM notifications") == [(2,)]


@only("sqlite")
def test_after_a_batch_migration_that_drops_autoincrement(host):
    drop_autoincrement(host, "notifications", "notifications_doorbell")
    host.notifier.add_type("like", group=True)
    issued = host.send(1, "removed")
    host.call("remove", 1, issued)
    for options in [{"key": "k", "replace": True}] * 2 + [{"type": "like"}] * 2:
        issued += host.send(1, "next", **options)
        assert "next" in resume(host, issued[-2])
    assert issued == sorted(set(issued))


@only("sqlite")
def test_schedules_id_that_comes_again_is_not_taken_for_the_call_that_had_it(
    make_host, monkeypatch
):
    host = make_host(background=False)
    drop_autoincrement(host, "sse_notifications_schedule")
    later = datetime.now(timezone.utc) + timedelta(days=1)
    host.call("notify", 1, "cancelled", key="k", deliver_at=later)
    sql(host.url, "UPDATE sse_notifications_schedule SET deliver_at = '2020-01-01 00:00:00.000000'")

    def swap(proceed, change):
        host.call("remove", 1, key="k")
        host.call("notify", 2, "another's", deliver_at=later)
        proceed()

    intercept(monkeypatch, "a chore's commit", swap)
    run(host.app, "work", "--once")
    run_in(host, 86_401)
    assert (host.titles(1), host.titles(2)) == ([], ["another's"])


def test_clock_that_goes_back_takes_no_id_back(host, monkeypatch):
    issued = host.send(1, "a")
    host.call("remove", 1, issued)
    monkeypatch.setattr(time, "time_ns", lambda: (issued[0] - 3_600_000_000) * 1000)
    issued += host.send(1, "b") + host.send(1, "c")
    assert issued == sorted(set(issued))


@only("psycopg2")
def test_writers_that_raise_the_counter_at_once_keep_each_users_order(host):
    def send(user):
        for number in range(60):
            host.call("notify", user, str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, range(4)))
    assert [host.titles(user) for user in range(4)] == [list(map(str, range(60)))] * 4
