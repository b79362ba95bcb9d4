"""A notification is stored when its transaction commits, and the host's commit is unchanged."""

import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import sqlalchemy as sa

from notifications import ConfigurationError

from .support.internals import LOCK_SPACE, STRIPES, stripe
from .support.postgres import sql, with_url
from .support.system import wait_until

on_postgres = pytest.mark.databases("psycopg2", "psycopg")


@pytest.fixture
def session(host):
    with host.app.app_context():
        yield host.db.session()


@pytest.fixture
def in_background():
    pool = ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)  # after a failure, a call may wait until its database is dropped


def waiting_for_locks(host):
    query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    return sql(host.url, f"{query} AND wait_event_type = 'Lock'")[0][0]


def just_before_commit(session, action):
    """Run `action` after the package's writes, with its locks held. Call it after notify()."""
    sa.event.listen(session.connection(), "commit", action)


def test_rollback_discards_without_a_warning(host, session, caplog):
    host.notifier.notify(1, "rolled back")
    session.rollback()
    host.notifier.notify(1, "kept")
    session.commit()
    session.commit()
    assert (host.titles(1), caplog.messages) == (["kept"], [])


def test_context_that_ends_with_no_commit_discards_and_warns(host, caplog):
    with host.app.app_context():
        host.db.session.commit()
        host.notifier.notify(1, "too late")
    host.send(1, "next")
    assert host.titles(1) == ["next"]
    [record] = caplog.records
    assert record.levelname == "WARNING" and "no commit" in record.message


@pytest.mark.parametrize("rolled_back", [None, "inner", "outer", "session"])
@pytest.mark.not_on_lowest
def test_context_that_ends_in_a_savepoint_warns_unless_rolled_back(host, caplog, rolled_back):
    with host.app.app_context():
        session = host.db.session
        ends = {"session": session, "outer": session.begin_nested()}
        ends["inner"] = session.begin_nested()
        host.notifier.notify(1, "discarded")
        if rolled_back:
            ends[rolled_back].rollback()
    assert host.titles(1) == []
    assert ("Discarded 1 " in caplog.text) == (rolled_back is None)


def test_call_from_after_commit_warns_and_spares_the_commit(host, session, caplog):
    sa.event.listen(session, "after_commit", lambda _: host.notifier.notify(1, "too late"))
    session.add(host.Order())
    session.commit()
    assert host.titles(1) == [] and "after the commit" in caplog.text


def test_savepoints_keep_or_discard_their_own_calls(host, session):
    notify = host.notifier.notify
    notify(1, "before")
    with session.begin_nested():
        notify(1, "released")
    assert host.titles(1) == [], "a release is no commit"
    with suppress(KeyError), session.begin_nested():
        with session.begin_nested():
            notify(1, "released into a rollback")
        notify(1, "rolled back")
        raise KeyError
    session.begin_nested()
    notify(1, "left open")
    session.commit()
    session.commit()  # in SQLAlchemy 1.4, the first only releases the savepoint
    assert host.titles(1) == ["before", "released", "left open"]


def test_failed_flush_in_a_savepoint_discards_only_its_calls(host, session):
    session.execute(sa.insert(host.Order).values(id=1))
    host.notifier.notify(1, "kept")
    with pytest.raises(sa.exc.IntegrityError), session.begin_nested():
        host.notifier.notify(1, "discarded")
        session.add(host.Order(id=1))
    session.commit()
    assert host.titles(1) == ["kept"]


def test_failed_commit_stores_nothing_then_or_later(host, session):
    session.execute(sa.insert(host.Order).values(id=1))
    host.notifier.notify(1, "lost with its order")
    session.add(host.Order(id=1))
    with pytest.raises(sa.exc.IntegrityError):
        session.commit()
    session.rollback()
    session.commit()
    assert host.titles(1) == []


@pytest.mark.parametrize("ending", ["rollback", "close"])
def test_failure_of_our_write_takes_the_hosts_writes_with_it(host, session, ending):
    host.notifier.notify(1, "while the table is there")
    session.commit()
    sql(host.url, "DROP TABLE notifications")
    session.add(host.Order())
    host.notifier.notify(1, "a")
    with pytest.raises(sa.exc.DBAPIError, match="notifications"):
        session.commit()
    getattr(session, ending)()
    session.add(host.Order(note="next"))
    session.commit()
    assert [order.note for order in session.query(host.Order)] == ["next"]


