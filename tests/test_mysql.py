"""What is particular to MySQL and MariaDB. The rest of the suite runs on them too."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pymysql
import pytest
import sqlalchemy as sa

from notifications import Actor, ConfigurationError
from notifications.testing import run_due

from .support.commands import run
from .support.host import Host
from .support.mariadb import QUICK, new_server
from .support.postgres import sql, with_url
from .support.system import PATIENCE, wait_until

pytestmark = pytest.mark.databases("pymysql")
both_drivers = pytest.mark.databases("pymysql", "mysqldb")
AS_1 = {"X-User": "1"}
SETTINGS = "SELECT @@wait_timeout, @@autocommit"


@pytest.fixture
def in_background():
    with ThreadPoolExecutor(8) as pool:
        yield pool.submit


def wait_for_waiters(host, count=1):
    waiting = (
        "SELECT count(*) FROM information_schema.processlist "
        "WHERE db = database() AND info LIKE '%FOR UPDATE%' AND id <> connection_id()"
    )
    wait_until(lambda: sql(host.url, waiting) == [(count,)], "writers to wait for the lock")


def send_while_others_wait(host, in_background, tune, title, others):
    """They queue up between its taking the lock and its writes. Every one of them must commit."""
    tune({"statements in a trip": 1})
    is_first, sends = threading.Lock(), []

    @sa.event.listens_for(host.engine, "before_cursor_execute")
    def let_others_queue_up(connection, cursor, statement, *rest):
        if statement.startswith("INSERT") and is_first.acquire(blocking=False):
            sends.extend(in_background(host.call, "notify", 1, title) for _ in range(others))
            wait_for_waiters(host, min(others, 8))

    host.call("notify", 1, title)
    assert [each.exception() for each in sends] == [None] * others


class Pause:
    """Stops the next commit once our writes are done, and while it still holds the lock."""

    def __init__(self, host, fails=False):
        self.reached, self.go_on = threading.Event(), threading.Event()

        @sa.event.listens_for(host.engine, "commit")
        def pause(connection):
            if not self.reached.is_set():
                self.reached.set()
                assert self.go_on.wait(PATIENCE)
                if fails:
                    connection.connection.rollback()
                    raise RuntimeError


def doctor(host):
    return run(host.app, "doctor").output


@both_drivers
@pytest.mark.parametrize("charset", ["latin1", "utf8"])
def test_connection_that_cannot_carry_emoji_is_refused_at_the_call(host, make_host, charset):
    narrow = make_host(with_url(host.url, query={"charset": charset}))
    with narrow.app.app_context():
        narrow.db.session.add(narrow.Order())
        for call in (lambda: narrow.notifier.notify(1, "😀"), lambda: narrow.notifier.inbox(1)):
            with pytest.raises(ConfigurationError, match="charset=utf8mb4"):
                call()
        narrow.db.session.commit()
    assert sql(host.url, "SELECT count(*) FROM orders") == [(1,)]
    assert re.search(r"FAIL +database .*character set", doctor(narrow))


@both_drivers
@pytest.mark.parametrize("mode", ["", "ANSI,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES"])
def test_any_sql_mode(make_host, serve, mode):
    host = make_host(engine={"connect_args": {"sql_mode": mode}} if mode else {})
    host.notifier.add_type("like", group=True)
    text = "\\'\"%s :key 😀"
    stream = serve(host.app).live_stream(1)
    for key in (text, "other"):
        host.call("notify_many", [1, text], text, type="like", key=key, actor=Actor(9, key))
    host.call("remove", text, key="other")
    [item] = host.items(text)
    assert (item.title, item.key, item.actors[0]["name"], item.count) == (text, text, text, 1)
    assert stream.titles(1) == [text]


@pytest.mark.mariadb_only
def test_url_that_begins_with_mariadb(database_url, make_host):
    host = make_host(with_url(database_url, drivername="mariadb+pymysql"))
    host.send("Ann", "😀")
    assert host.items("ann") == [] and "0 failed" in doctor(host)


def test_another_driver_is_refused_with_the_two_that_work(database_url):
    host = Host(with_url(database_url, drivername="mysql+cymysql"), engine={"module": pymysql})
    with pytest.raises(ConfigurationError, match=r"cymysql.*pymysql.*mysqldb"):
        host.call("notify", 1, "a")


def test_replay_sees_past_a_snapshot_that_came_back_to_the_pool(host, make_host, serve):
    pool = {"pool_reset_on_return": None, "pool_size": 1, "max_overflow": 0}
    lax = make_host(engine=pool, background=False)
    # A query in the loader brings in the session, which would end the snapshot.
    lax.notifier.user_loader(lambda: 1)
    server = serve(lax.app)
    live = server.live_stream(1)
    with closing(lax.engine.raw_connection()) as pooled:
        pooled.cursor().execute("SELECT count(*) FROM notifications")
    host.send(1, "after the snapshot")
    assert live.titles(1) == ["after the snapshot"]  # so it won't reach the next one live
    assert server.stream(1, "start").titles(1) == ["after the snapshot"]


@both_drivers
def test_workers_that_all_call_create_all_as_they_start(database_url, stack, in_background):
    workers = [stack.enter_context(closing(Host(database_url))) for _ in range(4)]
    together = threading.Barrier(4, timeout=PATIENCE)
    for worker in workers:  # each has found the tables missing before any creates one
        sa.event.listen(worker.db.metadata, "before_create", lambda *args, **kw: together.wait())
        worker.db.metadata.remove(worker.Order.__table__)
    for created in [in_background(worker.create_tables) for worker in workers]:
        created.result()
    assert "ok    tables" in run(workers[0].app, "doctor").output


def test_second_writer_waits_for_the_first_ones_commit(host, server, in_background):
    stream = server.live_stream(1)
    pause = Pause(host)
    first = in_background(host.call, "notify", 1, "first")
    assert pause.reached.wait(PATIENCE)
    second = in_background(host.call, "notify", 1, "second")
    wait_for_waiters(host)
    assert host.titles(1) == []
    pause.go_on.set()
    first.result(), second.result()
    assert stream.titles(2) == host.titles(1) == ["first", "second"]


def test_rollback_of_the_very_first_writer_deadlocks_nobody(host, server, in_background):
    stream = server.live_stream(1)
    pause = Pause(host, fails=True)
    first = in_background(host.call, "notify", 1, "rolled back")
    assert pause.reached.wait(PATIENCE)
    others = [in_background(host.call, "notify", 1, "kept") for _ in range(4)]
    wait_for_waiters(host, 4)
    pause.go_on.set()
    assert isinstance(first.exception(), RuntimeError)
    assert [each.exception() for each in others] == [None] * 4
    assert stream.titles(4) == ["kept"] * 4


def test_first_wakeup_deadlocks_nobody_who_waits_for_the_lock(host, in_background, tune):
    send_while_others_wait(host, in_background, tune, "a", others=3)
    assert host.titles(1) == ["a"] * 4


def test_frozen_writer_loses_the_lock(host, in_background, tune):
    tune({"frozen MySQL writer": 1})
    pause = Pause(host)
    frozen = in_background(host.call, "notify", 1, "frozen")
    assert pause.reached.wait(PATIENCE)
    host.send(1, "next")
    assert not frozen.done()
    pause.go_on.set()
    assert isinstance(frozen.exception(), sa.exc.DBAPIError) and host.titles(1) == ["next"]


@both_drivers
def test_autocommit_holds_the_lock_and_stores_all_or_nothing(make_host, in_background):
    host = make_host(engine={"isolation_level": "AUTOCOMMIT"})
    pause = Pause(host)
    first = in_background(host.call, "notify", 1, "first")
    assert pause.reached.wait(PATIENCE) and host.titles(1) == []
    pause.go_on.set()
    first.result()
    sql(host.url, "DROP TABLE sse_notifications_preferences")
    with host.app.app_context(), pytest.raises(sa.exc.DBAPIError):
        host.notifier.notify(1, "with the failure")
        host.notifier.forget(2)
        host.db.session.commit()
    assert host.titles(1) == ["first"]


@both_drivers
@pytest.mark.parametrize("level", ["REPEATABLE READ", "AUTOCOMMIT"])
def test_hosts_settings_come_back(make_host, level):
    host = make_host(engine={"isolation_level": level, "pool_size": 1, "max_overflow": 0})

    def settings(connection=None):
        if connection is not None:
            return connection.exec_driver_sql(SETTINGS).one()
        with host.engine.connect() as pooled:
            return settings(pooled)

    before = settings()
    host.send(1, "a")
    assert settings() == before
    assert "0 failed" in doctor(host) and settings() == before  # which locks, and rolls back
    with host.engine.connect() as kept, host.app.app_context():
        host.db.session.registry.set(sa.orm.Session(kept))
        host.notifier.notify(1, "b")
        host.db.session.commit()
        assert settings(kept) == before
    assert host.titles(1) == ["a", "b"]


@both_drivers
def test_commit_that_fails_before_its_first_statement_restores_no_old_settings(make_host):
    host = make_host(engine={"pool_size": 1, "max_overflow": 0}, background=False)
    host.send(1, "a")
    with host.engine.connect() as connection:
        connection.exec_driver_sql("SET wait_timeout = 77")

    @sa.event.listens_for(host.engine, "before_cursor_execute")
    def refuse(connection, cursor, statement, *rest):
        if "@sse_notifications" in statement:
            raise RuntimeError

    with pytest.raises(RuntimeError):
        host.call("notify", 1, "b")
    with host.engine.connect() as connection:
        assert connection.exec_driver_sql(SETTINGS).one() == (77, 0)


@both_drivers
@pytest.mark.mariadb_only
def test_plain_call_takes_the_lock_and_writes_in_one_round_trip(make_host, tune):
    tune({"types' reread": 600, "MySQL's expiry": 600})
    host, trips = make_host(engine={"pool_size": 1}, background=False), []
    host.call("notify", 1, "a")
    host.internals.forget_copies()
    sa.event.listen(host.engine, "before_cursor_execute", lambda *args: trips.append(args[2]))
    host.call("notify", 1, "b")
    _settings, trip = trips
    assert "FOR UPDATE" in trip and host.titles(1) == ["a", "b"]


@pytest.mark.parametrize("strict", [False, True], ids=["", "innodb_snapshot_isolation"])
def test_writer_with_an_old_snapshot_merges_and_marks_what_is_there_now(host, make_host, strict):
    is_mariadb = sql(host.url, "SHOW VARIABLES LIKE 'innodb_snapshot_isolation'")
    start = f"SET innodb_snapshot_isolation = {strict:d}" if is_mariadb else "DO 0"
    late = make_host(engine={"connect_args": {"init_command": start}})
    for each in (host, late):
        each.notifier.add_type("like", group=True)

    def like(notify, name, key):
        notify(1, "t", type="like", actor=Actor(name, name), key=key)

    with late.app.app_context():
        assert late.notifier.unread_count(1) == 0  # which takes the snapshot
        with ThreadPoolExecutor() as pool:
            pool.submit(like, lambda *a, **k: host.call("notify", *a, **k), "Ann", "a").result()
            pool.submit(host.send, 2, "plain").result()
        like(late.notifier.notify, "Ann", "a")
        like(late.notifier.notify, "Ann", "b")
        like(late.notifier.notify, "Bo", "c")
        late.notifier.mark_all_read(2)
        late.db.session.commit()
        if is_mariadb:
            kept = late.db.session.scalar(sa.text("SELECT @@innodb_snapshot_isolation"))
            assert kept == strict
    assert [(item.count, item.actor_count) for item in host.items(1)] == [(3, 2)]
    assert host.call("unread_count", 2) == 0


def test_old_wakeups_expire_while_others_wait_for_the_lock(host, server, in_background, tune):
    tune({"MySQL's expiry": 0})
    stream = server.live_stream(1)
    host.send(1, "a")
    assert stream.titles(1) == ["a"]
    sql(host.url, "UPDATE notifications_doorbell SET created_at = '2001-01-01'")
    send_while_others_wait(host, in_background, tune, "b", others=39)
    assert stream.titles(40) == ["b"] * 40
    ids = [id for (id,) in sql(host.url, "SELECT id FROM notifications_doorbell ORDER BY id")]
    assert ids == [-1, *range(2, 42)]


def test_merge_of_the_longest_actors_fits_the_default_packet(host):
    host.notifier.add_type("like", group=True)
    actor = Actor("a", "😀" * 255, "/" + "😀" * 2000)
    host.call("notify_many", range(700), "t", type="like", actor=actor)
    assert host.items(699)[0].actors[0]["avatar"] == actor.avatar


def test_read_only_connection_is_refused_at_the_call(host, make_host):
    read_only = {"init_command": "SET SESSION TRANSACTION READ ONLY"}
    with pytest.raises(ConfigurationError, match=r"read-only.*get_bind"):
        make_host(engine={"connect_args": read_only}).call("notify", 1, "a")


@pytest.mark.parametrize(
    ("damage", "check"),
    [
        ("MODIFY title VARCHAR(500) CHARACTER SET latin1 NOT NULL", "storage"),
        ("MODIFY id BIGINT NOT NULL", "ids"),
        ("DROP INDEX idx_notifications_read_at", "indexes"),
        ("notifications_doorbell ENGINE = MyISAM", "storage"),
    ],
)
def test_doctors_advice_mends_a_table(host, damage, check):
    sql(host.url, f"ALTER TABLE {'' if 'ENGINE' in damage else 'notifications'} {damage}")
    [advice] = re.findall(rf"FAIL +{check} .*\n +Fix: Run: (.*)", doctor(host))
    sql(host.url, advice)
    assert "0 failed" in doctor(host)


@both_drivers
def test_hosts_own_tools_read_text_and_tell_every_id_apart(host):
    users = ["3", "ann", "Ann", "ann ", "änn", "😀", "😁"]
    host.notifier.add_type("like", group=True)
    host.call("notify_many", users, "t", type="like", key="k", subject="s", actor=Actor(9, "A"))
    host.call("mute", "3", "s")
    reflected = sa.MetaData()
    reflected.reflect(host.engine)
    with host.engine.connect() as connection:
        for table in (reflected.tables["notifications"], host.db.metadata.tables["notifications"]):
            for user in users:
                query = sa.select(table.c.user_id, table.c.type).where(table.c.user_id == user)
                assert connection.execute(query).all() == [(user, "like")]
        rows = [row for t in reflected.tables.values() for row in connection.execute(t.select())]
    assert bytes not in {type(value) for row in rows for value in row}
    assert sql(host.url, "SELECT subject FROM notifications WHERE user_id = 'ann '") == [("s",)]


@pytest.mark.parametrize("collation", ["utf8mb4_general_ci", "utf8mb4_bin"])
def test_ids_in_a_collation_that_merges_them_are_refused_until_upgraded(host, collation):
    column = f"user_id VARCHAR(255) COLLATE {collation} NOT NULL"
    sql(host.url, f"ALTER TABLE notifications MODIFY {column}")
    with pytest.raises(ConfigurationError, match="flask notifications upgrade"):
        host.items("ann")
    assert re.search(r"FAIL +tables .*older type", report := doctor(host)), report
    assert run(host.app, "upgrade").exit_code == 0 and host.items("ann") == []


def test_doctor_finds_what_is_missing_and_upgrade_adds_it(host):
    sql(host.url, "DROP TABLE sse_notifications_mutes")
    assert re.search(r"FAIL +tables .*sse_notifications_mutes", doctor(host))
    assert run(host.app, "upgrade").exit_code == 0 and "0 failed" in doctor(host)


def test_doctor_names_a_privilege_that_is_lacking(host, make_host, stack):
    name = host.engine.url.database
    account = f"{name}@'127.0.0.1'"
    sql(host.url, f"CREATE USER {account}")
    stack.callback(sql, host.url, f"DROP USER {account}")
    sql(host.url, f"GRANT SELECT, INSERT, UPDATE ON {name}.* TO {account}")
    report = doctor(make_host(with_url(host.url, username=name)))
    assert re.search(r"FAIL +tables .*may not DELETE", report), report


@pytest.mark.parametrize(
    ("level", "word"), [("SERIALIZABLE", "warn"), ("READ UNCOMMITTED", "FAIL")]
)
def test_doctor_names_an_isolation_level_that_does_not_suit(make_host, level, word):
    host = make_host(engine={"isolation_level": level})
    assert re.search(rf"{word} +database +At {level}", doctor(host))


def test_very_first_writer_does_not_wait_for_itself_at_serializable(make_host):
    forever = {"init_command": "SET innodb_lock_wait_timeout = 3600"}
    host = make_host(engine={"isolation_level": "SERIALIZABLE", "connect_args": forever})
    host.send(1, "a")
    assert host.titles(1) == ["a"]


@pytest.mark.databases("mysqldb")
def test_doctor_says_that_mysqlclient_blocks(host):
    assert re.search(r"warn +database +mysqlclient stops", doctor(host))


def test_commit_after_a_swallowed_deadlock_stores_none_of_the_lost_calls(host, in_background):
    sql(host.url, "INSERT INTO orders (id) VALUES (1), (2)")
    update = sa.text("UPDATE orders SET note = 'x' WHERE id = :id")
    with host.app.app_context(), host.engine.begin() as other:
        session = host.db.session
        session.execute(update, {"id": 1})
        host.notifier.notify(1, "about the lost write")
        # The lighter transaction is the one that InnoDB rolls back.
        other.execute(sa.text("INSERT INTO orders (id) VALUES (3), (4), (5), (6)"))
        other.execute(update, {"id": 2})
        waiting = in_background(other.execute, update, {"id": 1})
        with pytest.raises(sa.exc.OperationalError, match="Deadlock"):
            session.execute(update, {"id": 2})
        waiting.result()
        host.notifier.notify(1, "after it")
        session.commit()
    assert host.titles(1) == ["after it"]


@pytest.mark.mariadb_only
def test_commit_after_a_swallowed_snapshot_conflict_stores_none_either(make_host):
    host = make_host(engine={"connect_args": {"init_command": "SET innodb_snapshot_isolation = 1"}})
    sql(host.url, "INSERT INTO orders (id) VALUES (1)")
    with host.app.app_context():
        session = host.db.session
        session.execute(sa.text("INSERT INTO orders (id) VALUES (2)"))
        session.execute(sa.text("SELECT * FROM orders"))
        host.notifier.notify(1, "about the lost write")
        sql(host.url, "UPDATE orders SET note = 'theirs' WHERE id = 1")
        with pytest.raises(sa.exc.OperationalError, match="Record has changed"):
            session.execute(sa.text("UPDATE orders SET note = 'mine' WHERE id = 1"))
        session.commit()
    assert sql(host.url, "SELECT id FROM orders") == [(1,)] and host.titles(1) == []


@pytest.mark.long
def test_commit_after_a_timeout_that_undid_the_transaction_stores_none_either(stack):
    server = stack.enter_context(new_server([*QUICK, "innodb-rollback-on-timeout=1"]))
    start = {"init_command": "SET innodb_lock_wait_timeout = 1"}
    host = stack.enter_context(closing(Host(server.url, engine={"connect_args": start})))
    host.create_tables()
    with host.app.app_context(), host.engine.begin() as other:
        other.execute(sa.text("INSERT INTO orders (id) VALUES (1)"))
        host.db.session.execute(sa.text("INSERT INTO orders (id) VALUES (2)"))
        host.notifier.notify(1, "about the lost write")
        with pytest.raises(sa.exc.OperationalError, match="timeout"):
            host.db.session.execute(sa.text("INSERT INTO orders (id) VALUES (1)"))
        host.db.session.commit()
    assert sql(host.url, "SELECT id FROM orders") == [(1,)] and host.titles(1) == []


def test_sql_safe_updates_fails_nothing_and_stays_on(make_host):
    pool = {"pool_size": 1, "connect_args": {"init_command": "SET sql_safe_updates = 1"}}
    host = make_host(engine=pool)
    host.notifier.add_type("like", group=True)
    host.notifier.action("invite", "accept")(lambda user_id, item: None)
    host.call("notify_many", [1, 2], "t", type="like", key="k", subject="s", actor=Actor(3, "A"))
    host.call("mute", 1, "s", "A")
    click = {"id": host.send(1, "t", type="invite")[0], "action": "accept"}
    reply = host.app.test_client().post("/notifications/items/act", json=click, headers=AS_1)
    assert reply.status_code == 200
    host.call("forget", 3)
    host.call("retract", subject="s")
    assert run(host.app, "prune", "--older-than", "0").exit_code == 0 and "0 failed" in doctor(host)
    with host.engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT @@sql_safe_updates")) == 1
    assert host.titles(1) == host.titles(2) == []


@pytest.mark.mariadb_only
def test_long_list_is_never_made_a_join_that_may_lock_the_whole_table(make_host):
    host, later = make_host(background=False), datetime.now(timezone.utc) + timedelta(hours=1)
    plans = []

    def explain(connection, cursor, statement, values, *rest):
        if len(values) >= 1000 and not statement.startswith("INSERT"):
            cursor.execute(f"EXPLAIN {statement}", values)
            plans.append({row[1] for row in cursor.fetchall()})

    host.call("notify_many", range(2000), "t", deliver_at=later)
    ids = host.send("heavy", *["t"] * 1100)
    sa.event.listen(host.engine, "before_cursor_execute", explain)
    run_due(host.app, later + timedelta(hours=1))
    host.call("mark_read", "heavy", ids)
    assert "Deleted 1,100" in run(host.app, "prune", "--older-than=0", "--batch-size=5000").output
    # Such a join shows as MATERIALIZED or DERIVED.
    assert plans and all(kinds <= {"SIMPLE", "PRIMARY", "DEPENDENT SUBQUERY"} for kinds in plans)
    assert sql(host.url, "SELECT count(*) FROM notifications") == [(2000,)]
