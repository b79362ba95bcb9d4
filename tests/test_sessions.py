"""Sessions that route, that don't begin by themselves, or that are not db.session."""

import re
from contextlib import suppress

import pytest
import sqlalchemy as sa
from flask import render_template_string, request

from notifications import ConfigurationError
from notifications.testing import capture

from .support.commands import run
from .support.postgres import is_mysql, sql, with_url

only = pytest.mark.databases
AS_1 = {"X-User": "1"}
READ_ONLY = {"options": "-c default_transaction_read_only=on"}
ROUTERS = {
    "flushes, Update and Delete": lambda session, clause: (
        session._flushing or isinstance(clause, (sa.sql.Update, sa.sql.Delete))
    ),
    "flushes": lambda session, clause: session._flushing,
    "statements": lambda session, clause: isinstance(clause, sa.sql.dml.UpdateBase),
}


def route(host, leader, replica, is_write):
    class Routing(host.db.session.session_factory.class_):
        def get_bind(self, mapper=None, clause=None, **kwargs):
            return leader if mapper or is_write(self, clause) else replica

    host.db.session.session_factory.class_ = Routing


@pytest.fixture
def lagging(host, make_host, database, new_database, tmp_path):
    """A read-only engine on tables that never get a row."""
    if database == "sqlite":
        replica = make_host(f"sqlite:///{tmp_path}/replica.db")
        replica.engine.dispose()
        sa.event.listen(replica.engine, "connect", lambda c, _: c.execute("PRAGMA query_only = 1"))
        return replica
    if is_mysql(host.url):
        url = make_host(new_database("replica")).url
        options = {"init_command": "SET SESSION TRANSACTION READ ONLY"}
    else:
        sql(host.url, "CREATE SCHEMA replica")
        url = with_url(host.url, query={"options": "-csearch_path=replica"})
        make_host(url)
        options = {"options": f"{READ_ONLY['options']} -csearch_path=replica"}
    return make_host(url, engine={"connect_args": options})


@pytest.mark.parametrize("router", ROUTERS)
def test_writes_and_positions_come_from_the_leader(host, lagging, serve, router):
    route(host, host.engine, lagging.engine, ROUTERS[router])
    with host.app.app_context():
        host.db.session.add(host.Order())
        host.notifier.notify(1, "a")
        host.db.session.commit()
    [id] = host.ids(1)
    with host.app.test_request_context(headers=AS_1):
        assert render_template_string("{{ notification_options().cursor }}") == str(id)
    server = serve(host.app)
    stream = server.stream(1)
    assert [(event.data, event.id) for event in stream.take(2)] == [
        ({"unread": 1}, None),
        ({}, str(id)),
    ]
    assert server.post("/notifications/read", 1, json={"up_to": id}).json() == {"unread": 0}
    assert stream.next().data == {"type": "inbox", "unread": 0}


def test_default_database_that_is_the_replica_is_live_too(host, lagging, serve):
    route(lagging, host.engine, lagging.engine, ROUTERS["flushes, Update and Delete"])
    stream = serve(lagging.app).live_stream(1)
    lagging.call("notify", 1, "a")
    assert stream.titles(1) == host.titles(1) == ["a"]


def test_second_engine_on_the_same_database_is_live(host, make_host, serve):
    other = make_host().engine
    route(host, other, other, ROUTERS["flushes"])
    stream = serve(host.app).live_stream(1)
    host.send(1, "a")
    assert stream.titles(1) == ["a"]


@only("psycopg2", "psycopg")
def test_read_only_connection_is_refused_at_the_call_unless_made_writable(make_host):
    make_host()
    host = make_host(engine={"connect_args": READ_ONLY})
    with pytest.raises(ConfigurationError, match=r"read-only.*get_bind"):
        host.call("notify", 1, "a")
    with host.app.app_context():
        host.db.session.execute(sa.text("SET TRANSACTION READ WRITE"))
        host.notifier.notify(1, "b")
        host.db.session.commit()
    assert host.titles(1) == ["b"]


def test_doctor_writes_where_the_session_would(host, lagging):
    route(host, host.engine, lagging.engine, lambda session, clause: False)
    assert re.search("(?i)FAIL +(session|tables) .*read.?only", run(host.app, "doctor").output)


def use_every_route(client, ids):
    def post(route, **body):
        reply = client.post(f"/notifications/{route}", json=body, headers=AS_1)
        assert reply.status_code == 200, reply.text
        assert client.get("/notifications/badge", headers=AS_1).json == reply.json
        return reply.json["unread"]

    assert len(client.get("/notifications/items", headers=AS_1).json["items"]) == 3
    assert post("read", up_to=ids[1]) == 1
    assert post("unread", ids=[ids[0], ids[2], 999]) == 2
    assert post("read", ids=ids[:2]) == 1
    assert post("remove", ids=ids[1:]) == 0
    assert post("read", ids=[]) == 0


@pytest.mark.parametrize("begins", ["never", "in before_request"])
@pytest.mark.not_on_lowest
def test_autobegin_off(host, serve, begins, caplog):
    ids = host.send(1, "a", "b", "c")
    host.db.session.session_factory.configure(autobegin=False)
    host.notifier.user_loader(lambda: request.headers.get("X-User"))
    if begins == "in before_request":
        host.app.before_request(lambda: host.db.session.begin() and None)
        host.app.teardown_request(lambda error: host.db.session.commit())
    use_every_route(host.app.test_client(), ids)
    stream = serve(host.app).live_stream(1)
    with capture(host.app) as captured:
        assert run(host.app, "send", "1", "sent", "--key", "k").output == "Sent to user 1.\n"
    assert stream.titles(1) == [captured.notifications[0].title]
    assert run(host.app, "doctor").exit_code == 0
    assert [record.message for record in caplog.records if record.name != "werkzeug"] == []


