"""The extension fits applications that have their own names, shapes and settings."""

import importlib
import shutil
import sys
from datetime import timedelta

import pytest
import sqlalchemy as sa
from flask import Blueprint, Response, url_for
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import orm

from notifications import ConfigurationError, Notifications
from notifications.testing import read_stream

from .support.apps import bare_app
from .support.host import close_app
from .support.internals import Settings, remove_session_listeners
from .support.system import ROOT

only = pytest.mark.databases


@pytest.fixture
def send(stack):
    """Create the tables, send a title to user 1, and return the titles that their stream has."""

    def send(app, db, notifier, title="hello"):
        stack.callback(close_app, app)
        notifier.user_loader(lambda: 1)
        with app.app_context():
            db.create_all()
            notifier.notify(1, title)
            db.session.commit()
        return [event.data["title"] for event in read_stream(app.test_client())[1:]]

    return send


def test_factory_makes_separate_applications_in_either_order(send):
    db = SQLAlchemy()
    notifier = Notifications(db=db)
    first, second = bare_app(), bare_app(NOTIFICATIONS_URL_PREFIX="live/")
    for extension, app in [(db, first), (notifier, first), (notifier, second), (db, second)]:
        extension.init_app(app)
    assert send(first, db, notifier, "first") == ["first"]
    assert send(second, db, notifier, "second") == ["second"]
    assert second.test_client().get("/live/badge").json == {"unread": 1}


def test_factory_may_build_the_extension_each_time(send):
    db = SQLAlchemy()
    for app in (bare_app(), bare_app()):
        db.init_app(app)
        assert send(app, db, Notifications(app, db=db)) == ["hello"]


def test_two_applications_in_one_process_keep_their_streams_apart(make_host, serve, tmp_path):
    hosts = [make_host(), make_host(f"sqlite:///{tmp_path}/other.db")]
    streams = [serve(host.app).live_stream(1) for host in hosts]
    for number, host in enumerate(hosts):
        host.send(1, str(number))
    assert [stream.titles(1) for stream in streams] == [["0"], ["1"]]


def test_call_before_init_app_and_init_app_twice_say_so():
    app = bare_app()
    notifier = Notifications(db=SQLAlchemy(app))
    with app.app_context(), pytest.raises(ConfigurationError, match="init_app"):
        notifier.notify(1, "a")
    notifier.init_app(app)
    with pytest.raises(ConfigurationError, match="already"):
        notifier.init_app(app)


def test_second_extension_that_was_never_initialised_is_refused(host):
    second = Notifications(db=host.db, table_prefix="other_")
    with host.app.app_context():
        for call in (lambda: second.notify(1, "a"), lambda: second.unread_count(1)):
            with pytest.raises(ConfigurationError, match="another Notifications"):
                call()
        host.db.session.commit()
    assert host.titles(1) == []


def test_another_database_is_refused_by_name():
    with pytest.raises(ConfigurationError, match="names mssql"):
        Notifications(bare_app("mssql+pyodbc://u:secret@127.0.0.1/app"), db=SQLAlchemy())
    with pytest.raises(ConfigurationError, match=r"postgresql\+psycopg2://"):
        Notifications(bare_app("postgres://u:secret@127.0.0.1/app"), db=SQLAlchemy())


def bases():
    class Declarative(orm.DeclarativeBase):
        pass

    class NoMeta(orm.DeclarativeBaseNoMeta):
        pass

    return [{}, *({"model_class": base} for base in (Declarative, NoMeta))]


def own_model(db, **table_args):
    class Notifications(db.Model):
        __table_args__ = table_args
        id = sa.Column(sa.Integer, primary_key=True)

    return Notifications


@pytest.mark.parametrize("base", range(3))
@pytest.mark.not_on_lowest
def test_hosts_table_of_our_name_is_an_error_that_names_the_setting(base):
    before, after = SQLAlchemy(**bases()[base]), SQLAlchemy(**bases()[base])
    own_model(before)
    with pytest.raises(ConfigurationError, match="table_prefix"):
        Notifications(db=before)
    Notifications(db=after)
    with pytest.raises(sa.exc.InvalidRequestError, match="'notifications' is already defined"):
        own_model(after)


