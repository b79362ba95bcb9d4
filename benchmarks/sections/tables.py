"""Reads and changes in a small and a large table, and their query plans."""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from statistics import median

from tests.support.postgres import sql

from ..apps.host import create_app, db
from ..client import Target, fetch, new_mark, posting
from ..crowd import Crowd
from ..databases import DATABASES, Database, add_databases_option, database
from ..plans import MOST_ROWS, Scan, record_plans, scans_since
from ..report import figure, progress, say, table
from ..servers import host

ITEMS_EACH = 200
REPLAYED = 100
# Every other row has one of these as its subject.
TOPICS = 100_003
# Ordinary users are numbered from 0.
OLD, RECENT = -1, -2


def add_options(parser: argparse.ArgumentParser) -> None:
    add_databases_option(parser, but="mariadb")  # whose plans the tests check, by counting reads
    parser.add_argument("--small", type=int, default=10_000, help="rows")
    parser.add_argument("--large", type=int, default=5_000_000, help="rows")
    parser.add_argument("--heavy", type=int, default=100_000, help="items of a heavy user")
    parser.add_argument("--repeats", type=int, default=50, help="of each request")


def run(options: argparse.Namespace) -> dict[str, object]:
    if min(options.small, options.heavy, options.large - 2 * options.heavy) < ITEMS_EACH:
        raise SystemExit(f"--small, --heavy and the rest of --large need {ITEMS_EACH} rows each.")
    say(
        f"Median milliseconds of {options.repeats} HTTP requests, with a warm cache. "
        f"An ordinary user has {ITEMS_EACH} items spread over the table, and is drawn afresh each "
        f"time. Two heavy users have {options.heavy:,} each: the large table's oldest rows, and "
        "its newest. A tenth of all items are unread, and half have a subject and a key. "
        "Plans are those of the statements that the "
        "server sent for all three users in the large table. A plan is bounded if it reads at most "
        f"{MOST_ROWS:,} rows (PostgreSQL), or searches an index by user, subject or key (SQLite)."
    )
    return {kind: _compare(kind, options) for kind in options.databases}


def _compare(kind: str, options: argparse.Namespace) -> dict[str, object]:
    progress(f"{DATABASES[kind]}: filling the tables")
    with database(kind) as small, database(kind) as large:
        few, many = _fill(small, options.small, 0), _fill(large, options.large, options.heavy)
        times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        with host(small) as first, host(large) as second:
            cases = {
                f"{options.small:,} rows": (small, first, range(few)),
                f"{options.large:,} rows": (large, second, range(many)),
                "Heavy, old": (large, second, range(OLD, OLD + 1)),
                "Heavy, recent": (large, second, range(RECENT, RECENT + 1)),
            }
            # Listed first, so that looking up their cursors doesn't compete with them.
            requests = [
                (name, case, read)
                for _ in range(options.repeats)
                for case, (store, server, users) in cases.items()
                for name, read in _reads(store, server.target, random.choice(users)).items()
            ]
            for name, case, read in requests:
                times[name][case].append(1000 * read())
        plans = _plans(large)

    medians = {name: {c: median(ms) for c, ms in own.items()} for name, own in times.items()}
    say(f"### {DATABASES[kind]}")
    rows = []
    for name, by_case in medians.items():
        base, *others = by_case.values()
        rows.append([name, *map(figure, by_case.values()), f"{max(others) / base:.2f}"])
    table(["Request", *cases, "Slowest, over the small table"], rows)
    table(
        ["Request", "Reads by", "Most rows in a scan", "Bounded"],
        (
            [
                name,
                ", ".join(sorted({f"`{scan.how}`" for scan in scans})) or "nothing was logged",
                max((scan.rows for scan in scans if scan.rows is not None), default="n/a"),
                "yes" if scans and all(scan.bounded for scan in scans) else "**no**",
            ]
            for name, scans in plans.items()
        ),
    )
    return {"ms": medians, "plans": {name: list(map(asdict, s)) for name, s in plans.items()}}


def _topic() -> str:
    return f"topic:{random.randrange(TOPICS)}"


