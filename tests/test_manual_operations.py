"""The manual's examples of running a site: databases, servers, commands and their output."""

from contextlib import closing
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
import yaml

from .support.commands import run
from .support.examples import (
    commands,
    require_output,
    run_flask,
    run_on_file,
    run_python,
)
from .support.formats import restore
from .support.host import Host, host_environment
from .support.manual import find
from .support.postgres import pgbouncer, sql
from .support.system import ROOT, program, wait_until
from .support.terminal import Terminal

example, only = pytest.mark.example, pytest.mark.databases
pytestmark = only("sqlite")


def settings_of(*blocks):
    app = SimpleNamespace(config={})
    for block in blocks:
        run_python(block, {"app": app})
    return app.config


def at_the_tests_server(printed, real):
    """The printed URL's options, with the real one's address and login."""
    url = sa.engine.make_url(real).update_query_dict(sa.engine.make_url(printed).query)
    assert url.drivername.startswith(sa.engine.make_url(printed).drivername)
    return url.render_as_string(hide_password=False)


@only("psycopg2", "psycopg")
@example("how-to/set-up-the-database.md#postgresql-on-another-machine")
def test_libpq_takes_the_timeouts(make_host, blocks):
    options = settings_of(*blocks)["SQLALCHEMY_ENGINE_OPTIONS"]
    with closing(make_host(engine=options).engine.raw_connection()) as connection:
        info = connection.driver_connection.info
        taken = getattr(info, "dsn_parameters", None) or info.get_parameters()
    assert (taken["keepalives_idle"], taken["tcp_user_timeout"]) == ("60", "10000")


@only("psycopg")
@example("how-to/set-up-the-database.md#postgresql-behind-pgbouncer")
def test_settings_for_pgbouncer_satisfy_doctor(host, blocks):
    config = settings_of(*blocks)
    direct = at_the_tests_server(config["NOTIFICATIONS_LISTEN_URI"], host.url)
    options = {"engine": config["SQLALCHEMY_ENGINE_OPTIONS"], "listen_uri": direct}
    with pgbouncer(host.url) as url, closing(Host(url, **options)) as pooled:
        report = run(pooled.app, "doctor").output
    assert "ok    database" in report and "ok    listener" in report, report


@only("pymysql")
@example("how-to/set-up-the-database.md#mysql-and-mariadb")
def test_mysql_url_carries_all_text(make_host, database_url, blocks):
    printed = settings_of(*blocks)["SQLALCHEMY_DATABASE_URI"]
    host = make_host(at_the_tests_server(printed, database_url))
    host.send(1, "🔔")
    assert host.titles(1) == ["🔔"]


@example("how-to/set-up-the-database.md#sqlite")
def test_sqlite_remembers_write_ahead_logging(blocks, tmp_path):
    program("sqlite3")
    (tmp_path / "instance").mkdir()
    with Terminal(tmp_path) as terminal:
        terminal.run(*blocks)
    assert sql(f"sqlite:///{tmp_path}/instance/myapp.db", "PRAGMA journal_mode") == [("wal",)]


@example("how-to/upgrade.md#top")
@pytest.mark.long
def test_upgrade_from_format_1(database_url, blocks):
    restore(1, database_url)
    with closing(Host(database_url)) as before:
        run_flask(*blocks, before.app)
    with closing(Host(database_url)) as restarted:
        restarted.send(9, "a", subject="topic:7")
        assert restarted.items(9)[0].subject == "topic:7"


@example("how-to/deploy.md#one-vm:nginx")
def test_nginx_accepts_the_limits(blocks, tmp_path):
    options = ["-t", "-p", tmp_path, "-g", "pid nginx.pid; error_log stderr;", "-c"]
    run_on_file(*blocks, tmp_path / "nginx.conf", [program("nginx"), *options])


@example("how-to/deploy.md#prepare_worker")
def test_hook_for_a_gunicorn_file_of_ones_own_is_that_of_ours(blocks, monkeypatch):
    prepared, hooks = [], [{}, {}]
    monkeypatch.setattr("notifications.prepare_worker", prepared.append)
    run_python(*blocks, hooks[0])
    exec((ROOT / "gunicorn.conf.py").read_text(), hooks[1])
    for names in hooks:
        names["post_worker_init"]("worker")
    assert prepared == ["worker", "worker"]


def test_scrape_config_names_the_route_and_its_kind_of_token(make_host):
    [job] = yaml.safe_load(find("how-to/monitor.md")[0].text)["scrape_configs"]
    client = make_host(metrics_token="t" * 16).app.test_client()
    kind = job["authorization"].get("type", "Bearer")  # Prometheus's default
    reply = client.get(job["metrics_path"], headers={"Authorization": f"{kind} {'t' * 16}"})
    assert reply.status_code == 200


@example("how-to/troubleshoot.md#top")
def test_doctor_checks_a_site(host, server, blocks):
    assert "ok    site" in run_flask(*blocks, host.app, site=server.url).output


@only("psycopg2")
@example("commands.md#doctor")
def test_doctors_report(host, blocks):
    sql(host.url, "ALTER SEQUENCE notifications_id_seq CYCLE")
    require_output(*blocks, run(host.app, "doctor").output)


@example("commands.md#send", "commands.md#tail")
def test_tail_shows_what_send_sends(host, blocks):
    send, [tail] = blocks[0], commands(blocks[1])
    with Terminal(ROOT, **host_environment(host.url)) as terminal:
        watching = terminal.start(tail.text)
        watching.wait_for("Watching")
        run_flask(send, host.app)
        wait_until(lambda: watching.out.endswith("\n"), "a line")
        tail.succeeded(watching.err + watching.out)


@example("commands.md#prune")
def test_dry_run_of_prune(host, blocks):
    host.call("mark_read", 1, host.send(1, "a", "b"))
    sql(host.url, "UPDATE notifications SET created_at = datetime('now', '-91 days')")
    assert "delete 2 " in run_flask(*blocks, host.app).output
    assert host.titles(1) == ["a", "b"]


@example("notification-sse-spec.md")
def test_sample_of_the_stream(make_host, serve, blocks):
    host = make_host(heartbeat_seconds=0.05)
    [seen] = host.send(1, "seen")
    host.send(1, "Your order shipped", url="/orders/7")
    events = serve(host.app).stream(1, seen).until("heartbeat")
    require_output(*blocks, b"".join(event.raw for event in events).decode())
