"""Whatever makes the host's connections, we work with it, and leave them as they were."""

from contextlib import ExitStack

import pytest
import sqlalchemy as sa
from flask import current_app, g, request
from psycopg_pool import ConnectionPool

from .support.commands import run
from .support.mariadb import end_connections
from .support.postgres import sql, with_url
from .support.system import wait_until

only = pytest.mark.databases
SIZE = 4
STATE = """SELECT current_setting('application_name'), current_setting('statement_timeout'),
    current_setting('enable_seqscan'), current_setting('timezone'),
    (SELECT count(*) FROM pg_listening_channels()),
    (SELECT count(*) FROM pg_prepared_statements WHERE from_sql)"""


@pytest.fixture
def pool(database_url, stack):
    """SQLAlchemy's recipe for psycopg's own pool."""

    def configure(connection):
        connection.execute("SET timezone = 'Asia/Seoul'")
        connection.commit()

    url = with_url(database_url, drivername="postgresql")
    options = {"min_size": SIZE, "close_returns": True, "configure": configure}
    return stack.enter_context(ConnectionPool(url, **options))


def assert_as_new(pool, count):
    with ExitStack() as stack:
        for connection in [stack.enter_context(pool.connection()) for _ in range(count)]:
            assert not connection.autocommit
            assert connection.execute(STATE).fetchone() == ("", "0", "on", "Asia/Seoul", 0, 0)


@only("psycopg")
@pytest.mark.parametrize("ending", ["idle", "failed read", "terminated", "doctor"])
def test_psycopg_pool_gets_every_connection_back_as_it_was(make_host, serve, pool, ending):
    host = make_host(engine={"poolclass": sa.pool.NullPool, "creator": pool.getconn})
    host.notifier.user_loader(lambda: request.headers.get("X-User"))
    server = serve(host.app)
    stream = server.live_stream(1)
    host.send(1, "live")
    assert stream.titles(1) == ["live"]
    assert_as_new(pool, SIZE - 1)  # the listener has the other

    if ending == "failed read":
        sql(host.url, "ALTER TABLE notifications RENAME read_at TO gone")
        assert server.stream(1).rest() == []
    elif ending == "terminated":
        ours = "application_name = 'flask-sse-notifications' AND datname = current_database()"
        sql(host.url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}")
        stream.rest()
    elif ending == "doctor":
        assert run(host.app, "doctor").exit_code == 0
    host.internals.stop()
    wait_until(lambda: pool.get_stats()["pool_available"] == SIZE, pool.get_stats)
    assert_as_new(pool, SIZE)
    for _ in range(2 * SIZE):
        with host.app.app_context():
            host.db.session.execute(sa.insert(host.Order))
            host.db.session.rollback()
    assert sql(host.url, "SELECT count(*) FROM orders") == [(0,)]


def use_the_context(*args):
    g.seen = current_app.config["SECRET_KEY"]


@pytest.mark.parametrize("event", ["do_connect", "connect", "checkout", "checkin"])
def test_listener_on_the_pool_may_use_the_application_context(host, server, event, caplog):
    host.engine.dispose()
    sa.event.listen(host.engine, event, use_the_context)
    stream = server.live_stream(1)
    host.call("notify", 1, "live")
    assert stream.titles(1) == ["live"]
    assert [r.message for r in caplog.records if r.name != "werkzeug"] == []


@only("psycopg2")
def test_so_may_it_where_a_gevent_worker_connects_on_a_thread(host, gunicorn, tmp_path):
    config = tmp_path / "gunicorn.conf.py"
    config.write_text(
        "worker_class = 'gevent'\n"
        "def post_worker_init(worker):\n"
        "    import flask, sqlalchemy as sa\n"
        "    sa.event.listen(sa.Pool, 'connect', lambda *args: flask.g.get('request_id'))\n"
    )
    stream = gunicorn(options={"config": config}).live_stream(1)
    host.send(1, "live")
    assert stream.titles(1) == ["live"]


@pytest.mark.databases("sqlite", "psycopg2", "psycopg", "pymysql")
def test_listeners_error_leaves_the_hosts_pool_alone_unless_its_connection_is_lost(
    host, server, caplog, tune
):
    tune({"listener ping": 0.05})
    source, disposals = server.event_source(1), []
    sa.event.listen(host.engine, "engine_disposed", disposals.append)
    sql(host.url, "ALTER TABLE notifications RENAME TO away")
    sql(host.url, "ALTER TABLE notifications_doorbell RENAME TO silent")
    wait_until(lambda: "Lost the database listener" in caplog.text)
    sql(host.url, "ALTER TABLE away RENAME TO notifications")
    sql(host.url, "ALTER TABLE silent RENAME TO notifications_doorbell")
    wait_until(host.internals.is_listening)
    assert not disposals and source.cursor
    if host.engine.name == "postgresql":
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        sql(host.url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
    elif host.engine.name == "mysql":
        end_connections(host.url, host.engine.url.database)
    wait_until(lambda: disposals or host.engine.name == "sqlite")
