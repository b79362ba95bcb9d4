"""With no tenant loader there is one set of tables, and a session that is steered is refused."""

import re
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from flask import g, render_template_string, request
from flask_login import LoginManager, UserMixin, logout_user

from notifications import ConfigurationError

from .support.commands import run
from .support.host import Host
from .support.postgres import sql, with_url
from .support.sse import Stream
from .support.steering import (
    BY_SCHEMA,
    BY_TRANSLATION,
    TENANT_NOW,
    bind_by_tenant,
    personal_tables,
    tenant,
)

pytestmark = pytest.mark.long_on_postgres

only = pytest.mark.databases
BELL = "{{ notification_options().unread }}{{ notification_inbox() }}"
refused = lambda: pytest.raises(ConfigurationError, match="tenant_loader")  # noqa: E731


class Site:
    """The test host, whose login runs no query. Its requests name their tenant in a header."""

    def __init__(self, host, serve, stack):
        self.host, self._serve, self._stack = host, serve, stack
        host.notifier.user_loader(lambda: request.headers.get("X-User"))
        host.app.before_request(lambda: setattr(g, "tenant", request.headers.get("X-Tenant")))
        host.app.add_url_rule("/bell", "bell", lambda: render_template_string(BELL))
        host.app.register_error_handler(ConfigurationError, lambda error: (str(error), 500))

    def start(self):
        self.server = self._serve(self.host.app)
        return self

    def ask(self, tenant, path, body=None):
        method = "GET" if body is None else "POST"
        return self.server.http.request(method, path, json=body, headers=self.headers(tenant))

    def send(self, tenant, title):
        return self.ask(tenant, "/call", ["notify", [1, title], {}])

    def stream(self, tenant):
        stream = Stream(self.server.port, None, "start", headers=self.headers(tenant))
        return self._stack.enter_context(closing(stream))

    def headers(self, tenant):
        return {"X-User": "1", **({"X-Tenant": tenant} if tenant else {})}


def assert_red_is_refused(site):
    for title in ("secret", "kept"):
        site.ask("red", "/notifications/badge")  # the first request of all is red's
        assert site.send(None, title).status_code == 200
    own = site.stream(None)
    assert own.titles(2) == ["secret", "kept"]
    for path, body in [
        ("/call", ["notify", [1, "for red"], {}]),
        ("/call", ["mark_all_read", [1], {}]),
        ("/notifications/items", None),
        ("/notifications/badge", None),
        ("/notifications/me/preferences", None),
        ("/notifications/read", {"up_to": 2**53}),
        ("/notifications/me/mute", {"subject": "s"}),
    ]:
        reply = site.ask("red", path, body)
        assert reply.is_server_error and "tenant_loader" in reply.text, path
    assert site.stream("red").rest() == []
    page = site.ask("red", "/bell")
    assert page.status_code == 200 and page.text.startswith("0") and "secret" not in page.text
    site.send(None, "live")
    assert own.titles(1) == ["live"] and site.ask(None, "/bell").text.startswith("3")


@pytest.fixture
def add_schema(make_host, database_url):
    def add(name):
        sql(database_url, f"CREATE SCHEMA {name}")
        return make_host(engine={"connect_args": {"options": f"-csearch_path={name}"}})

    return add


@only("psycopg2")
@pytest.mark.parametrize("habit", [*BY_SCHEMA, *BY_TRANSLATION])
def test_session_steered_to_another_schema(add_schema, make_host, serve, stack, habit):
    add_schema("red")
    host = make_host(engine={"poolclass": sa.pool.NullPool} if habit == "do_connect" else {})
    site = Site(host, serve, stack)
    {**BY_SCHEMA, **BY_TRANSLATION}[habit](host)
    if habit == "SET and commit":  # which lasts, also for what the test itself reads
        host.engine.dispose()
    assert_red_is_refused(site.start())
    assert sql(host.url, "SELECT * FROM red.notifications") == []


@only("psycopg2", "psycopg")
@pytest.mark.parametrize("has_tables", [True, False])
def test_schema_that_comes_after_the_first_call(host, add_schema, serve, stack, has_tables):
    host.call("unread_count", 1)
    site = Site(host, serve, stack)
    add_schema("red") if has_tables else sql(host.url, "CREATE SCHEMA red")
    BY_SCHEMA["SET LOCAL"](host)
    assert_red_is_refused(site.start())


