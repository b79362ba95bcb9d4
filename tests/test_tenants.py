"""Each tenant gets exactly its own notifications, however the host keeps tenants apart."""

import functools
import logging
import re
from contextlib import closing

import pytest
import sqlalchemy as sa
from flask import g, has_app_context, render_template_string, request
from flask_login import LoginManager, UserMixin, logout_user
from psycopg2.sql import SQL, Identifier

from notifications import ConfigurationError

from .support.commands import run
from .support.host import Host
from .support.postgres import sql, with_url
from .support.sse import Stream

only = pytest.mark.databases
on_postgres = only("psycopg2", "psycopg")
# None has the tables that a connection reaches by default, and so the listener.
TENANTS = ["red", "blue", None]


def tenant():
    return g.get("tenant") if has_app_context() else None


def set_path(run, local="LOCAL"):
    run(f"SET {local} search_path = {tenant() or 'public'}")


def in_before_request(local, commit=False):
    def install(host):
        @host.app.before_request
        def choose():
            set_path(lambda text: host.db.session.execute(sa.text(text)), local)
            if commit:
                host.db.session.commit()

    return install


def on(event, target, action):
    return lambda host: sa.event.listen(target(host), event, action)


def path_at_checkout(driver, *rest):
    set_path(driver.cursor().execute, "")
    driver.commit()


def path_in_options(dialect, record, args, options):
    options["options"] = f"-csearch_path={tenant() or 'public'}"


def path_before_each_statement(connection, cursor, statement, *rest):
    if not connection.info.get("choosing"):
        connection.info["choosing"] = True
        set_path(connection.exec_driver_sql)
        connection.info["choosing"] = False


def engine(host):
    return host.engine


def sessions(host):
    return host.db.session


BY_SCHEMA = {
    "SET": in_before_request(""),
    "SET LOCAL": in_before_request("LOCAL"),
    "SET and commit": in_before_request("", commit=True),
    "after_begin": on("after_begin", sessions, lambda s, t, c: set_path(c.exec_driver_sql)),
    "after_transaction_create": on(
        "after_transaction_create",
        sessions,
        lambda s, t: t.parent or set_path(s.connection().exec_driver_sql),
    ),
    "checkout": on("checkout", engine, path_at_checkout),
    "engine_connect": on(
        "engine_connect", engine, lambda c, *branch: path_at_checkout(c.connection)
    ),
    "begin": on("begin", engine, lambda c: set_path(c.connection.cursor().execute)),
    "each statement": on(
        "before_cursor_execute", engine, lambda c, cursor, *rest: set_path(cursor.execute)
    ),
    "do_execute": on("do_execute", engine, lambda cursor, *rest: set_path(cursor.execute)),
    "do_orm_execute": on(
        "do_orm_execute",
        sessions,
        lambda state: set_path(state.session.connection().exec_driver_sql),
    ),
    "before_execute": on("before_execute", engine, lambda c, *rest: set_path(c.exec_driver_sql)),
    "statement of its own": on("before_cursor_execute", engine, path_before_each_statement),
    "do_connect": on("do_connect", engine, path_in_options),
}


class Site:
    """The test host, whose login runs no query, with a user 1 in each tenant."""

    def __init__(self, host, serve, stack):
        self.host, self._serve, self._stack = host, serve, stack
        host.stop_counting_checkouts()
        host.notifier.user_loader(lambda: request.headers.get("X-User"))
        host.app.before_request(lambda: setattr(g, "tenant", request.headers.get("X-Tenant")))

        @host.app.post("/ship")
        def ship():
            """The call comes first, when some habits have not yet chosen a tenant."""
            host.notifier.notify(1, **request.json)
            host.db.session.execute(sa.select(1))
            host.db.session.commit()
            return {}

        host.app.add_url_rule("/bell", "bell", lambda: render_template_string(BELL))

    def start(self):
        self.server = self._serve(self.host.app)
        return self

    def ask(self, tenant, path, body=None):
        method = "GET" if body is None else "POST"
        reply = self.server.http.request(method, path, json=body, headers=self.headers(tenant))
        assert reply.status_code == 200, reply.text
        return reply

    def send(self, tenant, title, **options):
        self.ask(tenant, "/ship", {"title": title, **options})

    def stream(self, tenant, cursor="start"):
        stream = Stream(self.server.port, None, cursor, headers=self.headers(tenant))
        return self._stack.enter_context(closing(stream))

    def titles(self, tenant):
        return [item["title"] for item in self.ask(tenant, "/notifications/items").json()["items"]]

    def ids(self, tenant):
        return sorted(
            item["id"] for item in self.ask(tenant, "/notifications/items").json()["items"]
        )

    def headers(self, tenant):
        return {"X-User": "1", **({"X-Tenant": tenant} if tenant else {})}


