"""What a release stored opens, whole, once it is upgraded in either way."""

import re
from contextlib import closing
from datetime import datetime, timezone

import pytest
import sqlalchemy as sa
from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext
from alembic.operations import Operations
from flask import render_template_string

from notifications import Actor, ConfigurationError
from notifications.testing import read_stream, run_due

from .support.away import Recorder
from .support.commands import run
from .support.formats import restore
from .support.host import Host
from .support.postgres import sql
from .test_migrations import schema

AS_1 = {"X-User": "1"}
# Format 1 never ran on MySQL.
SAMPLES = [
    pytest.param(1, "sqlite", marks=pytest.mark.long),
    pytest.param(1, "psycopg2", marks=pytest.mark.long),
    (2, "sqlite"),
    pytest.param(2, "psycopg2", marks=pytest.mark.long),
    (2, "pymysql"),
]
of_each_sample = pytest.mark.parametrize(("format", "database"), SAMPLES)
of_format_2 = pytest.mark.parametrize(("format", "database"), SAMPLES[2:])


@pytest.fixture
def served(format, database_url):
    return restore(format, database_url)


@pytest.fixture
def old(served, database_url, stack):
    """This release, on the tables of an earlier one."""
    host = stack.enter_context(closing(Host(database_url, background=False)))
    host.Order.__table__.create(host.engine, checkfirst=True)
    return host


def generate_migration(connection, metadata):
    options = {"compare_type": True, "include_name": lambda name, *_: name != "sqlite_sequence"}
    context = MigrationContext.configure(connection, opts=options)
    return context, produce_migrations(context, metadata).upgrade_ops


def by_alembic(host):
    with host.engine.begin() as connection:
        context, steps = generate_migration(connection, host.db.metadata)
        body = render_python_code(steps, render_as_batch=True, migration_context=context)
        names = {"op": Operations(context), "sa": sa, "mysql": sa.dialects.mysql}
        exec(f"if True:\n    {body}", names)


def by_our_command(host):
    assert "is upgraded" in run(host.app, "upgrade").output


@pytest.fixture(params=[by_alembic, by_our_command], ids=["alembic", "command"])
def host(request, old):
    with pytest.raises(ConfigurationError):  # the same process goes on, with no restart
        old.items(1)
    request.param(old)
    return old


def assert_same(items, expected):
    """Later releases may add fields. Buttons come from the application."""
    for item, old in zip(items, expected, strict=True):
        assert {name: item[name] for name in [*old, "actions"]} == {**old, "actions": []}


@of_each_sample
def test_every_item_is_listed_and_replayed_as_it_was(host, served):
    client = host.app.test_client()
    host.notifier.user_loader(lambda: user)
    for user, inbox in served["inboxes"].items():  # noqa: B007
        page = client.get("/notifications/items").json
        assert page["unread"] == inbox["unread"]
        assert_same(page["items"], inbox["items"])
        assert_same([event.data for event in read_stream(client)[1:]], inbox["items"][::-1])


@of_each_sample
def test_cursors_and_keys_hold_and_no_id_is_issued_again(host, served, serve):
    newest, older, *_ = served["inboxes"]["1"]["items"]
    stream = serve(host.app).stream(1, older["id"])
    assert [event.id for event in stream.take(2)] == [None, str(newest["id"])]
    host.call("notify", 1, "skipped for its key", key="order:7")
    host.call("notify", 1, "Delivered", key="order:7", replace=True)
    new = stream.next().data
    assert new["title"] == "Delivered" and new["id"] > served["last_issued_id"]


@of_each_sample
def test_old_items_can_be_archived_and_come_back_whole(host):
    before = host.items(1)
    for method in ("archive", "unarchive"):
        host.call(method, 1, [item.id for item in before])
    assert [{**item, "read_at": None} for item in host.items(1)] == [
        {**item, "read_at": None} for item in before
    ]


@of_each_sample
def test_upgraded_tables_are_those_of_a_new_database(host):
    doctor = run(host.app, "doctor")
    assert doctor.exit_code == 0 and not re.search("^skip", doctor.output, re.M), doctor.output
    assert run(host.app, "upgrade").output == "The database is up to date.\n"
    with host.engine.connect() as connection:
        assert generate_migration(connection, host.db.metadata)[1].as_diffs() == []
    upgraded = schema(host.url)
    host.db.metadata.drop_all(host.engine)
    assert upgraded == schema(host.create_tables().url)


@of_format_2
def test_groups_choices_and_what_was_waiting_are_kept(host):
    host.notifier.add_channel(chat := Recorder())
    host.notifier.add_type("alert", channels=["chat"])
    host.notifier.add_type("news")
    host.notifier.add_type("like", group=True)
    assert host.call("preferences", 1)["news"] == {"inbox": False}
    assert host.call("preferences", 2)["alert"] == {"inbox": True, "chat": False}
    muted = host.app.test_client().get("/notifications/me/preferences", headers=AS_1).json["muted"]
    assert [tuple(each.values()) for each in muted] == [
        ("topic:8", None),
        ("topic:7", "Cy likes it"),
    ]
    host.call("unmute", 1, "topic:7")
    host.call("remove", 1, key="like:Cy")
    host.call("notify", 1, "Di", type="like", subject="topic:7/post:é", actor=Actor("Di", "Di"))
    assert [actor["id"] for actor in host.items(1)[0].actors] == ["Di", "Bö 😀", "Ann"]
    assert sql(host.url, "SELECT user_id FROM sse_notifications_devices") == [("1",)]
    run_due(host.app, datetime(2999, 1, 2, tzinfo=timezone.utc))
    assert host.titles(1)[-1] == "Reminder" and chat.take() == {"1": [["Waits for its channel"]]}


@of_each_sample
@pytest.mark.parametrize("create_all", [False, True], ids=["as it is", "after create_all"])
def test_until_then_calls_name_the_upgrade_and_the_host_goes_on(old, create_all):
    if create_all:
        old.create_tables()
    with old.app.app_context():
        old.db.session.add(old.Order())
        for method, *args in [("notify", 5, "t"), ("inbox", 1), ("forget", 1), ("mute", 1, "s")]:
            with pytest.raises(ConfigurationError, match=r"db upgrade.*notifications upgrade"):
                getattr(old.notifier, method)(*args)
        old.db.session.commit()
    assert sql(old.url, "SELECT count(*) FROM orders") == [(1,)]
    tags = "{{ notification_bell() }}{{ notification_inbox() }}{{ notification_preferences() }}"
    with old.app.test_request_context(headers=AS_1):
        assert render_template_string(tags).count("<notification-") == 3
    client = old.app.test_client()
    for path in ("items", "badge", "me/preferences"):
        assert client.get(f"/notifications/{path}", headers=AS_1).status_code == 503
    assert client.post("/notifications/read", json={"up_to": 9}, headers=AS_1).status_code == 503
    assert re.fullmatch(
        r"retry: \d+\n\n", client.get("/notifications/subscribe", headers=AS_1).text
    )
    assert re.search(r"FAIL +tables .*\n.*notifications upgrade", run(old.app, "doctor").output)
    assert "flask notifications upgrade" in run(old.app, "prune").output