@only("psycopg2")
def test_steered_session_leaves_nothing_in_a_transaction_that_outlives_it(host):
    host.call("unread_count", 1)
    sql(host.url, "CREATE SCHEMA red")
    with host.engine.begin() as outer, host.app.app_context():
        outer.exec_driver_sql("SET LOCAL search_path = red")
        host.db.session.registry.set(sa.orm.Session(outer))
        host.notifier.notify(1, "red's")
        with refused():
            host.db.session.commit()
        assert outer.exec_driver_sql("SELECT count(*) FROM public.notifications").scalar() == 0


@only("pymysql")
@pytest.mark.parametrize("late", [True, False])
def test_session_steered_by_use(host, make_host, new_database, serve, stack, late):
    if late:
        host.call("unread_count", 1)
        host.internals.forget_copies()
    names = {
        None: host.engine.url.database,
        "red": make_host(new_database("red")).engine.url.database,
    }
    site = Site(host, serve, stack)
    host.app.before_request(
        lambda: host.db.session.execute(sa.text(f"USE {names[tenant()]}")) and None
    )
    assert_red_is_refused(site.start())


@pytest.mark.parametrize(
    "by", ["get_bind", pytest.param("do_connect", marks=pytest.mark.not_on_lowest)]
)
def test_session_steered_to_another_database(make_host, new_database, serve, stack, by):
    red = make_host(new_database("red")).engine
    host = make_host(engine={"poolclass": sa.pool.NullPool} if by == "do_connect" else {})
    if by == "get_bind":
        bind_by_tenant(host, {"red": red})
    else:

        @sa.event.listens_for(host.engine, "do_connect")
        def choose(dialect, record, args, options):
            if tenant():
                args, options = dialect.create_connect_args(red.url)
                return dialect.connect(*args, **options)

    assert_red_is_refused(Site(host, serve, stack).start())


@only("sqlite")
def test_attached_file_for_each_tenant(make_host, new_database, serve, stack, tmp_path):
    files = {name: make_host(new_database(name or "own")).engine.url for name in ("red", None)}
    host = stack.enter_context(closing(Host(f"sqlite:///{tmp_path}/main.db")))

    @sa.event.listens_for(host.engine, "checkout")
    def attach(driver, *rest):
        try:
            driver.execute("DETACH own")
        except sqlite3.OperationalError:
            assert len(driver.execute("PRAGMA database_list").fetchall()) <= 2
        driver.execute("ATTACH ? AS own", [files[tenant()].database])

    assert_red_is_refused(Site(host, serve, stack).start())


@only("psycopg2")
def test_job_that_steers_its_session_back_before_the_commit(host, add_schema):
    add_schema("red")
    with host.app.app_context():
        host.db.session.execute(sa.text("SET LOCAL search_path = red"))
        with refused():
            host.notifier.notify(1, "for red")
        host.db.session.execute(sa.text("SET LOCAL search_path = public"))
        host.notifier.notify(1, "own")
        host.db.session.commit()
    assert host.titles(1) == ["own"]


@only("psycopg2")
def test_event_of_another_session_in_a_steered_request(host, add_schema):
    add_schema("red")
    sa.event.listen(host.Order, "after_insert", lambda *args: host.notifier.notify(1, "for red"))
    with host.app.app_context(), sa.orm.Session(host.engine) as audit:
        host.db.session.execute(sa.text("SET LOCAL search_path = red"))
        audit.add(host.Order())
        with refused():
            audit.commit()
    assert host.titles(1) == []


@only("psycopg2")
def test_tables_in_the_tenants_schemas_alone(add_schema, database_url, stack):
    add_schema("red"), add_schema("blue")
    host = stack.enter_context(closing(Host(database_url)))
    with host.app.app_context(), refused():
        host.db.session.execute(sa.text("SET LOCAL search_path = red"))
        host.notifier.inbox(1)


@pytest.fixture
def role(host, stack):
    name = f"role_{host.engine.url.database}"
    grants = [
        f"GRANT ALL ON ALL {kind} IN SCHEMA public TO {name}" for kind in ("TABLES", "SEQUENCES")
    ]
    sql(host.url, f"CREATE ROLE {name} LOGIN PASSWORD 'secret'; {'; '.join(grants)}")
    stack.callback(sql, host.url, f"DROP OWNED BY {name}; DROP ROLE {name}")
    return name


@only("psycopg2")
@pytest.mark.parametrize("how", ["login", "SET ROLE"])
def test_row_level_security(host, make_host, role, how):
    for table in personal_tables(host):
        sql(
            host.url,
            f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, ADD tenant text DEFAULT {TENANT_NOW}; "
            f"CREATE POLICY own ON {table} USING (tenant = {TENANT_NOW})",
        )
    host.send(1, "the owner is under no policy")
    if how == "login":
        host = make_host(with_url(host.url, username=role, password="secret"))
    with host.app.app_context(), refused():
        host.db.session.execute(sa.text(f"SET LOCAL ROLE {role}"))
        host.notifier.inbox(1)


