"""flask notifications prune."""

import os
import pty
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
import sqlalchemy as sa

from notifications import Actor

from .support.commands import FLASK, run
from .support.host import host_environment
from .support.internals import LOCK_SPACE, intercept, stripe
from .support.postgres import is_mysql, sql
from .support.system import PATIENCE, ROOT, wait_until

pytestmark = pytest.mark.long_on_postgres


def add(host, title, *, days, read, user=7, count=1):
    """Rows that are this old, and were read just now or not at all."""
    now = datetime.now(timezone.utc)
    row = {"user_id": str(user), "type": "info", "title": title, "data": "{}"}
    row |= {"created_at": now - timedelta(days=days), "read_at": now if read else None}
    with host.engine.begin() as connection:
        table = host.db.metadata.tables["notifications"]
        row |= {name: row[name].encode() for name in ("user_id", "type") if is_mysql(host.url)}
        connection.execute(table.insert(), [row] * count)


@pytest.fixture
def inbox(host):
    # Old rows come after new ones too, as they do when history is imported.
    add(host, "new read", days=89.95, read=True)
    add(host, "old read", days=90.05, read=True)
    add(host, "old unread", days=400, read=False)
    add(host, "new unread", days=1, read=False)
    add(host, "older read", days=400, read=True)
    return host


def test_by_default_it_deletes_read_items_created_over_90_days_ago(inbox):
    result = run(inbox.app, "prune", "--batch-size", "2")
    assert result.exit_code == 0 and "Deleted 2 read notifications" in result.output
    assert inbox.titles(7) == ["new read", "old unread", "new unread"]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("age", "count"), [("100", 2), ("100d", 2), ("100 Days", 2), ("12w", 4), ("12h", 5)]
)
def test_dry_run_counts_by_any_age_and_deletes_nothing(inbox, age, count):
    result = run(inbox.app, "prune", "--dry-run", "--include-unread", "--older-than", age)
    assert f"Would delete {count} notifications" in result.output
    assert len(inbox.ids(7)) == 5


@pytest.mark.databases("sqlite")
def test_busy_group_loses_its_old_calls_when_unread_items_go(host):
    host.notifier.add_type("like", group=True)
    for n, name in enumerate("ABCDB"):
        actor = Actor(name, name)
        host.call("notify_many", [1, 2, 3], f"call {n}", type="like", key=str(n), actor=actor)
    host.call("archive", 3, host.ids(3))
    age = "UPDATE sse_notifications_calls SET called_at = {} WHERE title IN ({})"
    sql(host.url, age.format("NULL", "'call 0'"))  # as format 2 stored it
    run(host.app, "prune", "--include-unread")
    sql(host.url, age.format("'2020-01-01 00:00:00.000000'", "'call 1', 'call 2'"))
    run(host.app, "prune")
    run(host.app, "prune", "--include-unread", "--dry-run")
    assert host.items(1)[0].count == 5
    assert run(host.app, "prune", "--include-unread", "--batch-size", "2").exit_code == 0
    for user in (1, 2):
        [item] = host.items(user)
        assert (item.title, item.count, item.actor_names) == ("call 4", 2, "B and D")
    assert sql(host.url, "SELECT count(*) FROM sse_notifications_calls") == [(2 + 2 + 5,)]


def test_empty_table_is_no_error(host):
    result = run(host.app, "prune")
    assert result.exit_code == 0 and "Deleted 0 " in result.output


def test_open_badges_follow_when_unread_items_go(inbox, server):
    stream = server.live_stream(7)
    run(inbox.app, "prune", "--include-unread")
    assert stream.next().data == {"type": "inbox", "unread": 1}
    assert inbox.titles(7) == ["new read", "new unread"]