def _reads(store: Database, target: Target, user: int) -> dict[str, Callable[[], float]]:
    newest_first = (
        "SELECT id FROM notifications WHERE user_id = :user ORDER BY user_id DESC, id DESC"
    )
    ids = [id for (id,) in sql(store.url, f"{newest_first} LIMIT {ITEMS_EACH}", user=str(user))]
    get = partial(fetch, target.port)
    stream, items = partial(get, target.path(user)), f"/notifications/items?user={user}"
    subjects = "SELECT subject FROM notifications WHERE id = :id"
    own = sql(store.url, subjects, id=random.choice(ids))[0][0] or _topic()

    def change(call: str) -> float:
        return get(f"/change/{call}", b"done")

    return {
        "Open a stream": partial(stream, b"event: position"),
        f"Replay of {REPLAYED}": partial(stream, b"id: %d\n" % ids[0], b"%d" % ids[REPLAYED]),
        "Gap too long to replay": partial(stream, b"event: resync", b"start"),
        "List": partial(get, items, b'"next_before"'),
        "List, unread only": partial(get, f"{items}&unread_only=1", b'"next_before"'),
        "List, a type never sent": partial(get, f"{items}&type=rare", b'"next_before"'),
        "List of a subject": partial(get, f"{items}&subject={_topic()}", b'"next_before"'),
        "Badge": partial(get, f"/notifications/badge?user={user}", b'"unread"'),
        "`mark_read(subject=)`": partial(change, f"mark_read?user_id={user}&subject={own}"),
        "`retract(subject=)`": partial(change, f"retract?subject={_topic()}"),
        "`retract(key=)`": partial(change, f"retract?key=post:{random.randrange(TOPICS)}"),
    }


def _plans(store: Database) -> dict[str, list[Scan]]:
    """On a server of its own, as logging the plans would slow the timed requests."""
    plans: dict[str, list[Scan]] = defaultdict(list)
    with host(store, **record_plans(store)) as server, closing(Crowd(server.target)) as crowd:

        def deliver(user: int) -> float:
            with posting(server.target.port, f"user={user}", mark := new_mark()) as started:
                return crowd.expect(mark, user) - started

        crowd.open([0, OLD, RECENT])
        crowd.settle()
        for user in crowd.streams:
            reads = _reads(store, server.target, user) | {"Live delivery": partial(deliver, user)}
            for name, read in reads.items():
                offset = store.log.stat().st_size
                read()
                plans[name] += scans_since(store, offset)
    return plans


def _fill(store: Database, rows: int, heavy: int) -> int:
    """Insert the rows past the API, for speed. Returns the ordinary users."""
    users = (rows - 2 * heavy) // ITEMS_EACH
    with create_app(store.url).app_context():
        indexes = db.metadata.tables["notifications"].indexes
        for index in indexes:
            index.drop(db.engine)
        for count, user, nth in (
            (heavy, OLD, "n"),
            (rows - 2 * heavy, f"n % {users}", f"n / {users}"),
            (heavy, RECENT, "n"),
        ):
            sql(
                store.url,
                "INSERT INTO notifications "
                '(user_id, type, title, body, data, created_at, read_at, subject, "key") '
                "WITH RECURSIVE numbers(n) AS "
                f"(SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {count}) "
                f"SELECT CAST({user} AS text), 'info', 'Your order shipped', 'It arrives soon.', "
                f"'{{}}', CURRENT_TIMESTAMP, CASE WHEN {nth} % 10 > 0 THEN CURRENT_TIMESTAMP END, "
                f"CASE WHEN {nth} % 2 = 0 THEN 'topic:' || n % {TOPICS} || '/post:' || n END, "
                f"CASE WHEN {nth} % 2 = 0 THEN 'post:' || n END "
                f"FROM numbers WHERE n < {count}",
            )
        for index in indexes:
            index.create(db.engine)
        db.engine.dispose()
    if store.kind == "postgres":
        # What autovacuum would have done in a table's life. Nothing analyses a SQLite file.
        sql(store.url, "VACUUM ANALYZE notifications")
        sql(store.url, "CHECKPOINT")
    return users