@pytest.mark.parametrize("merged", [False, True])
def test_later_model_that_merges_with_our_table_is_pointed_out(send, caplog, merged):
    app = bare_app()
    db = SQLAlchemy(app)
    notifier = Notifications(app, db=db)
    if merged:
        own_model(db, extend_existing=True)
    else:  # as an admin page maps it
        type("Row", (db.Model,), {"__table__": db.metadata.tables["notifications"]})
    send(app, db, notifier)
    assert ("table_prefix" in caplog.text) == merged


@pytest.mark.parametrize("base", range(3))
@pytest.mark.not_on_lowest
def test_hosts_model_class_is_left_as_it_was(base):
    db = SQLAlchemy(**bases()[base])
    before = dict(vars(db.Model))
    Notifications(db=db)
    assert vars(db.Model) == before


def test_host_keeps_its_own_table_page_and_blueprint(database_url, send):
    app = bare_app(database_url)
    app.response_class = type("OwnResponse", (Response,), {})
    db = SQLAlchemy(app)
    own_model(db)
    own = Blueprint("notifications", __name__, url_prefix="/notifications")
    own.add_url_rule("", "page", lambda: "own page")
    own.add_url_rule("/<int:id>", "one", lambda id: "own item")
    app.register_blueprint(own)
    assert send(app, db, Notifications(app, db=db, table_prefix="app_")) == ["hello"]
    client = app.test_client()
    assert [client.get(f"/notifications{p}").text for p in ("", "/7")] == ["own page", "own item"]
    with app.test_request_context():
        assert url_for("sse_notifications.subscribe") == "/notifications/subscribe"
        schema = sa.inspect(db.engine)
        indexes = {index["name"] for index in schema.get_indexes("app_notifications")}
        assert {
            name for name in schema.get_table_names() if not name.startswith(("app_", "sqlite_"))
        } == {"notifications"}
    assert "app_idx_notifications_user_id_id" in indexes
    assert all(name.startswith("app_") for name in indexes)


@pytest.mark.parametrize("prefix", ["App_", "a-b", "1a", "x" * 25, "a;--", None])
def test_bad_table_prefix(prefix):
    with pytest.raises(ConfigurationError, match="table_prefix"):
        Notifications(db=SQLAlchemy(), table_prefix=prefix)


def test_clash_of_routes_names_the_setting_whichever_came_first():
    before, after = bare_app(), bare_app(TESTING=True)
    before.add_url_rule("/notifications/read", "mark", lambda: "", methods=["POST"])
    with pytest.raises(ConfigurationError, match=r"'mark'.*NOTIFICATIONS_URL_PREFIX"):
        Notifications(before, db=SQLAlchemy(before))
    Notifications(after, db=SQLAlchemy(after))
    after.add_url_rule("/notifications/items", "list", lambda: "")
    with pytest.raises(ConfigurationError, match=r"'list'.*NOTIFICATIONS_URL_PREFIX"):
        after.test_client().get("/notifications/items")


@only("psycopg2")
def test_metadata_with_a_schema(database_url, send, serve):
    app = bare_app(database_url)
    db = SQLAlchemy(app, metadata=sa.MetaData(schema="Our App"))
    sa.event.listen(db.metadata, "before_create", sa.DDL('CREATE SCHEMA IF NOT EXISTS "Our App"'))
    notifier = Notifications(app, db=db)
    send(app, db, notifier)
    stream = serve(app).live_stream(None)
    send(app, db, notifier, "live")
    assert stream.titles(1) == ["live"]


def test_package_can_be_vendored_under_another_name(tmp_path, monkeypatch, stack):
    shutil.copytree(ROOT / "notifications", tmp_path / "vendor/live")
    monkeypatch.syspath_prepend(tmp_path)
    for name in [name for name in sys.modules if name.split(".")[0] == "notifications"]:
        monkeypatch.setitem(sys.modules, name, None)  # importing the original now fails
    live = importlib.import_module("vendor.live")
    stack.callback(remove_session_listeners, "vendor.live")
    app = bare_app()
    db = SQLAlchemy(app)
    notifier = live.Notifications(app, db=db)
    stack.callback(close_app, app)
    with app.app_context():
        db.create_all()
        notifier.notify(1, "vendored")
        db.session.commit()
        assert notifier.inbox(1).items[0].title == "vendored"


