"""What 0.2 stored for each kind of tenant opens, after the changelog's step for that kind."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from notifications import Tenant

from .support.commands import run
from .support.formats import restore
from .support.host import Host
from .support.postgres import sql
from .support.steering import TENANT_NOW, personal_tables
from .test_formats import assert_same

pytestmark = pytest.mark.long

only = pytest.mark.databases


@pytest.fixture
def site(database_url, stack):
    """This release, on a database to which it has added no table."""
    return lambda url=database_url, **options: stack.enter_context(closing(Host(url, **options)))


def upgrade(host, *options):
    assert "is upgraded" in run(host.app, "upgrade", *options).output


def assert_opens(host, served, steer=lambda session: None):
    for user, inbox in served["inboxes"].items():
        with host.app.app_context():
            steer(host.db.session)
            assert_same(host.notifier.inbox(user).items, inbox["items"])


@only("psycopg2")
def test_schema_for_each_tenant(site, database_url):
    served = restore(2, database_url)
    sql(database_url, "ALTER SCHEMA public RENAME TO red; CREATE SCHEMA public")
    host = site()
    host.notifier.tenant_loader(lambda: Tenant("red", schema="red"))
    upgrade(host, "--tenant=red", "--schema=red")
    assert_opens(host, served)


@only("pymysql")
def test_mysql_database_for_each_tenant(site, new_database):
    served, host = restore(2, url := new_database("red")), site()
    red = Tenant("red", schema=sa.engine.make_url(url).database)
    host.notifier.tenant_loader(lambda: None)
    upgrade(host, "--tenant=red", f"--schema={red.schema}")
    with host.notifier.tenant(red):
        assert_opens(host, served)


def test_database_for_each_tenant(site, new_database):
    served = restore(2, url := new_database("red"))
    upgrade(as_the_default := site(url))
    host = site()
    host.notifier.tenant_loader(lambda: Tenant("red", engine=as_the_default.engine))
    assert_opens(host, served)


@only("psycopg2")
def test_view_or_policy_that_filters_by_tenant(site, database_url):
    served = restore(2, database_url)
    upgrade(host := site())
    for table in personal_tables(host):
        sql(
            database_url,
            f"ALTER TABLE {table} RENAME TO all_{table}; "
            f"ALTER TABLE all_{table} ADD tenant text DEFAULT 'red'; "
            f"CREATE VIEW {table} AS SELECT * FROM all_{table} WHERE tenant = {TENANT_NOW}",
        )
    host.notifier.tenant_loader(lambda: Tenant("red", schema="public"))
    assert_opens(
        host, served, lambda session: session.execute(sa.text("SET LOCAL app.tenant = red"))
    )


@only("psycopg2")
def test_schema_translate_map_with_the_tenant_in_each_id(site, database_url):
    served = restore(2, database_url)
    sql(database_url, "UPDATE notifications SET user_id = 'red:' || user_id; CREATE SCHEMA red")
    upgrade(host := site())
    host.notifier.tenant_loader(lambda: "red")
    options = {"schema_translate_map": {None: "red"}}
    assert_opens(host, served, lambda session: session.connection(execution_options=options))


@only("psycopg2")
@pytest.mark.parametrize("moved", [False, True])
def test_schema_translate_map_on_the_whole_engine(site, database_url, moved):
    served = restore(2, database_url)
    sql(database_url, "CREATE SCHEMA app")
    host = site(engine={"execution_options": {"schema_translate_map": {None: "app"}}})
    for table in set(sa.inspect(host.engine).get_table_names()) if moved else ():
        sql(database_url, f"ALTER TABLE {table} SET SCHEMA app")
    upgrade(host)
    assert_opens(host, served)