@pytest.mark.parametrize(
    "fault", ["DROP TABLE notifications", "RENAME COLUMN title TO gone", "CHECK"]
)
def test_failed_commits_traceback_has_none_of_the_users_text(host, session, fault):
    host.notifier.silent_sync(1, "while the table is whole")
    session.commit()
    if fault == "CHECK" and host.engine.name == "sqlite":
        fault = (
            "CREATE TRIGGER t BEFORE INSERT ON notifications BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    elif fault == "CHECK":
        fault = "ADD CHECK (title = '')"
    sql(host.url, fault if "notifications" in fault else f"ALTER TABLE notifications {fault}")
    secret = "private".upper()
    host.notifier.notify(1, secret, f"a\n{secret}", url=f"/{secret}", data={"k": secret})
    host.notifier.silent_sync(1, "t", {"k": secret})
    with pytest.raises(sa.exc.DBAPIError) as caught:
        session.commit()
    logged = "".join(traceback.format_exception(caught.value)) + repr(caught.value)
    assert secret not in logged and "notifications" in str(caught.value)


def test_hosts_before_commit_listener_sees_new_objects_and_may_notify(host, session):
    seen = []

    def index(session):
        seen.extend(session.new)
        host.notifier.notify(1, "from the listener")

    host.notifier.notify(1, "from the view")
    sa.event.listen(session, "before_commit", index)
    session.add(order := host.Order())
    session.commit()
    assert seen == [order]
    assert host.titles(1) == ["from the view", "from the listener"]


@pytest.mark.parametrize("name", ["before_commit", "before_flush", "after_flush", "after_insert"])
def test_first_call_may_come_from_a_listener_inside_the_commit(host, session, name):
    target = host.Order if name == "after_insert" else host.db.session
    sa.event.listen(target, name, lambda *args: host.notifier.notify(1, name))
    session.add(host.Order())
    session.commit()
    assert host.titles(1) == [name]


def test_commit_with_nothing_pending_runs_no_sql_of_ours(host, session):
    host.notifier.notify(1, "earlier")
    session.commit()
    statements = []
    sa.event.listen(host.engine, "before_cursor_execute", lambda *a: statements.append(a[2]))
    with suppress(KeyError), session.begin_nested():
        host.notifier.notify(1, "rolled back")
        raise KeyError
    session.add(host.Order())
    session.commit()
    assert [s.split()[0] for s in statements] == ["SAVEPOINT", "ROLLBACK", "INSERT"]


def test_reads_do_not_flush_the_host(host, session):
    session.add(order := host.Order())
    assert host.notifier.unread_count(1) == 0
    assert list(session.new) == [order]


def test_two_phase_session_is_refused_at_the_call(host, session):
    session.twophase = True
    with pytest.raises(ConfigurationError, match="twophase"):
        host.notifier.notify(1, "a")


def test_autocommit_engine_stores_at_the_commit_only(make_host):
    host = make_host(engine={"isolation_level": "AUTOCOMMIT"})
    with host.app.app_context():
        host.notifier.notify(1, "rolled back")
        host.db.session.rollback()
    host.send(1, "a", "b")
    assert sql(host.url, "SELECT title FROM notifications ORDER BY id") == [("a",), ("b",)]


@pytest.mark.databases("sqlite")
def test_sqlite_driver_in_its_newer_transaction_modes(make_host):
    modes = [{"isolation_level": None}]
    if sys.version_info >= (3, 12):
        modes += [{"autocommit": True}, {"autocommit": False}]
    for number, mode in enumerate(modes, 1):
        host = make_host(engine={"connect_args": mode})
        host.send(1, "a")
        assert sql(host.url, "SELECT count(*) FROM notifications") == [(number,)]
        refuse = "BEFORE INSERT ON notifications BEGIN SELECT RAISE(ABORT, 'no'); END"
        sql(host.url, f"CREATE TRIGGER refuse {refuse}")
        with pytest.raises(sa.exc.IntegrityError):
            host.send(1, "refused")
        sql(host.url, "DROP TRIGGER refuse")  # which needs the lock


@on_postgres
@pytest.mark.parametrize("side", ["server", "client"])
def test_encoding_that_could_fail_the_commit_is_refused_at_the_call(make_host, host, stack, side):
    url = with_url(host.url, query={"client_encoding": "latin1" if side == "client" else "utf8"})
    if side == "server":
        name = f"{host.engine.url.database}_latin"
        sql(host.url, f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
        stack.callback(sql, host.url, f"DROP DATABASE {name} WITH (FORCE)")
        url = with_url(url, database=name)
    narrow = make_host(url)
    with narrow.app.app_context():
        narrow.db.session.add(narrow.Order())
        with pytest.raises(ConfigurationError, match=f"{side}_encoding is LATIN1"):
            narrow.notifier.notify(1, "한글")
        narrow.db.session.commit()
    assert sql(url, "SELECT count(*) FROM orders") == [(1,)]


@on_postgres
def test_autocommit_holds_the_lock_across_the_insert(make_host):
    host = make_host(engine={"isolation_level": "AUTOCOMMIT"})
    held = "(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"
    sql(host.url, f"CREATE FUNCTION held() RETURNS bigint LANGUAGE sql AS $${held}$$")
    sql(host.url, "ALTER TABLE notifications ADD CHECK (held() > 0)")
    host.send(1, *["more than one round trip's worth"] * 50)
    assert len(host.ids(1)) == 50


@on_postgres
@pytest.mark.parametrize("second", ["notify", "mark_all_read", "forget"])
def test_writer_waits_for_an_uncommitted_id_of_the_same_user(host, session, in_background, second):
    args = (1, "second") if second == "notify" else (1,)
    later = []

    def race(connection):
        later.append(in_background(host.call, second, *args))
        wait_until(lambda: later[0].done() or waiting_for_locks(host))
        assert not later[0].done(), "it passed over an id that is yet to be seen"
        assert stripe("1") != stripe("2")
        if second != "forget":  # which may reach any inbox, and so takes every lock
            in_background(host.send, 2, "another stripe does not wait").result()

    host.notifier.notify(1, "first")
    just_before_commit(session, race)
    session.commit()
    later[0].result()
    expected = {"notify": ["first", "second"], "mark_all_read": ["first"], "forget": []}
    assert host.titles(1) == expected[second]


@on_postgres
def test_requests_that_wait_for_one_users_rows_leave_room_for_anothers(host, server, in_background):
    ids = host.send(1, "a") + host.send(2, "b")

    def mark(user):
        return server.post("/notifications/read", user, json={"ids": ids}).json()

    with host.engine.connect() as job:
        job.execute(sa.text("SELECT * FROM notifications WHERE user_id = '1' FOR UPDATE"))
        blocked = [in_background(mark, 1) for _ in range(3)]
        wait_until(lambda: host.logins == 3 and waiting_for_locks(host))
        assert mark(2) == {"unread": 0} and waiting_for_locks(host) == 1
    assert [each.result() for each in blocked] == [{"unread": 0}] * 3


def test_stripes_are_the_same_in_every_release():
    assert [stripe(user) for user in ("1", "2", "é")] == [55, 13, 62]
    assert (STRIPES, LOCK_SPACE) == (64, 1852798057)


@on_postgres
def test_recipients_in_opposite_orders_do_not_deadlock(host, session, in_background):
    # The middle stripe is held, so that both writers are under way when it is let go.
    low, middle, high = sorted(["1", "2", "3"], key=stripe)
    writers = []

    def race(connection):
        for order in ([low, middle, high], [high, middle, low]):
            writers.append(in_background(host.call, "notify_many", order, "all"))
        wait_until(lambda: waiting_for_locks(host) == 2)
        held = "SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND granted AND database ="
        ours = "(SELECT oid FROM pg_database WHERE datname = current_database())"
        assert (stripe(high),) not in sql(host.url, f"{held} {ours}")

    host.notifier.notify(middle, "first")
    just_before_commit(session, race)
    session.commit()
    for writer in writers:
        writer.result()
    assert host.titles(middle) == ["first", "all", "all"]


@on_postgres
def test_deferred_foreign_key_is_checked_before_we_lock(host, session, in_background):
    sql(host.url, "INSERT INTO orders VALUES (1)")
    sql(host.url, "CREATE TABLE lines (o int REFERENCES orders DEFERRABLE INITIALLY DEFERRED)")

    def add_line():
        with host.app.app_context():
            host.db.session.execute(sa.text("INSERT INTO lines VALUES (1)"))
            host.notifier.notify(1, "line")
            host.db.session.commit()

    session.execute(sa.text("SELECT * FROM orders FOR UPDATE"))
    other = in_background(add_line)
    wait_until(lambda: waiting_for_locks(host))
    host.notifier.notify(1, "order")
    session.commit()
    other.result()
    assert host.titles(1) == ["order", "line"]


@on_postgres
def test_deferred_constraint_stays_deferred_until_the_commit(host, session):
    sql(host.url, "CREATE TABLE lines (o int REFERENCES orders DEFERRABLE INITIALLY DEFERRED)")
    host.notifier.notify(1, "repaired by the last flush")
    session.execute(sa.text("INSERT INTO lines VALUES (1)"))
    session.add(host.Order(id=1))
    session.commit()
    host.notifier.notify(1, "broken")
    session.execute(sa.text("INSERT INTO lines VALUES (2)"))
    with pytest.raises(sa.exc.IntegrityError, match=r"Key \(o\)=\(2\)"):
        session.commit()
    session.rollback()
    assert host.titles(1) == ["repaired by the last flush"]


@on_postgres
def test_frozen_writer_loses_its_stripe(host, session, in_background, tune):
    tune({"frozen writer": 1})

    def freeze(connection):
        tune({"frozen writer": 10})
        in_background(host.send, 1, "behind it").result(timeout=20)

    host.notifier.notify(1, "frozen")
    just_before_commit(session, freeze)
    with pytest.raises(sa.exc.DBAPIError):
        session.commit()
    session.rollback()
    assert host.titles(1) == ["behind it"]


@on_postgres
@pytest.mark.parametrize(("hosts", "ours"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commit_is_durable_and_the_hosts_setting_comes_back(host, session, hosts, ours):
    show = sa.text("SHOW synchronous_commit")
    session.execute(sa.text(f"SET synchronous_commit = {hosts}"))
    seen = []
    host.notifier.notify(1, "a")
    just_before_commit(session, lambda connection: seen.append(connection.scalar(show)))
    session.commit()
    assert [*seen, session.scalar(show)] == [ours, hosts]


@on_postgres
@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_writer_with_an_old_snapshot_keeps_order_and_a_true_count(make_host, serve, level):
    host = make_host(engine={"isolation_level": level})
    old = host.send(1, "old")
    stream = serve(host.app).live_stream(1)
    with host.app.app_context():
        host.db.session.execute(sa.text("SELECT 1"))
        host.send(1, "during")
        assert stream.titles(1) == ["during"]
        host.notifier.notify(1, "from the snapshot")
        host.notifier.mark_read(1, old)
        with suppress(sa.exc.OperationalError):
            host.db.session.commit()
        host.db.session.rollback()
    if level == "SERIALIZABLE" and len(host.ids(1)) == 2:  # retried, as any commit there may be
        host.send(1, "from the snapshot")
        host.call("mark_read", 1, old)
    assert stream.titles(1) == ["from the snapshot"]
    assert stream.next().data == {"type": "inbox", "unread": 2}


@pytest.mark.databases("psycopg2")
def test_broadcast_to_the_limit_commits(host):
    host.call("notify_many", range(100_000), "all")
    assert sql(host.url, "SELECT count(DISTINCT user_id) FROM notifications") == [(100_000,)]


def test_rollback_of_a_savepoint_on_the_connection_discards_its_calls(host, session):
    session.add(host.Order())
    session.flush()
    connection, notify = session.connection(), host.notifier.notify
    notify(1, "before")
    outer = connection.begin_nested()
    with connection.begin_nested():
        notify(1, "released into one that is rolled back")
    notify(1, "in it")
    outer.rollback()
    with connection.begin_nested():
        notify(1, "kept")
        inner = connection.begin_nested()
        with session.begin_nested():
            notify(1, "in the session's own, inside one that is rolled back")
        inner.rollback()
    notify(1, "after")
    session.commit()
    assert host.titles(1) == ["before", "kept", "after"]
