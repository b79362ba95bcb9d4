"""flask notifications doctor, on set-ups that are really broken."""

import re
import resource
import socket
import sqlite3
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from flask import g, redirect, request
from flask_login import LoginManager
from flask_sqlalchemy import SQLAlchemy

from notifications import ConfigurationError, Notifications

from .support.apps import bare_app
from .support.commands import flask, run
from .support.host import Host, close_app, host_environment
from .support.internals import Site
from .support.nginx import certificate, nginx
from .support.postgres import is_mysql, pgbouncer, sql, with_url
from .support.programs import Program
from .support.system import free_port, wait_until

pytestmark = pytest.mark.long_on_postgres

on_sqlite = pytest.mark.databases("sqlite")
on_postgres = pytest.mark.databases("psycopg2")
PROBE = "/notifications/subscribe/probe"


def findings(app, level, *args):
    """Each finding of this level with its fix, by check. All must have a fix."""
    result = run(app, "doctor", *args)
    assert result.exit_code == ("\nFAIL " in f"\n{result.output}"), result.output
    found = re.findall(rf"^{level} +(\w+) +(.*)(?:\n +(Fix: .+))?", result.output, re.MULTILINE)
    assert level == "ok" or all(fix for _, _, fix in found), result.output
    return {check: f"{text} {fix}" for check, text, fix in found}


def failure(app, check, *args):
    failed = findings(app, "FAIL", *args)
    assert list(failed) == [check]
    return failed[check]


def follow_the_advice(host, check, url=None):
    """Run the SQL that doctor gives, and see that it is then content."""
    advice = findings(host.app, "FAIL")[check]
    sql(url or host.url, re.search(r"[Rr]un: (.+)", advice)[1])
    assert findings(host.app, "FAIL") == {}
    return advice


@pytest.fixture
def unmade(stack):
    """A host whose tables were not created."""
    return lambda url, **options: stack.enter_context(closing(Host(url, **options)))


@pytest.fixture
def role(host):
    """A login with no privileges, and a URL for it."""
    name = f"role_{sa.engine.make_url(host.url).database}"
    sql(host.url, f"CREATE ROLE {name} LOGIN PASSWORD 'secret'")
    yield name, with_url(host.url, username=name, password="secret")
    sql(host.url, f"DROP OWNED BY {name}; DROP ROLE {name}")


def app_with_no_login():
    app = bare_app()
    db = SQLAlchemy(app)
    notifier = Notifications(app, db=db)
    with app.app_context():
        db.create_all()
    return app, notifier


def test_healthy_installation_passes_and_users_notice_nothing(host, server):
    [first] = host.send(1, "a")
    stream = server.live_stream(1)
    result = run(host.app, "doctor", server.url)
    assert result.exit_code == 0 and "skip" not in result.output, result.output
    assert re.search(r"^ok +listener", result.output, re.MULTILINE)
    assert re.search(r"^ok +site", result.output, re.MULTILINE)
    assert host.ids(1) == [first]
    host.send(1, "b")
    assert stream.next().data["title"] == "b"


def test_missing_tables(database_url, unmade):
    assert "flask db upgrade" in failure(unmade(database_url).app, "tables")


def test_hosts_own_table_of_the_same_name(database_url, unmade):
    sql(database_url, "CREATE TABLE notifications (id integer PRIMARY KEY, message text)")
    assert "table_prefix" in failure(unmade(database_url).create_tables().app, "tables")


@on_postgres
def test_added_column_that_would_fail_every_insert(host):
    sql(host.url, "ALTER TABLE notifications ADD note text, ADD tenant int NOT NULL")
    assert "notifications.tenant" in failure(host.app, "tables")


@pytest.mark.parametrize("index", ["user_id_id", "unread", "key"])
def test_missing_index(host, index):
    sql(
        host.url, f"DROP INDEX idx_notifications_{index}" + " ON notifications" * is_mysql(host.url)
    )
    assert f"idx_notifications_{index}" in follow_the_advice(host, "indexes")