BELL = "{{ notification_options().unread }}"


def titles(events):
    return [event.data["title"] for event in events if event.name == "notification"]


def assert_kept_apart(site):
    counts = dict(zip(TENANTS, (1, 2, 3), strict=True))
    own = {name: [f"{name} {n}" for n in range(count)] for name, count in counts.items()}
    for name in reversed(TENANTS):  # the pool's connection is left as red had it
        for title in own[name]:
            site.send(name, title)
    default = site.stream(None)
    assert default.next().data == {"unread": 3}
    assert default.titles(3) == own[None]
    for name in ("blue", "red"):
        connect, *replay = site.stream(name).rest()
        assert (connect.data, titles(replay)) == (
            {"unread": counts[name], "live": False},
            own[name],
        )
        assert site.ask(name, "/bell").text == str(counts[name])
        site.send(name, "later")
        assert titles(site.stream(name, replay[-1].id).rest()) == ["later"]
    site.send(None, "live")
    assert default.titles(1) == ["live"]

    assert site.ask("blue", "/notifications/read", {"ids": site.ids("blue")[:1]}).json() == {
        "unread": 2
    }
    assert site.ask("red", "/notifications/read", {"up_to": 2**53}).json() == {"unread": 0}
    badges = [site.ask(name, "/notifications/badge").json()["unread"] for name in TENANTS]
    assert badges == [0, 2, 4]


@pytest.fixture
def schemas(make_host, database_url):
    """Makes the host, once each tenant has a schema with the tables."""
    for name in ("red", "blue"):
        sql(database_url, f"CREATE SCHEMA {name}")
        make_host(engine={"connect_args": {"options": f"-csearch_path={name}"}})
    return lambda **options: make_host(engine={"pool_use_lifo": True, **options})


@only("psycopg2")
@pytest.mark.parametrize("habit", BY_SCHEMA)
def test_schema_for_each_tenant(schemas, make_host, serve, stack, habit):
    host = make_host(engine={"poolclass": sa.pool.NullPool}) if habit == "do_connect" else schemas()
    site = Site(host, serve, stack)
    BY_SCHEMA[habit](host)
    assert_kept_apart(site.start())


@only("psycopg")
def test_schema_for_each_tenant_through_psycopg_3(schemas, serve, stack):
    site = Site(schemas(), serve, stack)
    BY_SCHEMA["SET"](site.host)
    assert_kept_apart(site.start())


@pytest.fixture
def databases(new_database, make_host):
    """An engine for each tenant, on a database of its own."""
    return {name: make_host(new_database(name)).engine for name in ("red", "blue")}


def bind_by_tenant(host, engines):
    class ByTenant(host.db.session.session_factory.class_):
        def get_bind(self, *args, **kwargs):
            return engines.get(tenant()) or host.engine

    host.db.session.session_factory.class_ = ByTenant


def test_database_for_each_tenant(host, databases, serve, stack):
    bind_by_tenant(host, databases)
    assert_kept_apart(Site(host, serve, stack).start())