def test_item_marked_unread_after_the_scan_is_kept(make_host, database, monkeypatch):
    level = "SERIALIZABLE" if database == "sqlite" else "AUTOCOMMIT"
    host = make_host(engine={"isolation_level": level})
    add(host, "old", days=400, read=True, count=2)
    kept, _ = host.ids(7)

    def mark_then_delete(proceed, *args):
        host.call("mark_unread", 7, [kept])
        return proceed()

    intercept(monkeypatch, "prune's delete", mark_then_delete)
    assert "Deleted 1 read notification " in run(host.app, "prune").output
    assert host.ids(7) == [kept]


@pytest.mark.databases("psycopg2", "psycopg")
def test_it_waits_for_a_stalled_writer_without_holding_up_the_others(host):
    free, stalled = sorted((7, 8), key=lambda user: stripe(str(user)))
    add(host, "old", days=400, read=True, user=free)
    add(host, "old", days=400, read=True, user=stalled)
    waiting = (
        "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )
    with ThreadPoolExecutor() as pool, host.engine.connect() as writer:
        writer.execute(sa.select(sa.func.pg_advisory_xact_lock(LOCK_SPACE, stripe(str(stalled)))))
        pruning = pool.submit(run, host.app, "prune")
        wait_until(lambda: sql(host.url, waiting), "prune to wait for the stripe")
        pool.submit(host.send, free, "new").result(PATIENCE)
        assert host.titles(stalled) == ["old"]
    assert pruning.result().exit_code == 0
    assert (host.titles(free), host.titles(stalled)) == (["new"], [])


def test_writers_commit_between_batches_and_their_rows_are_not_chased(host):
    add(host, "old", days=400, read=True, count=30)
    left = []

    @sa.event.listens_for(host.engine, "checkin")
    def write_after_each_statement(*args):
        if threading.current_thread() is threading.main_thread():
            with ThreadPoolExecutor() as pool:
                left.append(pool.submit(lambda: host.send(8, "new") and host.ids(7)).result())

    run(host.app, "prune", "--batch-size", "10", "--older-than", "0", "--include-unread")
    sa.event.remove(host.engine, "checkin", write_after_each_statement)
    assert {len(ids) for ids in left} == {30, 20, 10, 0}
    assert len(host.ids(8)) == len(left)


@pytest.mark.databases("sqlite")
def test_work_grows_in_step_with_the_table(host):
    steps = []
    host.engine.dispose()

    @sa.event.listens_for(host.engine, "connect")
    def count_steps(connection, record):
        connection.set_progress_handler(lambda: steps.append(1), 100)

    def work(size):
        # What is kept comes first, where a scan that started over would read it again.
        add(host, "kept", days=400, read=False, count=size)
        add(host, "old", days=400, read=True, count=size)
        steps.clear()
        assert f"Deleted {size:,} " in run(host.app, "prune", "--batch-size", "50").output
        return len(steps)

    small, large = work(500), work(2000)
    assert large < 6 * small


@pytest.mark.databases("psycopg2")
def test_table_with_no_statistics_is_not_reread_for_each_batch(host):
    rows = 20_000
    sql(
        host.url,
        "ALTER TABLE notifications SET (autovacuum_enabled = off); "
        "INSERT INTO notifications (user_id, type, title, data, created_at, read_at) "
        f"SELECT n, 'info', 't', '{{}}', '2020-01-01', now() FROM generate_series(1, {rows}) AS n",
    )
    run(host.app, "prune")
    host.engine.dispose()  # a connection reports its counts as it closes
    reads = (
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables "
        f"WHERE relname = 'notifications' AND n_tup_del = {rows}"
    )
    [(count,)] = wait_until(lambda: sql(host.url, reads), "the counts")
    assert count < 5 * rows


@pytest.mark.databases("sqlite")
def test_terminal_shows_a_progress_bar(inbox):
    screen, terminal = pty.openpty()
    env = {**os.environ, **host_environment(inbox.url)}
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        subprocess.run([*FLASK, "notifications", "prune"], env=env, cwd=ROOT, stderr=stderr)
        os.write(terminal, b"\nend\n")
        assert b"100%" in b"".join(iter(shown.readline, b"end\r\n"))