@on_sqlite
def test_index_that_has_only_the_right_name(host):
    sql(host.url, "DROP INDEX idx_notifications_key")
    sql(host.url, 'CREATE INDEX idx_notifications_key ON notifications (user_id, "key")')
    assert "CREATE UNIQUE INDEX" in failure(host.app, "indexes")


@on_postgres
def test_index_whose_build_failed(host):
    host.send(1, "a", "b")
    sql(host.url, "DROP INDEX idx_notifications_key; UPDATE notifications SET key = 'same'")
    create = "CREATE UNIQUE INDEX CONCURRENTLY idx_notifications_key ON notifications(user_id, key)"
    with pytest.raises(sa.exc.IntegrityError):
        sql(host.url, create)
    sql(host.url, "UPDATE notifications SET key = NULL")
    assert "invalid" in follow_the_advice(host, "indexes")


@on_postgres
@pytest.mark.parametrize(
    ("damage", "word"),
    [
        ("CACHE 20", "caches"),
        ("CYCLE", "cycles"),
        ("INCREMENT -1", "down"),
    ],
)
def test_sequence_that_breaks_the_order(host, damage, word):
    host.send(1, "a", "b")
    sql(host.url, f"ALTER SEQUENCE notifications_id_seq {damage}")
    assert word in follow_the_advice(host, "ids")


@on_postgres
@pytest.mark.parametrize("withheld", ["notifications", "SEQUENCE notifications_id_seq"])
def test_role_that_cannot_write(host, role, unmade, withheld):
    name, url = role
    for kind, privilege in {"TABLES": "ALL", "SEQUENCES": "USAGE, UPDATE"}.items():
        sql(host.url, f"GRANT {privilege} ON ALL {kind} IN SCHEMA public TO {name}")
    sql(host.url, f"REVOKE ALL ON {withheld} FROM {name}")
    if withheld.startswith("SEQUENCE"):
        [grant] = re.findall("Run: (.*)", failure(unmade(url).app, "tables"))
        sql(host.url, grant)
        unmade(url).send(1, "is stored, with no say over the sequence")
    check = "ids" if withheld.startswith("SEQUENCE") else "tables"
    assert "GRANT" in follow_the_advice(unmade(url), check, host.url)


