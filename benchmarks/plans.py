"""The plans of the statements that a running server really sent."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tests.support.postgres import sql

from .databases import Database

# The badge counts up to 1,000 rows, and no read needs many more.
MOST_ROWS = 2000


@dataclass(frozen=True)
class Scan:
    how: str
    bounded: bool
    rows: int | None = None  # SQLite doesn't say


def record_plans(store: Database) -> dict[str, Any]:
    """Have new connections log what they run. Returns the settings that the server needs."""
    if store.kind == "sqlite":
        store.log.touch()
        return {"sqlite_trace": store.log}
    for setting in (
        "session_preload_libraries = auto_explain",
        "auto_explain.log_min_duration = 0",
        "auto_explain.log_analyze = on",
        "auto_explain.log_format = json",
    ):
        sql(store.url, f"ALTER ROLE CURRENT_USER SET {setting}")
    return {}


def scans_since(store: Database, offset: int) -> list[Scan]:
    """How `notifications` was read, by the log from this offset on."""
    log = store.log.read_bytes()[offset:].decode()
    if store.kind == "sqlite":
        return list(_sqlite_scans(store, log))
    plans = (json.JSONDecoder().raw_decode(log, m.end())[0] for m in re.finditer(r"plan:\s+", log))
    return [scan for plan in plans for scan in _postgres_scans(plan["Plan"])]


def _postgres_scans(node: dict[str, Any]) -> Iterator[Scan]:
    if node.get("Relation Name") == "notifications" and "Scan" in node["Node Type"]:
        each_loop = node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
        rows = round(each_loop * node["Actual Loops"])
        yield Scan(node.get("Index Name", node["Node Type"]), rows <= MOST_ROWS, rows)
    for child in node.get("Plans", ()):
        yield from _postgres_scans(child)


def _sqlite_scans(store: Database, log: str) -> Iterator[Scan]:
    with closing(sqlite3.connect(str(sa.make_url(store.url).database))) as connection:
        for statement in log.split("\0")[:-1]:
            if not re.match(r"(?is)\s*(SELECT|WITH|UPDATE|DELETE)\b.*\bnotifications\b", statement):
                continue
            steps = [step for *_, step in connection.execute(f"EXPLAIN QUERY PLAN {statement}")]
            if "read_at IS NULL" in statement and not re.search("_unread|_subject", str(steps)):
                yield Scan("what is unread, among all of a user's rows", bounded=False)
            for step in steps:
                if index := re.match(
                    r"SEARCH .* INDEX (\w+) \((user_id|subject|key|group_id)\W", step
                ):
                    yield Scan(index[1], bounded=True)
                elif step.startswith("USE TEMP B-TREE"):  # a sort, unless of one subject's rows
                    yield Scan(step, bounded=bool(re.search(r"subject >=|DISTINCT", statement)))
                elif re.match(r"(SCAN|SEARCH) notifications\b", step):
                    yield Scan(step, bounded=step.endswith("(rowid=?)"))