@only("psycopg2")
@pytest.mark.parametrize("by", ["get_bind", "do_connect", "schema"])
def test_long_replay_stays_within_its_tenant(make_host, schemas, databases, serve, stack, by):
    site = Site(make_host(engine={"poolclass": sa.pool.NullPool}), serve, stack)
    if by == "get_bind":
        bind_by_tenant(site.host, databases)
    elif by == "schema":
        BY_SCHEMA["SET LOCAL"](site.host)
    else:

        @sa.event.listens_for(site.host.engine, "do_connect")
        def choose(dialect, record, args, options):
            options.pop("database", None)  # as SQLAlchemy 1.4 names it
            options["dbname"] = databases.get(tenant(), site.host.engine).url.database

    site.start()
    for name in (None, "red"):
        for number in range(4):
            site.send(name, f"{name} {number}", body="😀" * 10_000)
    got, connections = [], 0
    while len(got) < 4 and connections < 9:
        events = site.stream("red", got[-1].id if got else "start").rest()
        got, connections = got + events[1:], connections + 1
    assert [event.data.get("title") for event in got] == [f"red {n}" for n in range(4)]
    # Where only a request can reach the database, the client comes back for each part.
    assert connections == (4 if by == "do_connect" else 1)


KINDS = ("TABLES", "SEQUENCES")
TENANT_NOW = "current_setting('app.tenant', true)"


def personal_tables(host):
    tables = host.db.metadata.tables
    return [name for name, table in tables.items() if "user_id" in table.columns]


@only("psycopg2")
def test_row_level_security_on_the_inbox_alone_is_refused(host):
    sql(host.url, "ALTER TABLE notifications ENABLE ROW LEVEL SECURITY")
    with pytest.raises(ConfigurationError, match="doctor"):
        host.call("mute", 1, "would be every tenant's")
    assert re.search("FAIL +tables .*row-level security", run(host.app, "doctor").output)


@only("psycopg2")
def test_row_level_security(host, make_host, serve, stack):
    role = f"role_{host.engine.url.database}"
    grants = "; ".join(f"GRANT ALL ON ALL {kind} IN SCHEMA public TO {role}" for kind in KINDS)
    sql(host.url, f"CREATE ROLE {role} LOGIN PASSWORD 'secret'; {grants}")
    for table in personal_tables(host):
        sql(
            host.url,
            f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, ADD tenant text DEFAULT {TENANT_NOW}; "
            f"CREATE POLICY own ON {table} USING (tenant = {TENANT_NOW})",
        )
    stack.callback(sql, host.url, f"DROP OWNED BY {role}; DROP ROLE {role}")
    site = Site(make_host(with_url(host.url, username=role, password="secret")), serve, stack)

    @site.host.app.before_request
    def choose():
        site.host.db.session.execute(sa.text(f"SET LOCAL app.tenant = {g.tenant}"))

    site.start()
    for name in ("red", "blue", "blue"):
        site.send(name, name)
    assert titles(site.stream("red").rest()) == ["red"]
    a, b, c = site.ids("red") + site.ids("blue")
    assert site.ask("blue", "/notifications/read", {"up_to": b}).json() == {"unread": 1}
    assert site.ask("blue", "/notifications/unread", {"ids": [a, b]}).json() == {"unread": 2}
    assert site.ask("blue", "/notifications/remove", {"ids": [a, c]}).json() == {"unread": 1}
    assert (site.titles("red"), site.titles("blue")) == (["red"], ["blue"])


@only("psycopg2")
def test_role_for_each_tenant_that_the_login_does_not_inherit(schemas, stack, serve):
    admin = schemas()
    login, red = (f"{name}_{admin.engine.url.database}" for name in ("login", "red"))
    sql(
        admin.url,
        f"CREATE ROLE {red}; CREATE ROLE {login} LOGIN NOINHERIT PASSWORD 'secret' IN ROLE {red}; "
        f"GRANT USAGE ON SCHEMA red TO {red}; "
        + "; ".join(f"GRANT ALL ON ALL {kind} IN SCHEMA red TO {red}" for kind in KINDS),
    )
    stack.callback(sql, admin.url, f"DROP OWNED BY {red}; DROP ROLE {login}, {red}")
    host = stack.enter_context(
        closing(Host(with_url(admin.url, username=login, password="secret")))
    )
    site = Site(host, serve, stack)
    choice = sa.text(f"SET LOCAL ROLE {red}; SET LOCAL search_path = red")
    host.app.before_request(lambda: host.db.session.execute(choice) and None)
    site.start().send("red", "a")
    assert titles(site.stream("red").rest()) == ["a"]
    assert site.ask("red", "/notifications/read", {"up_to": 2**53}).json() == {"unread": 0}