@on_postgres
def test_database_that_is_not_utf8(database_url, make_host, stack):
    name = f"{sa.engine.make_url(database_url).database}_latin"
    sql(database_url, f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    stack.callback(sql, database_url, f"DROP DATABASE {name} WITH (FORCE)")
    assert "LATIN1" in failure(make_host(with_url(database_url, database=name)).app, "storage")
    narrow = make_host(with_url(database_url, query={"client_encoding": "latin1"}))
    assert "client_encoding" in failure(narrow.app, "storage")


@on_postgres
def test_database_that_only_reads(host, unmade):
    options = {"options": "-c default_transaction_read_only=on"}
    assert "read-only" in failure(unmade(host.url, engine={"connect_args": options}).app, "session")


@on_postgres
def test_pgbouncer_is_found_and_a_listen_uri_cures_it(host, unmade):
    with pgbouncer(host.url) as url:
        assert "NOTIFICATIONS_LISTEN_URI" in failure(unmade(url).app, "listener")
        assert findings(unmade(url, listen_uri=host.url).app, "FAIL") == {}


@pytest.mark.databases("psycopg")
def test_prepared_statements_behind_pgbouncer_are_a_warning(host, unmade):
    assert "database" in findings(host.app, "ok")
    with pgbouncer(host.url) as url:
        eager = unmade(url, listen_uri=host.url, engine={"connect_args": {"prepare_threshold": 99}})
        assert "prepare_threshold" in findings(eager.app, "warn")["database"]
        never = {"connect_args": {"prepare_threshold": None}}
        assert "database" in findings(unmade(url, listen_uri=host.url, engine=never).app, "ok")


@pytest.mark.databases("psycopg")
def test_old_psycopg_and_old_postgres_are_named(host, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr("psycopg.__version__", "3.1.13")
        assert "3.1.14" in failure(host.app, "database") and "3.1.14" in caplog.text
    monkeypatch.setattr(host.engine.dialect, "server_version_info", (12, 22))
    assert "older than 13" in failure(host.app, "database")


class WithoutJson(sqlite3.Cursor):
    def execute(self, statement, *args):
        return super().execute(statement.replace("json_each", "no_such_function"), *args)


@on_sqlite
@pytest.mark.parametrize("lacks", ["3.24", "JSON"])
def test_sqlite_that_lacks_a_feature_is_refused_at_the_call(host, monkeypatch, lacks):
    library, connect = host.engine.dialect.loaded_dbapi, sqlite3.connect
    if lacks == "JSON":
        methods = {"cursor": lambda self: WithoutJson(self)}
        factory = type("Connection", (sqlite3.Connection,), methods)
        monkeypatch.setattr(library, "connect", lambda *a, **k: connect(*a, **k, factory=factory))
    else:
        monkeypatch.setattr(library, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(ConfigurationError, match=lacks):
        host.call("notify", 1, "a")
    assert lacks in failure(host.app, "database")


@on_sqlite
def test_session_that_needs_a_tenant_is_a_warning(host, monkeypatch):
    host.notifier.user_loader(lambda: None)
    session_class = host.db.session.session_factory.class_
    monkeypatch.setattr(session_class, "get_bind", lambda *args, **kwargs: g.tenants_engine)
    assert "tenant's URL" in findings(host.app, "warn")["session"]
    assert findings(host.app, "FAIL") == {}


@on_postgres
def test_listening_role_that_cannot_read(host, role, unmade):
    advice = failure(unmade(host.url, listen_uri=role[1]).app, "listener")
    assert "permission denied" in advice and "SELECT" in advice


@on_sqlite
def test_trigger_that_swallows_wakeups(host, tune):
    tune({"doctor listens": 0.1})
    trigger = "BEFORE INSERT ON notifications_doorbell BEGIN SELECT RAISE(IGNORE); END"
    sql(host.url, f"CREATE TRIGGER swallow {trigger}")
    assert "never heard" in failure(host.app, "listener")


@on_sqlite
def test_sqlite_without_wal_is_a_warning(host):
    host.engine.dispose()
    sql(host.url, "PRAGMA journal_mode = DELETE")
    assert "journal_mode = WAL" in findings(host.app, "warn")["storage"]
    assert findings(host.app, "FAIL") == {}


@pytest.mark.parametrize("driver", ["psycopg2", "psycopg"])
def test_database_that_is_down_fails_once_and_shows_no_password(unmade, driver):
    # The driver's error quotes the socket's folder, which in the second is also the password.
    for url in (f"app:hunter2@127.0.0.1:{free_port()}/db", "app:hunter2@/db?host=/hunter2"):
        assert "hunter2" not in failure(unmade(f"postgresql+{driver}://{url}").app, "database")


def test_password_that_spills_into_the_host_name_is_not_shown(unmade):
    host = unmade("postgresql+psycopg2://app:p@hunter2@127.0.0.1/db")

    @sa.event.listens_for(host.engine, "do_connect")
    def fail_without_a_lookup(dialect, record, args, options):
        raise OSError(f'could not translate host name "{options["host"]}" to address')

    advice = failure(host.app, "database")
    assert "hunter2" not in advice and "127.0.0.1" in advice and "%40" in advice


@pytest.mark.parametrize("patch", ["", "import gevent.monkey; gevent.monkey.patch_all()"])
@pytest.mark.long
def test_database_that_never_answers_does_not_hang_it(patch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql+psycopg2://app@127.0.0.1:{silent.getsockname()[1]}/db"
        code = (
            f"{patch}\nfrom tests.support.host import Host, set_constants\n"
            f"set_constants({{'doctor check': 1}})\napp = Host({url!r}).app\n"
            "with app.app_context(): app.cli.main(['notifications', 'doctor'])"
        )
        with Program([sys.executable, "-c", code]) as program:
            assert program.wait() == 1
            assert re.search(r"FAIL +database +No answer", program.out)
            assert "Traceback" not in program.err


@on_sqlite
@pytest.mark.parametrize(("hard", "advice"), [(1024, "LimitNOFILE"), (2000, "prepare_worker")])
def test_low_descriptor_limit_is_a_warning(host, hard, advice):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))

    env = host_environment(host.url, max_streams=1500)
    with flask(host.url, "doctor", env=env, preexec_fn=limit) as program:
        assert program.wait() == 0
        assert re.search(rf"warn +descriptors .*1,024.*\n.*{advice}", program.out)


@on_sqlite
def test_doubtful_settings_are_warnings(make_host):
    misspelt, slow = make_host(replay_limt=5), make_host(heartbeat_seconds=90)
    assert "NOTIFICATIONS_REPLAY_LIMIT" in findings(misspelt.app, "warn")["settings"]
    assert "HEARTBEAT_SECONDS" in findings(slow.app, "warn")["settings"]


@on_sqlite
def test_route_that_the_host_added_over_ours(host):
    host.app.add_url_rule("/notifications/badge", "theirs", lambda: "")
    assert "NOTIFICATIONS_URL_PREFIX" in failure(host.app, "routes")


def test_login_has_to_be_set_up():
    app, _ = app_with_no_login()
    assert "@notifier.user_loader" in failure(app, "login")
    LoginManager(app).user_loader(lambda id: None)
    assert "Flask-Login" in findings(app, "ok")["login"]
    assert "memory" in findings(app, "warn")["storage"]


def test_loader_is_tried_on_a_stranger_after_the_hosts_hooks(stack):
    app, notifier = app_with_no_login()
    stack.callback(close_app, app)
    notifier.user_loader(lambda: g.user_id)
    assert "AttributeError" in failure(app, "login")
    app.before_request(lambda: setattr(g, "user_id", None))
    assert "login" in findings(app, "ok")
    notifier.user_loader(lambda: 1)
    assert "user 1" in findings(app, "warn")["login"]
    notifier.user_loader(lambda: g.user.id)
    app.before_request(lambda: redirect("/login"))
    assert "302" in findings(app, "warn")["login"]


@pytest.mark.parametrize(
    ("typed", "root"),
    [
        ("https://example.com", "https://example.com"),
        (" HTTPS://example.com/ ", "https://example.com"),
        ("example.com/notifications/", "https://example.com"),
        ("https://example.com/shop/notifications/subscribe?x=1", "https://example.com/shop"),
        ("localhost:5000", "http://localhost:5000"),
        ("http://me:pw@[::1]:8000/#top", "http://[::1]:8000"),
    ],
)
def test_url_is_taken_as_people_type_it(typed, root):
    assert Site.parse(typed, "/notifications", []).url.geturl() == root + PROBE


@pytest.fixture
def behind_nginx(stack):
    def start(upstream, directives, listen=""):
        port = free_port()
        location = f"location / {{ proxy_pass {upstream}; {directives} }}"
        site = f"server {{ listen 127.0.0.1:{port} {listen}; {location} }}"
        stack.enter_context(nginx(site, port))
        return f"127.0.0.1:{port}"

    return start


BUFFER = "proxy_ignore_headers X-Accel-Buffering;"
GZIP = "gzip on; gzip_types *; gzip_min_length 0; proxy_hide_header Content-Encoding;"


@on_sqlite
@pytest.mark.parametrize(
    ("directives", "level", "word"),
    [
        ("gzip on; gzip_types *;", "ok", "at once"),
        (BUFFER, "FAIL", "buffers"),
        (BUFFER + GZIP, "FAIL", "compresses"),
        (GZIP, "warn", "compresses"),
    ],
    ids=["obedient", "buffers", "buffers-gzip", "flushes-gzip"],
)
@pytest.mark.long
def test_proxy_that_buffers_or_compresses(host, gunicorn, behind_nginx, directives, level, word):
    # nginx can't buffer the chunks of the development server.
    address = behind_nginx(gunicorn().url, directives)
    assert word in findings(host.app, level, address)["site"]


@on_sqlite
def test_buffer_that_lets_go_frame_by_frame_is_still_a_buffer(host, serve, tune):
    def buffering(environ, start_response):
        yield from list(host.app(environ, start_response))

    tune({"probe": 0.2})
    assert "buffers" in failure(host.app, "site", serve(buffering).url)


@on_sqlite
def test_redirect_to_tls_is_followed_and_its_certificate_checked(
    host, server, behind_nginx, tmp_path, monkeypatch
):
    public, key = certificate(tmp_path)
    secure = behind_nginx(
        server.url, "", f"ssl; ssl_certificate {public}; ssl_certificate_key {key}"
    )
    plain = behind_nginx(server.url, f"return 308 https://{secure}$request_uri;")
    assert "SSL_CERT_FILE" in failure(host.app, "site", plain)
    monkeypatch.setenv("SSL_CERT_FILE", str(public))
    assert f"https://{secure}" in findings(host.app, "ok", plain)["site"]


@on_sqlite
@pytest.mark.parametrize(("name", "cookie"), [("127.0.0.1", "a=b"), ("localhost", None)])
def test_header_follows_a_redirect_but_not_to_another_host(
    host, server, behind_nginx, name, cookie
):
    seen = []
    host.app.before_request(lambda: seen.append(request.headers.get("Cookie")))
    address = behind_nginx(server.url, f"return 302 http://{name}:{server.port}$request_uri;")
    assert "site" in findings(host.app, "ok", address, "-H", "Cookie: a=b")
    assert seen[-1] == cookie


@on_sqlite
def test_address_with_no_application_behind_it(host, server, behind_nginx):
    nowhere = f"http://127.0.0.1:{free_port()}"
    refused = failure(host.app, "site", nowhere.replace("//", "//me:hunter2@"))
    assert "refused" in refused and "hunter2" not in refused
    assert "502" in failure(host.app, "site", behind_nginx(nowhere, ""))
    assert "404" in failure(host.app, "site", f"{server.url}/elsewhere")


@on_sqlite
def test_login_before_the_whole_site_is_passed_with_a_header(host, server):
    host.app.before_request(lambda: None if "pass" in request.cookies else redirect("/login"))
    assert "--header" in failure(host.app, "site", server.url)
    assert "site" in findings(host.app, "ok", server.url, "-H", "Cookie: pass=1")


@on_sqlite
@pytest.mark.parametrize(
    ("args", "level", "word"),
    [
        (["-k", "sync"], "FAIL", "can't hold streams"),
        (["-k", "gthread", "--threads", "4"], "warn", "fewer than"),
    ],
)
@pytest.mark.long
def test_worker_that_holds_few_streams_or_none(host, gunicorn, args, level, word):
    assert word in findings(host.app, level, gunicorn(*args).url)["site"]


@on_postgres
def test_worker_whose_listener_is_down(host, make_host, serve):
    server = serve(make_host(listen_uri=with_url(host.url, port=free_port())).app)
    assert "listener" in failure(host.app, "site", server.url)


@on_sqlite
def test_probe_takes_no_room_that_the_worker_lacks(make_host, serve, tune):
    tune({"doctor retry": 0})
    host = make_host(max_streams=1)
    server = serve(host.app)
    server.live_stream(1)
    assert "no room" in failure(host.app, "site", server.url)


@on_sqlite
def test_strangers_get_one_short_probe_at_a_time(host, server, tune):
    tune({"probe": 600})
    first = server.stream(None, path=PROBE)
    assert first.next().data == "held"
    assert [event.data for event in server.stream(None, path=PROBE).rest()] == ["busy"]
    tune({"probe": 0})
    first.close()

    def whole_probe():
        return [event.data for event in server.stream(None, path=PROBE).rest()] == ["held", "done"]

    wait_until(whole_probe, "the first probe's place to be free")
    assert host.streams() == 0
