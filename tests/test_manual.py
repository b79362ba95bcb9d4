"""The manual's recipes, run as they are printed."""

from types import SimpleNamespace

import flask
import pytest
import sqlalchemy as sa
from jinja2 import DictLoader

from notifications import InvalidNotification, Notifications

from .support.host import close_app
from .support.manual import blocks
from .support.postgres import sql

only = pytest.mark.databases
USER = SimpleNamespace(id=1, is_authenticated=True)


def execute(host, code, **names):
    ours = {"app": host.app, "db": host.db, "notifier": host.notifier, "current_user": USER}
    exec(code, {**vars(flask), **ours, **names})


@only("sqlite")
def test_inbox_page_pages_and_refuses_a_bad_cursor(host):
    [code] = blocks("sending.md", "Your own inbox page")
    execute(host, code, login_required=lambda view: view, InvalidNotification=InvalidNotification)
    host.app.jinja_loader = DictLoader({"inbox.html": "{{ items|map(attribute='title')|join }}"})
    ids, client = host.send(1, "a", "b"), host.app.test_client()
    assert [client.get(f"/notifications?before={n}").text for n in ("", ids[1])] == ["ba", "a"]
    for before in ("-1", "x", "9" * 30):
        assert client.get(f"/notifications?before={before}").status_code == 400


@only("psycopg2")
def test_tenants_that_share_the_tables_are_live(host, serve):
    sql(host.url, "CREATE SCHEMA acme; CREATE SCHEMA zeta")

    @host.app.before_request
    def choose():
        flask.g.tenant = flask.request.headers["X-User"]
        host.db.session.execute(sa.text(f"SET search_path = {flask.g.tenant}, public"))

    [code] = blocks("tenants.md", "Serve several tenants live")

    def ship():
        with host.app.test_request_context(headers={"X-User": "acme"}):
            host.app.preprocess_request()
            execute(host, code, order=SimpleNamespace(owner_id=1))
            host.db.session.commit()

    ship()
    server = serve(host.app)
    acme, zeta = server.live_stream("acme"), server.live_stream("zeta")
    ship()
    host.send("zeta:1", "zeta's own")
    assert (acme.titles(1), zeta.titles(1)) == (["Your order shipped"], ["zeta's own"])


def test_plain_sqlalchemy(database_url, stack):
    names = {**vars(sa), **vars(sa.orm), "Notifications": Notifications}
    names |= {"app": (app := flask.Flask(__name__)), "DATABASE_URL": database_url}
    exec(*blocks("integration.md", "Without Flask-SQLAlchemy"), names)
    stack.callback(close_app, app)
    names["Base"].metadata.create_all(names["engine"])
    with app.app_context():
        names["notifier"].notify(1, "a")
        names["Session"].commit()
    assert sql(database_url, "SELECT title FROM notifications") == [("a",)]


def test_counter_moves_past_the_ids_that_a_restore_lost(host):
    [code] = blocks("deployment.md", "After a restore or a failover")
    [own] = [part for part in code.split("-- ") if part.lower().startswith(host.engine.name)]
    [before] = host.send(1, "a")
    for statement in own.partition("\n")[2].split(";")[:-1]:
        sql(host.url, statement)
    assert host.send(1, "b")[0] > before + 1_000_000
    assert sql(host.url, "SELECT count(*) FROM notifications") == [(2,)]
