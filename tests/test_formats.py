"""What a release stored still opens, whole.

`formats/N/` has a dump of each database as the release of format N wrote it, and beside it what
that release's `/items` answered. Never change those files.
"""

import re
from contextlib import closing

import pytest

from notifications import ConfigurationError
from notifications.testing import read_stream

from .support.commands import run
from .support.host import Host
from .support.release import restore_format_1

pytestmark = pytest.mark.databases("sqlite", "psycopg2")  # the release ran on no other


@pytest.fixture(params=["as it is", "upgraded"])
def released(request, database_url, stack):
    """A host on the restored dump, and what the release served."""
    served = restore_format_1(database_url)
    host = stack.enter_context(closing(Host(database_url)))
    if request.param == "upgraded":
        assert "is upgraded" in run(host.app, "upgrade").output
    return host, served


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


def test_bell_and_inbox_page_work(released):
    host, served = released
    inbox, template = served["inboxes"]["1"], host.app.jinja_env.from_string
    with host.app.test_request_context(headers={"X-User": "1"}):
        page = template("{{ notification_bell() }}{{ notification_inbox() }}").render()
    assert page.count(f'unread="{inbox["unread"]}"') == 2
    assert page.count('<li part="item type-') == len(inbox["items"])


@pytest.mark.parametrize("released", ["as it is"], indirect=True)
def test_preferences_page_names_the_upgrade(released):
    host, _ = released
    with (
        host.app.test_request_context(headers={"X-User": "1"}),
        pytest.raises(ConfigurationError, match="flask db upgrade"),
    ):
        host.app.jinja_env.from_string("{{ notification_preferences() }}").render()


def test_commands_work(released):
    host, _ = released
    doctor = run(host.app, "doctor")
    assert doctor.exit_code == 0 and not re.search("^skip", doctor.output, re.M), doctor.output
    assert "Deleted 3 read" in run(host.app, "prune", "--older-than", "0").output
