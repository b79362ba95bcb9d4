"""flask notifications send and tail."""

import json
import signal
from contextlib import closing

import click
import pytest
from sqlalchemy import MetaData, orm

from notifications import Notifications

from .support.apps import bare_app
from .support.commands import flask, run
from .support.host import Host
from .support.postgres import sql

sqlite_only = pytest.mark.databases("sqlite")


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job starts with it ignored


@pytest.fixture
def tail(host, stack):
    def start(*args, **options):
        program = flask(host.url, "tail", *args, preexec_fn=hear_ctrl_c, **options)
        stack.enter_context(program).wait_for("Watching user")
        return program

    return start


def test_send_reaches_an_open_stream_with_every_field(host, server):
    stream = server.live_stream(7)
    options = ["--body", "b", "--url", "/orders/1", "--type", "order", "--data", '{"n": 1}']
    result = run(host.app, "send", "7", "Shipped ✓ 100% :id", *options)
    assert (result.exit_code, result.output) == (0, "Sent to user 7.\n")
    item = stream.next().data
    fields = [item[name] for name in ("title", "body", "url", "type", "data")]
    assert fields == ["Shipped ✓ 100% :id", "b", "/orders/1", "order", {"n": 1}]


@sqlite_only
def test_send_names_what_the_render_missed(host):
    host.notifier.add_type("reply", render=lambda item, locale: item.data["topic"])
    result = run(host.app, "send", "7", "--type", "reply")
    assert result.exit_code == 2 and host.titles(7) == []
    assert "'reply' failed with KeyError('topic'). Pass the --data" in result.output


@sqlite_only
def test_send_says_when_the_key_made_it_do_nothing(host):
    run(host.app, "send", "7", "first", "--key", "k")
    assert "Sent nothing" in run(host.app, "send", "7", "second", "--key", "k").output
    assert host.titles(7) == ["first"]
    assert "Sent to" in run(host.app, "send", "7", "third", "--key", "k", "--replace").output
    assert host.titles(7) == ["third"]


@sqlite_only
@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["send", "7", ""], "title must have 1 to 500 characters"),
        (["send", "7", "t", "--url", "javascript:alert(1)"], "url must be relative"),
        (["send", "7", "t", "--data", "{n: 1}"], "must be JSON"),
        (["send", "7", "t", "--data", "[1]"], "data must be a dict"),
        (["send", "7", "t", "--replace"], "replace needs a key"),
        (["tail", ""], "user_id must have 1 to 255 characters"),
        (["tail", "7", "--after", "yesterday"], "must be a notification's id"),
        (["prune", "--older-than", "-1"], "must be a number of days"),
        (["prune", "--older-than", "3m"], "must be a number of days"),
        (["prune", "--batch-size", "0"], "--batch-size"),
        (["doctor", "ftp://127.0.0.1"], "URL must be an address"),
        (["doctor", "http://127.0.0.1:port"], "URL must be an address"),
        (["doctor", "127.0.0.1:1", "-H", "A: b\r\nC: d"], "--header must be one line"),
    ],
)
def test_bad_input_is_refused_with_its_cause(host, args, cause):
    result = run(host.app, *args)
    assert result.exit_code == 2 and cause in result.output
    assert host.titles(7) == []


@pytest.mark.databases("sqlite", "psycopg")
@pytest.mark.parametrize("args", [["send", "7", "t"], ["tail", "7"], ["prune"]])
def test_missing_table_is_one_line_that_points_to_doctor(database_url, args, caplog):
    with closing(Host(database_url)) as host:
        result = run(host.app, *args)
    [line] = result.output.splitlines()
    assert result.exit_code == 1 and "notifications" in line and "doctor" in line
    assert not caplog.records


@pytest.mark.parametrize("host_is_first", [True, False])
def test_hosts_own_notifications_command_is_left_alone(host_is_first):
    app, session = bare_app(), orm.scoped_session(orm.sessionmaker())
    steps = [
        lambda: app.cli.command("notifications")(lambda: click.echo("the host's")),
        lambda: Notifications(app, session=session, metadata=MetaData()),
    ]
    for step in steps if host_is_first else reversed(steps):
        step()
    assert run(app).output == "the host's\n"
    assert "doctor" in app.test_cli_runner().invoke(args=["sse-notifications", "--help"]).output


@sqlite_only
def test_tail_shows_one_users_text_as_one_harmless_line_until_ctrl_c(host, tail):
    host.send(7, "before")
    program = tail("7")
    host.send(8, "another user's")
    [id] = host.send(7, "é😀\x1b[2J\nfake\u202e\x9b", body="a\rb", url="/x", type="t\x07")
    [line] = program.lines(1)
    assert line.endswith(f"Z #{id} " + r"[t\x07] é😀\x1b[2J\nfake\u202e\x9b | a\rb | /x")
    host.call("mark_all_read", 7)
    program.wait_for('silent-sync {"type":"inbox","unread":0}')
    program.process.send_signal(signal.SIGINT)
    assert program.wait() == 0 and "Traceback" not in program.err


@sqlite_only
def test_tail_shows_a_title_of_only_spaces_sensibly(host, tail):
    host.send(7, "  ", body="the body")
    host.send(7, "\t")
    lines = tail("7", "--after", "start").lines(2)
    assert [line.partition("[info] ")[2] for line in lines] == ["the body", "(no text)"]


@sqlite_only
def test_tail_begins_after_an_id_and_copes_with_a_narrow_encoding(host, tail):
    first, _ = host.send(7, "one", "two ✓")
    [line] = tail("7", "--after", str(first), env={"PYTHONIOENCODING": "latin-1"}).lines(1)
    assert line.endswith(r"two \u2713")


@pytest.mark.databases("psycopg2")
def test_tail_loses_nothing_in_an_outage_longer_than_the_replay_limit(host, tail):
    program = tail("7", "--json")
    program.process.send_signal(signal.SIGSTOP)
    sql(
        host.url,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()",
    )
    host.engine.dispose()
    ids = host.send(7, *map(str, range(250)))
    program.process.send_signal(signal.SIGCONT)
    program.lines(250)
    ids += host.send(7, "live again")
    assert [json.loads(line)["id"] for line in program.lines(251)] == ids