@pytest.mark.not_on_lowest
def test_with_autobegin_off_reads_leave_the_session_as_it_was(host):
    host.send(1, "a")
    host.db.session.session_factory.configure(autobegin=False, expire_on_commit=False)
    host.notifier.user_loader(lambda: 1)
    with host.app.app_context(), host.app.test_request_context():
        with host.db.session.begin():
            host.db.session.add(order := host.Order(note="loaded"))
        assert render_template_string("{{ notification_options().unread }}") == "1"
        assert host.notifier.inbox(1).unread == host.notifier.unread_count(1) == 1
        assert order.note == "loaded" and not host.db.session().in_transaction()


def test_request_inside_with_session_begin_is_the_hosts_to_commit(host):
    ids = host.send(1, "a", "b", "c")
    host.wrap_requests()
    client = host.app.test_client()
    failed = client.post("/notifications/remove?fail", json={"ids": ids}, headers=AS_1)
    assert failed.status_code == 500
    assert (host.ids(1), sql(host.url, "SELECT * FROM orders")) == (ids, [])
    use_every_route(client, ids)
    assert sql(host.url, "SELECT count(*) FROM orders") == [(11,)]


@pytest.mark.parametrize("wrapped", [False, True])
def test_mark_all_read_commits_in_steps_but_the_call_is_atomic(host, tune, wrapped):
    tune({"rows in a user's commit": 4})
    ids = host.send(1, *"abcdefghij")
    host.send(2, "another user's")
    if wrapped:
        host.wrap_requests()
    seen = []

    @sa.event.listens_for(host.engine, "checkin")
    def count_what_others_see(*args):
        seen.append(sql(host.url, "SELECT count(*) FROM notifications WHERE read_at IS NULL")[0][0])

    reply = host.app.test_client().post(
        "/notifications/read", json={"up_to": ids[-2]}, headers=AS_1
    )
    assert reply.json == {"unread": 1}
    assert set(seen) - {11} == {7, 3, 2}
    host.call("mark_unread", 1, ids)
    seen.clear()
    host.call("mark_read", 1, up_to=ids[-1])
    assert seen == [1]


@only("sqlite")
def test_request_that_holds_sqlites_lock_marks_all_in_its_own_transaction(host, tune):
    tune({"rows in a user's commit": 2, "sqlite lock": 0})
    ids = host.send(1, *"abcde")
    host.wrap_requests()
    host.app.before_request(lambda: host.db.session.execute(sa.insert(host.Order)) and None)
    reply = host.app.test_client().post(
        "/notifications/read", json={"up_to": ids[-2]}, headers=AS_1
    )
    assert reply.json["unread"] == host.call("unread_count", 1) == 1


@pytest.mark.parametrize("event", ["after_insert", "before_flush", "after_flush", "before_commit"])
@pytest.mark.parametrize("kept", [True, False])
def test_call_from_another_sessions_event_goes_with_that_session(host, event, kept):
    with host.app.app_context(), sa.orm.Session(host.engine) as other:
        target = host.Order if event == "after_insert" else other
        sa.event.listen(target, event, lambda *args: host.notifier.notify(1, "from the event"))
        if not kept:
            sa.event.listen(other, "before_commit", lambda session: session.flush() or 1 / 0)
        other.add(host.Order())
        with suppress(ZeroDivisionError):
            other.commit()
        other.rollback()
        assert host.titles(1) == ["from the event"] * kept
        host.notifier.notify(1, "the request's own")
        host.db.session.commit()
    assert host.titles(1) == ["from the event"] * kept + ["the request's own"]


def test_call_after_another_sessions_flush_or_commit_is_the_requests_own(host):
    with host.app.app_context(), sa.orm.Session(host.engine) as other:
        sa.event.listen(other, "after_commit", lambda session: host.notifier.notify(1, "committed"))
        other.add(host.Order())
        other.flush()
        host.notifier.notify(1, "flushed")
        other.commit()
        assert host.titles(1) == []
        host.db.session.commit()
    assert host.titles(1) == ["flushed", "committed"]


@pytest.mark.parametrize("bound", ["elsewhere", "by model"])
@pytest.mark.parametrize("ending", ["commit", "rollback", "close", "savepoint"])
def test_event_of_a_session_that_cannot_write_ours_waits_for_db_session(
    host, make_host, bound, ending
):
    there = make_host("sqlite://") if bound == "elsewhere" else host
    other = sa.orm.Session(binds={there.Order: there.engine})
    sa.event.listen(there.Order, "after_insert", lambda *args: host.notifier.notify(1, "a"))
    with host.app.app_context(), other:
        savepoint = other.begin_nested()
        other.add(there.Order())
        other.flush()
        if ending == "savepoint":
            savepoint.rollback()
        getattr(other, ending, other.commit)()
        host.db.session.commit()
    assert host.titles(1) == ["a"] * (ending == "commit")


def test_call_after_another_sessions_commit_has_failed_is_the_requests_own(host):
    with host.app.app_context(), sa.orm.Session(host.engine) as other:
        sa.event.listen(other, "before_commit", lambda session: 1 / 0)
        other.execute(sa.select(1))
        try:
            other.commit()
        except ZeroDivisionError:
            host.notifier.notify(1, "the import failed")
            host.db.session.commit()
    assert host.titles(1) == ["the import failed"]
