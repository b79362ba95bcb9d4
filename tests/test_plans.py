"""Each statement does work in step with its job, also once the planner has statistics.

Work is what the database itself counts: rows that a plan's steps handled, or SQLite's instructions.
"""

import json
import re
from datetime import datetime, timedelta, timezone

import pytest
import sqlalchemy as sa

from notifications import Actor
from notifications.testing import read_stream

from .support.away import Recorder, run_in
from .support.commands import run
from .support.postgres import is_mysql, sql

pytestmark = pytest.mark.long

ROWS, USERS, HEAVY = 60_000, 4000, 20_000
AS_HEAVY = {"X-User": "heavy"}
GROWING = r"[ ._]notifications(_archive|_calls|_outbox|_watches|_mutes|_receipts|_deliveries)? "
DAY = timedelta(days=1)
DIGITS = " UNION ALL ".join(f"SELECT {n} AS d" for n in range(10))
PLACES = ", ".join(f"({DIGITS}) AS p{n}" for n in range(5))
VALUE = " + ".join(f"p{n}.d * {10**n}" for n in range(5))
NUMBERS = f"FROM (SELECT {VALUE} AS n FROM {PLACES}) AS s WHERE n < {{}} ORDER BY n"


def analyze(host, table):
    sql(host.url, f"ANALYZE TABLE {table}" if is_mysql(host.url) else "ANALYZE")


@pytest.fixture
def host(host):
    """Light users, a tenth of whose rows have keys, and one whose unread and orders never meet."""
    insert = 'INSERT INTO notifications (user_id, type, title, data, "key", created_at, read_at)'
    sql(
        host.url,
        f"{insert} SELECT 'heavy', "
        "CASE n % 2 WHEN 0 THEN 'order' ELSE 'like' END, 't', '{}', NULL, '2001-01-01 00:00:00', "
        f"CASE n % 2 WHEN 0 THEN CURRENT_TIMESTAMP END {NUMBERS.format(HEAVY)}",
    )
    text = "char" if is_mysql(host.url) else "text"
    sql(
        host.url,
        f"{insert} SELECT CAST(n % {USERS} AS {text}), 'info', 't', '{{}}', "
        f"CASE WHEN n < {USERS} THEN CAST(n AS {text}) END, CURRENT_TIMESTAMP, NULL "
        + NUMBERS.format(ROWS - HEAVY),
    )
    analyze(host, "notifications")
    return host


@pytest.fixture
def work(host):
    """Runs an action, and returns about how many rows the database handled for it."""
    counts = []
    host.call("unread_count", "nobody")  # a process's first call asks for the format
    host.engine.dispose()
    if host.engine.name == "sqlite":

        @sa.event.listens_for(host.engine, "connect")
        def count_steps(driver, record):
            driver.set_progress_handler(lambda: counts.append(2), 100)

    elif is_mysql(host.url):

        @sa.event.listens_for(host.engine, "checkin")
        def count_reads(driver, record):
            with driver.cursor() as cursor:
                cursor.execute("SHOW SESSION STATUS LIKE 'Handler%'")
                status = {name: int(value) for name, value in cursor.fetchall()}
            # With the entries that the index itself turned down.
            rows = sum(n for name, n in status.items() if name.startswith("Handler_read"))
            rows += status.get("Handler_icp_attempts", 0) - status.get("Handler_icp_match", 0)
            counts.append(rows - record.info.get("rows", 0))
            record.info["rows"] = rows

    else:

        @sa.event.listens_for(host.engine, "before_cursor_execute")
        def explain(connection, cursor, statement, values, *rest):
            if isinstance(values, dict):  # the test's own
                return
            values = list(values)
            for text in statement.split("; "):
                own, values = values[: text.count("%s")], values[text.count("%s") :]
                if re.search(
                    GROWING,
                    text,
                ) and not text.startswith("INSERT"):
                    cursor.execute("SAVEPOINT plan")
                    cursor.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {text}", own)
                    counts.append(rows_handled(cursor.fetchone()[0][0]["Plan"]))
                    cursor.execute("ROLLBACK TO plan")

    def measure(action, *args, **kwargs):
        counts.clear()
        action(*args, **kwargs)
        assert host.engine.name == "sqlite" or counts, "no statement was explained"
        return sum(counts)

    return measure


def rows_handled(step):
    own = step["Actual Rows"] + sum(
        n for name, n in step.items() if name.startswith("Rows Removed")
    )
    return own * step["Actual Loops"] + sum(map(rows_handled, step.get("Plans", ())))


def test_bulk_replace_is_linear_in_its_recipients(host, work):
    for _ in range(2):  # the second finds the rows that the statistics don't know of
        handled = work(host.call, "notify_many", range(5000), "t", key="k", replace=True)
        assert handled < 15 * 5000