def test_settings_as_people_write_them(monkeypatch):
    monkeypatch.setenv("FLASK_NOTIFICATIONS_REPLAY_LIMIT", "50")
    monkeypatch.setenv("FLASK_NOTIFICATIONS_METRICS", "False")
    app = bare_app(
        NOTIFICATIONS_STREAM_SECONDS=timedelta(minutes=10),
        NOTIFICATIONS_HEARTBEAT_SECONDS=" 2.5\n",
        NOTIFICATIONS_MAX_STREAMS="0",
        NOTIFICATIONS_MAX_OPENINGS=None,
        NOTIFICATIONS_LISTEN_URI="",
        NOTIFICATIONS_URL_PREFIX="/api/live/",
    )
    app.config.from_prefixed_env()
    assert Settings.from_config(app.config) == Settings(
        stream_seconds=600,
        heartbeat_seconds=2.5,
        replay_limit=50,
        max_streams=0,
        url_prefix="/api/live",
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("STREAM_SECONDS", ["30m", 0, -1, "nan", "inf", True, [], 10**400]),
        ("HEARTBEAT_SECONDS", ["soon", 0]),
        ("REPLAY_LIMIT", ["1,000", 1.5, -1, True, 10**9]),
        ("MAX_STREAMS", ["many", -1]),
        ("MAX_STREAMS_PER_USER", [0]),
        ("LISTEN_URI", ["hunter2", "redis://:hunter2@127.0.0.1", 5, "postgresql://u@h:hunter2/d"]),
        ("URL_PREFIX", ["https://example.com/live", "/a b", "/<user>", 5]),
        ("METRICS", ["maybe"]),
        ("METRICS_TOKEN", ["hunter2"]),
    ],
)
def test_bad_setting_fails_at_start_up_and_is_named(name, values):
    for value in values:
        app = bare_app(**{f"NOTIFICATIONS_{name}": value})
        with pytest.raises(ConfigurationError, match=f"^NOTIFICATIONS_{name} must be") as error:
            Notifications(app, db=SQLAlchemy())
        assert "hunter2" not in str(error.value)


def test_misspelt_setting_is_pointed_out_and_the_hosts_own_is_not(caplog):
    app = bare_app(NOTIFICATIONS_HEARTBEAT_SECS=5, NOTIFICATIONS_PER_PAGE=5)
    Notifications(app, db=SQLAlchemy())
    [message] = caplog.messages
    assert "Did you mean NOTIFICATIONS_HEARTBEAT_SECONDS?" in message


@only("psycopg2", "psycopg")
@pytest.mark.parametrize("event", ["connect", "checkout"])
def test_pool_listener_that_runs_sql(host, server, event):
    host.notifier.user_loader(lambda: 1)
    host.engine.dispose()
    sa.event.listen(host.engine, event, lambda driver, *rest: driver.cursor().execute("SELECT 1"))
    stream = server.live_stream(1)
    host.send(1, "a")
    assert stream.titles(1) == ["a"]


@pytest.mark.not_on_lowest
def test_application_with_no_default_database():
    app = bare_app(None, SQLALCHEMY_BINDS={"other": "sqlite://"})
    notifier = Notifications(app, db=SQLAlchemy(app))
    with app.app_context(), pytest.raises(ConfigurationError, match="SQLALCHEMY_DATABASE_URI"):
        notifier.notify(1, "a")


def test_tables_go_on_the_metadata_that_is_given(stack):
    app, db, watched = bare_app("sqlite://"), SQLAlchemy(), sa.MetaData()
    db.init_app(app)
    notifier = Notifications(app, db=db, metadata=watched)
    stack.callback(close_app, app)
    assert "notifications" in watched.tables and not db.metadata.tables
    with app.app_context():
        watched.create_all(db.engine)
        notifier.notify(1, "a")
        db.session.commit()
        assert notifier.unread_count(1) == 1
