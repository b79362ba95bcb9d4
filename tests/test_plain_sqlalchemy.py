"""Applications with no Flask-SQLAlchemy. CI also runs the core tests with it not installed."""

import re
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timezone

import pytest
import sqlalchemy as sa
from flask import Flask, g, has_request_context, request
from sqlalchemy import orm

from notifications import ConfigurationError, Notifications
from notifications.testing import capture, read_stream, run_due

from .support.away import Recorder
from .support.commands import run
from .support.host import Host, close_app
from .support.manual import read
from .support.postgres import sql
from .support.system import ROOT, wait_until

only = pytest.mark.databases
AS_1 = {"X-User": "1"}
LATER = datetime(2999, 1, 1, tzinfo=timezone.utc)


@pytest.fixture
def build(stack):
    """Takes the application's engine and `session`."""

    def build(engine, session, **config):
        app, metadata = Flask(__name__), sa.MetaData()
        app.config.update(SECRET_KEY="test", **config)
        notifier = Notifications(app, session=session, metadata=metadata)
        metadata.create_all(engine)

        @notifier.user_loader
        def load_user():
            session().execute(sa.text("SELECT 1"))
            return request.headers.get("X-User")

        @app.post("/send")
        def send():
            notifier.notify(1, "sent", deliver_at=LATER if "later" in request.args else None)
            session().commit()
            return {}

        stack.callback(engine.dispose)
        stack.callback(close_app, app)
        return app, notifier

    return build


def in_g(make):
    def current():
        if "session" not in g:
            g.session = make()
        return g.session

    return current


def test_scoped_session_is_live_and_goes_with_the_transaction(make_host, serve):
    host = make_host(plain=True, background=False)
    stream = serve(host.app).live_stream(1)
    with host.app.app_context():
        host.notifier.notify(1, "rolled back")
        host.db.session.rollback()
    host.send(1, "committed")
    assert run(host.app, "send", "1", "by the command").exit_code == 0
    host.call("notify", 1, "later", deliver_at=LATER)
    run_due(host.app, LATER)
    assert stream.titles(3) == ["committed", "by the command", "later"]
    assert "0 failed" in run(host.app, "doctor").output
    assert run(host.app, "prune", "--older-than", "0", "--include-unread").exit_code == 0
    assert host.titles(1) == ["later"]


@only("psycopg2")
def test_preloaded_workers_each_connect_anew(host, gunicorn):
    server = gunicorn("--preload", workers=2, plain=True)
    others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    before = {pid for (pid,) in sql(host.url, f"SELECT pid FROM {others}")}
    assert server.post("/sql", json="SELECT pg_backend_pid()").json()["value"] not in before
    stream = server.live_stream(1)
    host.send(1, "a")
    assert stream.titles(1) == ["a"]


@only("psycopg2")
@pytest.mark.parametrize("kind", ["scoped", "function"])
def test_stream_holds_no_connection_though_the_host_never_ends_its_session(
    build, database_url, serve, kind
):
    engine = sa.create_engine(database_url)
    make = orm.sessionmaker(bind=engine)
    app, _ = build(engine, orm.scoped_session(make) if kind == "scoped" else in_g(make))
    kept = []
    app.after_request(lambda response: kept.append(g._get_current_object()) or response)
    server = serve(app)
    stream = server.live_stream(1)
    wait_until(lambda: engine.pool.checkedout() == 0)
    server.post("/send")
    assert stream.titles(1) == ["sent"]


@only("psycopg2")
@pytest.mark.long
def test_channels_query_holds_no_connection_though_the_host_never_ends_its_session(
    build, database_url
):
    engine = sa.create_engine(database_url)
    session = orm.scoped_session(orm.sessionmaker(bind=engine))
    app, notifier = build(engine, session)
    kept = []

    def query(recipient, items):
        session.execute(sa.text("SELECT 1"))
        kept.append(session())

    notifier.add_channel(Recorder(before=query))
    notifier.add_type("info", channels=["chat"])
    app.test_client().post("/send")
    wait_until(lambda: kept and not kept[0].in_transaction(), "the channel's session to end")