@only("sqlite")
def test_attached_file_for_each_tenant(databases, serve, stack, tmp_path):
    host = stack.enter_context(closing(Host(f"sqlite:///{tmp_path}/main.db")))

    @sa.event.listens_for(host.engine, "checkout")
    def attach(driver, *rest):
        if len(driver.execute("PRAGMA database_list").fetchall()) > 1:
            driver.execute("DETACH own")
        driver.execute("ATTACH ? AS own", [databases[tenant() or "blue"].url.database])

    site = Site(host, serve, stack).start()
    for name in databases:
        site.send(name, name)
    assert [titles(site.stream(name).rest()) for name in databases] == [["red"], ["blue"]]


@on_postgres
@pytest.mark.parametrize(
    "switch", ["SET LOCAL search_path = {}", "SELECT set_config('search_path', '{}', true)"]
)
def test_job_that_visits_each_schema_and_commits_once(schemas, switch):
    host = schemas()
    with host.app.app_context():
        for name in ("red", "blue", "public"):
            host.db.session.execute(sa.text(switch.format(name)))
            savepoint = host.db.session.begin_nested()
            host.notifier.notify(1, "rolled back")
            host.db.session.execute(sa.text(switch.format("red")))
            savepoint.rollback()
            host.notifier.notify(1, name)
        host.db.session.commit()
    for name in ("red", "blue", "public"):
        assert sql(host.url, f"SELECT title FROM {name}.notifications") == [(name,)]


@only("psycopg2")
def test_watch_for_a_switch_leaves_other_statements_alone(schemas):
    host, statements = schemas(), []
    host.items(1)  # a process's first call asks for the format
    with host.app.app_context():
        connection = host.db.session.connection()
        sa.event.listen(connection, "after_cursor_execute", lambda *a: statements.append(a[2]))
        host.notifier.notify(1, "public")
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        connection.exec_driver_sql("UPDATE orders\n SET note = 'a'")
        assert len(statements) == 2
        connection.exec_driver_sql(SQL("SET LOCAL search_path = {}").format(Identifier("red")))
        host.db.session.commit()
    assert host.titles(1) == ["public"]


@only("psycopg2")
@pytest.mark.parametrize("kept", [True, False])
def test_event_of_a_session_on_other_tables_keeps_the_requests_tenant(schemas, kept):
    host = schemas()
    sa.event.listen(host.Order, "after_insert", lambda *args: host.notifier.notify(1, "for red"))
    with host.app.app_context(), sa.orm.Session(host.engine) as audit:
        host.db.session.execute(sa.text("SET LOCAL search_path = red"))
        audit.execute(sa.text("SET LOCAL search_path = blue"))
        audit.add(host.Order())
        audit.flush()
        (audit.commit if kept else audit.rollback)()
        host.db.session.commit()
    stored = [sql(host.url, f"SELECT title FROM {name}.notifications") for name in ("red", "blue")]
    assert stored == [[("for red",)] * kept, []]


@only("psycopg2")
def test_view_that_filters_by_tenant(host, serve, stack):
    for table in personal_tables(host):
        sql(
            host.url,
            f"ALTER TABLE {table} RENAME TO all_{table}; "
            f"ALTER TABLE all_{table} ADD tenant text DEFAULT {TENANT_NOW}; "
            f"CREATE VIEW {table} AS SELECT * FROM all_{table} WHERE tenant = {TENANT_NOW}",
        )
    site = Site(host, serve, stack)
    host.app.before_request(
        lambda: host.db.session.execute(sa.text(f"SET app.tenant = {g.tenant}")) and None
    )
    site.start()
    for name in ("red", "blue"):
        site.send(name, name)
    assert titles(site.stream("red").rest()) == ["red"]