def test_heavy_users_lists_counts_and_changes_never_scan(host, work):
    ids, client = host.ids("heavy"), host.app.test_client()
    spread = ids[:: len(ids) // 100]
    # MySQL has one index of what is unread, in which it passes over the user's other types.
    of_other_types = HEAVY // 2 * is_mysql(host.url)
    for most, method, args, kwargs in [
        (100 + of_other_types, "unread_count", [], {"type": "order"}),
        (3500, "unread_count", [], {"type": "like"}),
        (3500, "inbox", [], {}),
        (3500, "inbox", [], {"type": "order"}),
        (3500, "inbox", [], {"unread_only": True}),
        (3500 + of_other_types, "inbox", [], {"type": "order", "unread_only": True}),
        (3500, "inbox", [], {"type": "like", "unread_only": True, "before": ids[99]}),
        (100 + of_other_types, "mark_all_read", [], {"type": "order"}),
        (100, "mark_read", [], {"key": "none"}),
        (1000, "mark_unread", [spread], {}),
        (1000, "mark_read", [spread], {}),
        (1000, "remove", [spread], {}),
    ]:
        handled = work(host.call, method, "heavy", *args, **kwargs)
        assert handled < most, (method, json.dumps(kwargs))
    marking = work(client.post, "/notifications/read", json={"up_to": ids[-1]}, headers=AS_HEAVY)
    assert marking < 10 * HEAVY / 2 and host.call("unread_count", "heavy") == 0


@pytest.mark.databases("sqlite", "pymysql")
def test_heavy_users_stream_reads_little(host, work):
    ids, client = host.ids("heavy"), host.app.test_client()
    for cursor in (ids[-1], ids[-5], ids[0]):
        assert work(read_stream, client, last_event_id=cursor, headers=AS_HEAVY) < 6000


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("made_last", ["unread", "user_id_id"])
def test_what_is_read_costs_nothing_in_a_file_with_no_statistics(host, work, made_last):
    """SQLite rates these two indexes alike, and a host may have made them in either order."""
    name = f"idx_notifications_{made_last}"
    [(creation,)] = sql(host.url, f"SELECT sql FROM sqlite_master WHERE name = '{name}'")
    for statement in (f"DROP INDEX {name}", creation, "DROP TABLE sqlite_stat1"):
        sql(host.url, statement)
    host.notifier.add_channel(chat := Recorder())
    host.notifier.add_type("chat", channels=[chat.name])
    host.call("notify", "heavy", "t", type="chat")
    ids, client = host.ids("heavy"), host.app.test_client()
    host.call("mark_read", "heavy", ids[10:-1])
    host.engine.dispose()
    for action, args, kwargs in [
        (host.call, ["unread_count", "heavy"], {}),
        (host.call, ["unread_count", "heavy"], {"type": "like"}),
        (host.call, ["inbox", "heavy"], {}),
        (host.call, ["inbox", "heavy"], {"unread_only": True}),
        (run_in, [host, 1], {}),  # before any request, which would start a runner to race with
        (read_stream, [client], {"headers": AS_HEAVY}),
        (client.post, ["/notifications/read"], {"json": {"ids": ids[:2]}, "headers": AS_HEAVY}),
        (client.post, ["/notifications/read"], {"json": {"up_to": ids[-1]}, "headers": AS_HEAVY}),
        (host.call, ["mark_all_read", "heavy"], {}),
    ]:
        assert work(action, *args, **kwargs) < 1000, (args, kwargs)
    assert chat.take() == {"heavy": [["t"]]} and host.call("unread_count", "heavy") == 0


def test_hundred_thousand_archived_items_are_in_nobodys_way(make_host, host, work):
    columns = 'type, title, data, "key", subject, created_at, read_at, archived_at, was_unread'
    old, text = "'2001-01-01 00:00:00'", "char" if is_mysql(host.url) else "text"
    values = f"'t', '{{}}', CAST(n AS {text}), CAST(n AS {text}), {old}, {old}, {old}, 1 = 0"
    sql(
        host.url,
        f"INSERT INTO sse_notifications_archive (id, user_id, {columns}) SELECT {ROWS} + 1 + n, "
        f"'7', CASE WHEN n < 5 THEN 'rare' ELSE 'info' END, {values} {NUMBERS.format(100_000)}",
    )
    sql(
        host.url,
        f"INSERT INTO sse_notifications_archive (id, user_id, {columns}) SELECT 200000 + n, "
        f"CAST(100 + n AS {text}), 'info', {values} {NUMBERS.format(USERS)}",
    )
    analyze(host, "sse_notifications_archive")
    make_host(background=False).call("snooze", 7, [ROWS + 9], datetime.now(timezone.utc) + DAY)
    some = list(range(ROWS + 100, ROWS + 100_000, 1000))
    for most, method, args, kwargs in [
        (200, "unread_count", [7], {}),
        (200, "inbox", [7], {}),
        (200, "inbox", [7], {"type": "info"}),
        (300, "inbox", [7], {"archived": True}),
        (300, "inbox", [7], {"archived": True, "before": ROWS + 500}),
        (300, "inbox", [7], {"archived": True, "type": "rare"}),
        (300, "inbox", [7], {"archived": True, "subject": "77"}),
        (300, "inbox", [7], {"archived": True, "unread_only": True}),
        (300, "inbox", [8], {"archived": True}),
        (300, "notify", [7, "t"], {"key": "77", "replace": True}),
        (300, "update", [7, "78"], {"title": "t"}),
        (300, "remove", [7], {"subject": "79"}),
        (300, "retract", [], {"key": "80"}),
        (300, "retract", [], {"subject": "81"}),
        (500, "export", [8], {}),
        (500, "forget", [8], {}),
        (2500, "unarchive", [7, some], {}),
        (2500, "archive", [7, some], {}),
        (1500, "remove", [7, some], {}),
    ]:
        handled = work(host.call, method, *args, **kwargs)
        assert handled < most, (method, kwargs)
    assert work(run_in, host, 2 * DAY.total_seconds()) < 500
    assert host.items(7, type="info")[0].subject == "8"


@pytest.mark.databases("pymysql", "sqlite")
def test_commit_does_not_read_the_wakeups_of_the_last_minute(host, work):
    for _ in range(300):
        host.call("notify", 1, "t")
    assert min(work(host.call, "notify", 1, "t") for _ in range(2)) < 50


def test_prune_reads_each_row_a_few_times(host, work):
    assert work(run, host.app, "prune", "--older-than", "0") < 6 * ROWS
    assert len(host.ids("heavy")) == HEAVY / 2


def test_one_delivery_reads_neither_the_backlog_nor_a_heavy_inbox(host, work):
    for channel in (Recorder("later", delay=3600), chat := Recorder()):
        host.notifier.add_channel(channel)
        host.notifier.add_type(channel.name, channels=[channel.name], group=True)
    host.call("notify_many", range(USERS), "t", type="later")
    for user in ("heavy", 7):
        assert work(host.call, "notify", user, "t", type="chat", subject="topic:1") < 300
    assert work(host.call, "mark_unread", "heavy", [1]) < 300
    assert work(run_in, host, 1) < 1000
    assert chat.take() == {"heavy": [["t"]], "7": [["t"]]}


def test_subjects_keys_and_actors_are_found_without_a_scan(host, work):
    host.notifier.add_type("reply", group=True)
    # After the statistics were taken: a broadcast's worth of groups, and a long one.
    options = {"type": "reply", "subject": "topic:1", "actor": Actor("ann", "Ann")}
    host.call("notify_many", [*range(USERS), "heavy"], "t", key="post:1", **options)
    with host.app.app_context():
        for n in range(300):
            options["actor"] = Actor(f"actor {n}", "Bo")
            host.notifier.notify("heavy", "t", key=f"long:{n}", **options)
        host.db.session.commit()
    host.call("notify", 7, "t", subject="topic:2/post:2", key="post:2", actor=Actor("cy", "Cy"))
    for most, method, args, kwargs in [
        (300, "notify", ["heavy", "t"], {"key": "one more", **options}),
        (100, "unread_count", ["heavy"], {"subject": "topic:1"}),
        (3500, "inbox", ["heavy"], {"subject": "topic:1"}),
        (100, "mark_read", ["heavy"], {"subject": "topic:3"}),
        (200, "mark_read", ["heavy"], {"subject": "topic:1"}),
        (200, "mark_read", [7], {"key": "post:1"}),
        (500, "remove", [8], {"key": "post:1"}),
        (200, "remove", [9], {"subject": "topic:1"}),
        (200, "retract", [], {"key": "none"}),
        (200, "retract", [], {"subject": "topic:2"}),
        (500, "forget", ["cy"], {}),
        (200 * USERS, "retract", [], {"key": "post:1"}),
    ]:
        handled = work(host.call, method, *args, **kwargs)
        assert handled < most, (method, args, list(kwargs))


@pytest.mark.parametrize("people", [0, 2, 500])
def test_take_back_and_merge_do_not_read_their_group(host, work, people):
    host.notifier.add_type("reply", group=True, channels=["chat"])

    def reply(n):
        # A third has spoken only at the start.
        actor = Actor(f"actor {n and n % people + 1}", "Bo") if people else None
        host.notifier.notify("heavy", "t", type="reply", key=f"post:{n}", actor=actor)

    with host.app.app_context():
        host.notifier.notify_many(range(USERS), "t", type="reply", key="other")
        for n in range(500):
            reply(n)
        host.db.session.commit()
    for n in (499, 497, 250):
        assert work(host.call, "retract", key=f"post:{n}") < 250
    assert work(host.call, "notify", "heavy", "t", type="reply") < 250


def test_workspace_is_not_slowed_by_hundred_thousand_items_in_others(host, work):
    old = "'2001-01-01 00:00:00'"
    for subject in ("team:3", "team:3/doc:1", None):
        host.send("many", "a", "b", subject=subject)
    sql(
        host.url,
        "INSERT INTO notifications (user_id, type, title, data, subject, created_at, read_at) "
        f"SELECT 'many', 'info', 't', '{{}}', 'team:4/doc:1', {old}, "
        f"CASE WHEN n % 2 = 0 THEN CURRENT_TIMESTAMP END {NUMBERS.format(100_000)}",
    )
    analyze(host, "notifications")
    client, subjects = host.app.test_client(), {"subjects": ["team:3", None]}
    for most, method, kwargs in [
        (5000, "unread_count", subjects),
        (10_000, "inbox", subjects),
        (10_000, "inbox", {**subjects, "unread_only": True}),
        (10_000, "inbox", {**subjects, "type": "info"}),
        (10_000, "inbox", {**subjects, "before": 10**17}),
        (10_000, "inbox", {"subjects": ["team:4"]}),  # nor by its own, while they are the latest
        (300, "mark_all_read", subjects),
    ]:
        assert work(host.call, method, "many", **kwargs) < most, (method, kwargs)
    host.call("mark_unread", "many", host.ids("many")[:6])
    body = {"up_to": 10**17, **subjects}
    assert work(client.post, "/notifications/read", json=body, headers={"X-User": "many"}) < 5000
    assert host.call("unread_count", "many", **subjects) == 0


def test_watchers_and_announcements_read_only_what_is_theirs(host, work):
    old, text = "'2001-01-01 00:00:00'", "char" if is_mysql(host.url) else "text"
    rows = f"SELECT CAST(n % 10 AS {text}), CAST(n AS {text}), {old} {NUMBERS.format(50_000)}"
    for table in ("sse_notifications_watches", "sse_notifications_mutes"):
        sql(host.url, f"INSERT INTO {table} (user_id, subject, created_at) {rows}")
        analyze(host, table)
    host.call("announce", "all")
    [item] = host.items("nobody")
    sql(
        host.url,
        "INSERT INTO sse_notifications_receipts (user_id, item_id, was_unread, is_removed) "
        f"SELECT CAST(n AS {text}), {item.id}, 1 = 0, 1 = 0 {NUMBERS.format(50_000)}",
    )
    analyze(host, "sse_notifications_receipts")
    for method, args, kwargs in [
        ("watchers", ["77/x"], {}),
        ("is_watching", [7, "77/x"], {}),
        ("unwatch", [7, "87"], {"below": True}),
        ("forget_subject", ["97"], {}),
        ("inbox", [7], {}),
        ("mark_read", [7, [item.id]], {}),
        ("announce", ["more"], {"key": "k"}),
        ("retract", [], {"key": "k"}),
    ]:
        assert work(host.call, method, *args, **kwargs) < 300, method


def test_what_waits_for_next_week_costs_a_runner_nothing(host, work):
    host.notifier.add_channel(chat := Recorder(delay=60))
    host.notifier.add_type("chat", channels=["chat"])
    host.notifier.add_type("alarm", channels=["chat"], urgent=True)
    old, text = "'2001-01-01 00:00:00'", "char" if is_mysql(host.url) else "text"
    later = "'2999-01-01 00:00:00'"
    sql(
        host.url,
        "INSERT INTO sse_notifications_outbox (user_id, channel, item_id, type, required, "
        "failures, queued_at, waits_from, skips_delay, held_until, held_for) "
        f"SELECT CAST(n + 0 AS {text}), 'chat', n + 1, 'chat', 1 = 0, 0, {old}, {later}, 1 = 1, "
        f"{later}, 'week' {NUMBERS.format(50_000)}",
    )
    sql(
        host.url,
        "INSERT INTO sse_notifications_deliveries (user_id, item_id, channel, outcome, settled_at) "
        f"SELECT CAST(n % 5 AS {text}), n, 'chat', 'sent', CURRENT_TIMESTAMP "
        + NUMBERS.format(50_000),
    )
    for table in ("outbox", "deliveries"):
        analyze(host, f"sse_notifications_{table}")
    assert work(run_in, host, 1) < 300
    host.call("notify", "heavy", "t", type="alarm")
    host.call("notify", "heavy", "t", type="chat")
    assert work(run_in, host, 61) < 1500 and len(chat.calls) == 2
    assert work(host.call, "set_timing", 7, "chat", "day") < 100
    assert work(host.call, "deliveries", 7) < 500