@only("sqlite")
@pytest.mark.parametrize("has_default", [True, False])
def test_first_requests_tenant_is_not_taken_for_the_default(build, new_database, has_default):
    engines = {name: sa.create_engine(new_database(name)) for name in ("default", "red")}

    def make():
        if has_request_context() or not has_default:
            return orm.Session(engines[request.args["as"]])
        return orm.Session(engines["default"])

    app, _ = build(engines["red"], in_g(make), NOTIFICATIONS_BACKGROUND=False)
    app.teardown_appcontext(lambda error: "session" in g and g.session.close())
    app.testing = True
    if not has_default:  # then the first tables that it meets are the one set
        assert app.test_client().post("/send?as=red").status_code == 200
    with pytest.raises(ConfigurationError, match="tenant_loader"):
        app.test_client().post(f"/send?as={'red' if has_default else 'default'}")
    assert len(sql(engines["red"].url, "SELECT * FROM notifications")) == (not has_default)


def test_hosts_tests_on_a_database_in_memory(build):
    engine = sa.create_engine("sqlite://")  # with one connection for each thread
    session = orm.scoped_session(orm.sessionmaker(bind=engine))
    app, _ = build(engine, session, NOTIFICATIONS_BACKGROUND=False)
    app.teardown_appcontext(lambda error: session.remove())
    client = app.test_client()
    with capture(app) as captured:
        client.post("/send")
        client.post("/send?later")
        run_due(app, LATER)
    assert len(captured.notifications) == 2
    events = read_stream(client, headers=AS_1)
    assert [event.data.get("title") for event in events[1:]] == ["sent", "sent"]
    assert client.post("/notifications/read", json={"up_to": 2**53}, headers=AS_1).json == {
        "unread": 0
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either db or session"),
        ({"db": object(), "session": dict}, "either db or session"),
        ({"db": object()}, r"session=lambda: db\.session"),
        ({"session": orm.scoped_session(orm.sessionmaker())}, r"metadata=Base\.metadata"),
        ({"session": dict, "metadata": orm.declarative_base()}, r"metadata=Base\.metadata"),
        ({"session": orm.sessionmaker(), "metadata": sa.MetaData()}, "new Session at each call"),
        ({"session": orm.Session, "metadata": sa.MetaData()}, "new Session at each call"),
        ({"session": orm.Session(), "metadata": sa.MetaData()}, "each request needs its own"),
    ],
)
def test_wiring_that_cannot_work_says_what_to_pass(options, message):
    with pytest.raises(ConfigurationError, match=message):
        Notifications(**options)


@pytest.mark.parametrize(
    ("session", "message"),
    [
        (lambda: orm.Session(), "new Session at each call"),
        (lambda: None, "returned NoneType"),
        (orm.scoped_session(orm.sessionmaker()), r"bind=engine"),
    ],
)
def test_session_that_cannot_work_is_refused_at_the_call(session, message):
    app = Flask(__name__)
    notifier = Notifications(app, session=session, metadata=sa.MetaData())
    with app.app_context(), pytest.raises(ConfigurationError, match=message):
        notifier.notify(1, "a")


MODELS = """
import sys
sys.modules["flask_sqlalchemy"] = None  # as if it were not installed

from sqlalchemy import orm
from notifications import Notifications

Session = orm.scoped_session(orm.sessionmaker())
Base = orm.declarative_base()
notifier = Notifications(session=Session, metadata=Base.metadata)
"""
ALEMBIC = """
import pathlib, sys
from alembic import command, config

settings = config.Config("alembic.ini")
command.init(settings, "alembic")
env = pathlib.Path("alembic/env.py")
ours = "from models import Base\\ntarget_metadata = Base.metadata"
text = env.read_text().replace("target_metadata = None", ours)
env.write_text(text.replace("connection=connection,", f"connection=connection, {sys.argv[2]}"))
settings = config.Config("alembic.ini")
settings.set_main_option("sqlalchemy.url", sys.argv[1])
command.revision(settings, autogenerate=True)
command.upgrade(settings, "head")
command.check(settings)
"""


@pytest.mark.long
def test_plain_alembic_writes_the_migration(database_url, tmp_path):
    (tmp_path / "models.py").write_text(MODELS)
    advice = re.search(r"`(include_name=.*?)`", read("how-to/troubleshoot.md"))[1]
    command = [sys.executable, "-c", ALEMBIC, database_url, f"{advice}," * (sa.__version__ < "2")]
    env = {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with closing(Host(database_url, plain=True)) as host:
        assert "0 failed" in run(host.app, "doctor").output