def test_job_that_visits_each_database_and_commits_once(host, databases):
    bind_by_tenant(host, databases)
    with host.app.app_context():
        for g.tenant in databases:
            host.notifier.notify(1, g.tenant)
        host.db.session.commit()
    for name, engine in databases.items():
        assert sql(engine.url, "SELECT title FROM notifications") == [(name,)]


@only("psycopg2")
def test_tenants_on_another_kind_of_database_are_refused_at_the_call(host, make_host):
    placeholder = make_host("sqlite://")
    bind_by_tenant(placeholder, {None: host.engine})
    with pytest.raises(ConfigurationError, match=r"SQLALCHEMY_DATABASE_URI\) a postgresql"):
        placeholder.call("notify", 1, "a")


@only("psycopg2")
def test_logout_ends_the_streams_of_its_own_tenant(schemas, serve, stack):
    site = Site(schemas(), serve, stack)
    BY_SCHEMA["SET"](site.host)
    LoginManager(site.host.app).request_loader(lambda request: UserMixin())
    site.host.app.add_url_rule("/out", "out", lambda: str(logout_user()))
    stream = site.start().stream(None)
    site.send(None, "leaves the pooled connection on public")
    site.ask("red", "/out")
    site.send(None, "still signed in")
    assert stream.titles(2)[1] == "still signed in"
    site.send("red", "leaves it on red")
    site.ask(None, "/out")
    assert stream.rest() == []


@only("psycopg2")
def test_doctor_checks_the_tenant_of_its_request(schemas, serve, stack):
    site = Site(schemas(), serve, stack)
    BY_SCHEMA["SET LOCAL"](site.host)
    arguments = ["doctor", site.start().server.url, "-H", "X-Tenant: red"]
    assert re.search("warn +listener .* poll", run(site.host.app, *arguments).output)
    sql(site.host.url, "DROP TABLE red.notifications")
    assert re.search("FAIL +tables", run(site.host.app, *arguments).output)
    assert run(site.host.app, "doctor").exit_code == 0


@only("psycopg2")
@pytest.mark.parametrize("where", ["engine", "request"])
def test_schema_translate_map_shares_one_table_and_warns_once(schemas, serve, stack, caplog, where):
    site = Site(schemas(), serve, stack)
    options = {"schema_translate_map": {None: "red"}}
    if where == "engine":
        site.host.engine.update_execution_options(**options)
    else:
        session = site.host.db.session
        site.host.app.before_request(lambda: session.connection(execution_options=options) and None)
    stream = site.start().stream("red")
    for name in ("red", "blue"):
        site.send(name, name)
    assert stream.titles(2) == site.host.titles(1) == ["red", "blue"]
    [warning] = [record.message for record in caplog.records if record.levelno >= logging.WARNING]
    assert "see each other's notifications" in warning and "tenant_loader" in warning
    assert re.search("warn +session +schema_translate_map", run(site.host.app, "doctor").output)


@pytest.mark.not_on_lowest
def test_request_that_left_its_session_alone_costs_no_query_to_tell(host, serve, stack):
    site = Site(host, serve, stack).start()
    site.stream(None).next()
    checkins = []
    sa.event.listen(host.engine, "checkin", lambda *args: checkins.append(1))
    assert site.stream(None).next().data == {"unread": 0}
    assert len(checkins) == 1


@only("psycopg2")
def test_habit_that_begins_after_the_first_stream(schemas, serve, stack):
    site = Site(schemas(), serve, stack).start()
    site.stream(None).next()
    BY_SCHEMA["after_begin"](site.host)
    assert_kept_apart(site)


@only("sqlite")
@pytest.mark.parametrize("method", ["__init__", "get_bind"])
def test_session_that_remembers_its_tenant(host, databases, serve, stack, monkeypatch, method):
    cls = host.db.session.session_factory.class_
    real = getattr(cls, method)

    @functools.wraps(real)
    def remember(session, *args, **kwargs):
        engine = databases.get(tenant()) or host.engine
        session.get_bind = lambda *args, **kwargs: engine
        return real(session, *args, **kwargs) if method == "__init__" else engine

    monkeypatch.setattr(cls, method, remember)
    assert_kept_apart(Site(host, serve, stack).start())
