"""What a release stored still opens, whole.

`formats/N/` has a dump of each database as the release of format N wrote it, and beside it what
that release's `/items` answered. Never change those files.
"""

import json
import re
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from notifications.testing import read_stream

from .support.commands import run
from .support.host import Host
from .support.system import ROOT


@pytest.fixture
def released(database_url, stack):
    """A host on the restored dump, with no migration run, and what the release served."""
    url = sa.make_url(database_url)
    dump = ROOT / f"tests/formats/1/{url.get_backend_name()}.sql"
    with closing(sa.create_engine(url, poolclass=sa.NullPool).raw_connection()) as connection:
        cursor, script = connection.cursor(), dump.read_text("utf-8")
        (cursor.executescript if isinstance(cursor, sqlite3.Cursor) else cursor.execute)(script)
        connection.commit()
    host = stack.enter_context(closing(Host(database_url)))
    return host, json.loads(dump.with_suffix(".json").read_text("utf-8"))


def assert_same(items, expected):
    """Later releases may add fields."""
    for item, old in zip(items, expected, strict=True):
        assert {name: item[name] for name in old} == old


def test_every_item_is_listed_and_replayed_as_it_was(released):
    host, served = released
    client = host.app.test_client()
    for user, inbox in served["inboxes"].items():
        page = client.get("/notifications/items", headers={"X-User": user}).json
        assert page["unread"] == inbox["unread"]
        assert_same(page["items"], inbox["items"])
        replay = read_stream(client, headers={"X-User": user})[1:]
        assert_same([event.data for event in replay], inbox["items"][::-1])


def test_cursors_and_keys_hold_and_no_id_is_issued_again(released, serve):
    host, served = released
    newest, older, *_ = served["inboxes"]["1"]["items"]
    stream = serve(host.app).stream(1, older["id"])
    assert [event.id for event in stream.take(2)] == [None, str(newest["id"])]
    host.call("notify", 1, "skipped for its key", key="order:7")
    host.call("notify", 1, "5 likes", key="likes", replace=True)
    new = stream.next().data
    assert new["title"] == "5 likes" and new["id"] > served["last_issued_id"]
    host.call("mark_read", 1, key="maintenance")
    assert [item.title for item in host.call("inbox", 1, unread_only=True).items] == [
        "5 likes",
        "Plain",
    ]


def test_commands_work(released):
    host, _ = released
    doctor = run(host.app, "doctor")
    assert doctor.exit_code == 0 and not re.search("^skip", doctor.output, re.M), doctor.output
    assert "Deleted 3 read" in run(host.app, "prune", "--older-than", "0").output
