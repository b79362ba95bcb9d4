"""From format 1 to format 2, beside a site that goes on running."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timezone

import pytest
import sqlalchemy as sa
from flask import render_template_string

from notifications import Actor, ConfigurationError
from notifications.testing import run_due

from .support.commands import flask, run
from .support.host import Host
from .support.postgres import sql
from .support.release import check_out_release, restore_format_1
from .support.system import ROOT, wait_until
from .test_migrations import HOST, migrate, schema

pytestmark = [
    pytest.mark.long,
    pytest.mark.databases("sqlite", "psycopg2"),  # the release ran on no other
]
only = pytest.mark.databases
AS_1 = {"X-User": "1"}
LATER = datetime(2999, 1, 1, tzinfo=timezone.utc)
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
    restore_format_1(database_url)
    host = start(background=False)
    host.Order.__table__.create(host.engine, checkfirst=True)
    return host


def assert_like_new(host):
    upgraded = schema(host.url)
    host.db.metadata.drop_all(host.engine)
    host.create_tables()
    assert upgraded == schema(host.url)


@pytest.mark.parametrize("create_all", [False, True], ids=["as it is", "after create_all"])
def test_new_features_name_the_upgrade_and_the_hosts_commit_goes_through(host, create_all):
    if create_all:
        host.create_tables()
    host.notifier.add_type("like")
    with host.app.app_context():
        host.db.session.add(host.Order())
        host.notifier.notify(5, "plain", key="k", replace=True)
        for method, args, kwargs in [
            ("notify", [5, "t"], {"subject": "s"}),
            ("notify", [5, "t"], {"actor": Actor(5, "Me")}),
            ("notify", [5, "t"], {"type": "like"}),
            ("notify", [5, "t"], {"deliver_at": LATER}),
            *[(name, [5], {"subject": "s"}) for name in ("mark_read", "remove", "inbox")],
            ("unread_count", [5], {"subject": "s"}),
            ("retract", [], {"key": "k"}),
            ("set_preference", [5, "like", "inbox", False], {}),
            ("preferences", [5], {}),
            *[(name, [5, "s"], {}) for name in ("mute", "unmute", "is_muted")],
        ]:
            with pytest.raises(ConfigurationError, match="flask notifications upgrade"):
                getattr(host.notifier, method)(*args, **kwargs)
        host.notifier.forget(2)
        host.db.session.commit()
    with host.app.test_request_context(headers=AS_1):
        assert "<notification-inbox" in render_template_string("{{ notification_inbox() }}")
        with pytest.raises(ConfigurationError, match="flask notifications upgrade"):
            render_template_string("{{ notification_preferences() }}")
    assert host.titles(5) == ["plain"] and host.titles(2) == []
    assert host.items(5)[0]["count"] == 1 and len(sql(host.url, "SELECT id FROM orders")) == 1
    reply = host.app.test_client().get("/notifications/me/preferences", headers=AS_1)
    assert (reply.status_code, reply.json["error"]) == (501, "upgrade-needed")
    doctor = run(host.app, "doctor")
    assert doctor.exit_code == 0 and "warn  tables" in doctor.output
    assert "flask notifications upgrade" in doctor.output and "table_prefix" not in doctor.output


def test_alembic_upgrades_and_downgrades_what_the_release_migrated(database_url, tmp_path):
    (tmp_path / "app.py").write_text(HOST)
    release = check_out_release(tmp_path / "release")
    migrate(tmp_path, database_url, "init", "migrate", "upgrade", release=release)
    [first] = (versions := tmp_path / "migrations/versions").glob("*.py")
    migrate(tmp_path, database_url, "migrate", release=ROOT)
    [second] = set(versions.glob("*.py")) - {first}
    up, down = second.read_text().split("def downgrade")
    if database_url.startswith("sqlite"):  # the edit that docs/how-to/upgrade.md asks for
        down = down.replace("'notifications', schema=None", "'notifications', recreate='never'")
    second.write_text(f"{up}def downgrade{down}")
    migrate(tmp_path, database_url, "upgrade", "downgrade", "upgrade", "check")


def test_command_can_stop_after_any_step_and_be_run_again(host, start):
    rows, steps = sql(host.url, OLD_ROWS), run(host.app, "upgrade", "--sql").output.splitlines()
    for done, step in enumerate(steps, 1):
        sql(host.url, step)
        if done % 8 == 1 or done == len(steps):  # a process that starts half-way must work
            restarted = start()
            restarted.call("notify", 5, "t", key="k", replace=True)
            assert len(restarted.items(5)) == 1
            restarted.call("forget", 5)
            left = run(restarted.app, "upgrade", "--sql").stdout.splitlines()
            assert left == steps[done:]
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
        host.send(1, "written meanwhile")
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


def test_release_keeps_working_through_the_upgrade_and_beside_this_one(
    host, start, gunicorn, serve, tmp_path
):
    release = check_out_release(tmp_path / "release")
    where = {"cwd": release, "env": {"PYTHONPATH": str(release)}}
    old = gunicorn(options=where)
    assert old.get("/notifications/me/preferences", 5).status_code == 404, "not the release"
    on_old = old.live_stream(5)
    assert "is upgraded" in run(host.app, "upgrade").output
    new = start(background=False)
    new.notifier.add_type("like", group=True, render=lambda item, locale: item.actor_names)
    on_new = serve(new.app).live_stream(5)

    def like(name):
        new.call("notify", 5, type="like", actor=Actor(name, name), key=name)

    def both_get(title):
        assert on_old.titles(1) == on_new.titles(1) == [title]

    old.call("notify", 5, "from the old", key="k")
    both_get("from the old")
    new.call("notify", 5, "skipped", key="k")
    new.call("notify", 5, "later", deliver_at=LATER)
    like("Ann")
    both_get("Ann")
    like("Bo")
    # It can't render, so it shows the text that was stored for the latest call.
    assert (on_old.titles(1), on_new.titles(1)) == (["Bo"], ["Bo and Ann"])
    page = old.get("/notifications/items", 5).json()
    assert [item["title"] for item in page["items"]] == ["Bo", "from the old"]
    assert page["unread"] == 2

    # It knows nothing of a group's calls, and leaves them behind.
    old.post("/notifications/remove", 5, json={"ids": [page["items"][0]["id"]]})
    like("Ann")
    both_get("Ann")
    run_due(new.app, LATER)
    both_get("later")
    run(new.app, "prune")
    assert len(sql(host.url, "SELECT 1 FROM sse_notifications_calls")) == 1
    for command in ("doctor", "prune"):
        with flask(host.url, command, **where) as program:
            assert program.wait() == 0, program.out