@only("psycopg2")
def test_row_level_security_on_the_inbox_alone_is_refused(host):
    sql(host.url, "ALTER TABLE notifications ENABLE ROW LEVEL SECURITY")
    with pytest.raises(ConfigurationError, match="doctor"):
        host.call("mute", 1, "would be every tenant's")
    assert re.search("FAIL +tables .*row-level security", run(host.app, "doctor").output)


@only("psycopg2")
def test_view_in_place_of_the_inbox_is_refused(host):
    sql(host.url, "ALTER TABLE notifications RENAME TO everyones")
    sql(host.url, "CREATE VIEW notifications AS SELECT * FROM everyones")
    with pytest.raises(ConfigurationError, match="view or row-level"):
        host.call("inbox", 1)


@only("psycopg2")
def test_tenants_on_another_kind_of_database_are_refused_at_the_call(host, make_host):
    placeholder = make_host("sqlite://")
    bind_by_tenant(placeholder, {None: host.engine})
    with pytest.raises(ConfigurationError, match=r"SQLALCHEMY_DATABASE_URI\) a postgresql"):
        placeholder.call("notify", 1, "a")


@only("psycopg2")
def test_logout_of_a_steered_request_ends_nobodys_stream(host, add_schema, serve, stack):
    add_schema("red")
    site = Site(host, serve, stack)
    BY_SCHEMA["SET"](host)
    LoginManager(host.app).request_loader(lambda request: UserMixin())
    host.app.add_url_rule("/out", "out", lambda: str(logout_user()))
    stream = site.start().stream(None)
    assert site.ask("red", "/out").status_code == 200
    site.send(None, "still signed in")
    assert stream.titles(1) == ["still signed in"]
    site.ask(None, "/out")
    assert stream.rest() == []


@only("psycopg2")
def test_doctor_names_the_loader(host, add_schema, serve, stack):
    add_schema("red")
    site = Site(host, serve, stack)
    BY_SCHEMA["SET LOCAL"](host)
    output = run(host.app, "doctor", site.start().server.url, "-H", "X-Tenant: red").output
    assert re.search("FAIL +session .*steered.*\n +Fix: .*tenant_loader", output)
    assert run(host.app, "doctor").exit_code == 0


def assert_works(host, serve, table):
    stream = serve(host.app).live_stream(1)
    host.call("notify", 1, "a")
    assert stream.titles(1) == [item.title for item in host.items(1)] == ["a"]
    assert sql(host.url, f"SELECT title FROM {table}") == [("a",)]
    assert run(host.app, "doctor").exit_code == 0
    assert "up to date" in run(host.app, "upgrade").output


FIXED_SCHEMAS = {
    "options": {"connect_args": {"options": "-csearch_path=staging"}},
    "map": {"execution_options": {"schema_translate_map": {None: "staging"}}},
    "begin": {},
}


@only("psycopg2")
@pytest.mark.parametrize("how", FIXED_SCHEMAS)
def test_schema_that_is_fixed_for_the_whole_engine(host, make_host, add_schema, serve, how):
    host.send(1, "the live site's")
    add_schema("staging")
    staging = make_host(engine=FIXED_SCHEMAS[how])
    if how == "begin":
        choose = "SET LOCAL search_path = staging"
        sa.event.listen(staging.engine, "begin", lambda c: c.connection.cursor().execute(choose))
    assert_works(staging, serve, "staging.notifications")
    assert [item.title for item in host.items(1)] == ["the live site's"]


@only("psycopg2")
def test_engines_map_to_a_schema_that_lacks_our_tables(host, serve, stack):
    sql(host.url, "CREATE SCHEMA staging")
    mapped = stack.enter_context(closing(Host(host.url, engine=FIXED_SCHEMAS["map"])))
    assert_works(mapped, serve, "public.notifications")


@only("psycopg2")
def test_path_that_ends_with_our_schema(host, serve):
    sql(host.url, "CREATE SCHEMA acme")
    choose = "SET LOCAL search_path = acme, public"
    sa.event.listen(host.db.session, "after_begin", lambda s, t, c: c.exec_driver_sql(choose))
    assert_works(host, serve, "public.notifications")


def test_copy_for_tests_on_the_same_server(host, make_host, new_database, serve):
    make_host(new_database("copy")).send(1, "the copy's")
    assert_works(host, serve, "notifications")
