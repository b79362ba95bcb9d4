"""`update` changes what an item says, and nothing else about it."""

from datetime import datetime, timedelta, timezone

import pytest

from notifications import InvalidNotification
from notifications.testing import run_due

from .support.away import Recorder, run_in, with_channels

TOMORROW = datetime.now(timezone.utc) + timedelta(days=1)


def test_it_keeps_its_id_place_and_read_state_and_open_lists_follow(host, server):
    [id] = host.send(1, "0%", body="b", url="/u", data={"n": 0, "m": 0}, key="k")
    host.send(1, "newer")
    host.send(2, "theirs", key="k")
    host.call("mark_read", 1, [id])
    (newer, before), stream = host.items(1), server.live_stream(1)
    host.call("update", 1, "k", title="50%", data={"n": 50})
    assert stream.next().data == {"type": "inbox", "unread": 1}
    assert host.items(1) == [newer, {**before, "title": "50%", "data": {"n": 50}}]
    host.call("update", 1, "k", body=None, url=None, data=None)
    assert host.items(1)[1] == {**before, "title": "50%", "body": None, "url": None, "data": {}}
    assert host.titles(2) == ["theirs"]


@pytest.mark.long
def test_it_does_nothing_for_an_unknown_key_a_group_or_no_field(host):
    host.notifier.add_type("like", group=True)
    host.send(1, "plain", key="k")
    host.send(1, "group", key="g", type="like")
    before = host.items(1)
    host.call("update", 1, "unknown", title="t")
    host.call("update", 1, "g", title="t")
    host.call("update", 1, "k")
    assert host.items(1) == before


def test_it_follows_a_call_of_its_own_transaction_and_goes_with_a_rollback(host):
    with host.app.app_context():
        host.notifier.notify(1, "first", key="k")
        host.notifier.update(1, "k", title="second")
        host.db.session.commit()
        host.notifier.update(1, "k", title="third")
        host.db.session.rollback()
    assert host.titles(1) == ["second"]


def test_it_reaches_what_is_archived_or_scheduled_and_leaves_it_there(make_host):
    host = make_host(background=False)
    host.call("archive", 1, host.send(1, "old", key="archived"))
    host.call("notify", 1, "old", key="scheduled", deliver_at=TOMORROW)
    for key in ("archived", "scheduled"):
        host.call("update", 1, key, title=key)
    assert host.titles(1) == [] and host.items(1, archived=True)[0].title == "archived"
    run_due(host.app, TOMORROW)
    assert host.titles(1) == ["scheduled"]


@pytest.mark.parametrize("user", [1, 2])
def test_scheduled_broadcast_changes_for_that_user_alone(make_host, user):
    host = make_host(background=False)
    host.call("notify_many", [1, 2, 3], "Invoice", key="k", deliver_at=TOMORROW)
    host.call("update", user, "k", title="private")
    run_due(host.app, TOMORROW)
    titles = {each: host.titles(each) for each in (1, 2, 3)}
    assert titles == {1: ["Invoice"], 2: ["Invoice"], 3: ["Invoice"], user: ["private"]}


def test_it_sends_nothing_and_what_still_waits_has_the_new_text(make_host):
    host = with_channels(make_host(background=False), chat := Recorder(delay=60))
    host.send(1, "0%", key="k")
    host.call("update", 1, "k", title="50%")
    run_in(host, 61)
    host.call("update", 1, "k", title="100%")
    run_in(host, 9999)
    assert chat.take() == {"1": [["50%"]]}


def test_render_gets_the_new_call_and_its_stand_in_is_renewed(host):
    def render(item, locale):
        return f"{item.title}: {100 // item.data['of']}%"

    host.notifier.add_type("export", render=render)
    host.send(1, "Report", type="export", key="k", data={"of": 4}, body="b")
    host.call("update", 1, "k", data={"of": 2})
    assert host.titles(1) == [host.items(1)[0].title] == ["Report: 50%"]
    host.call("update", 1, "k", title="Export")
    assert host.titles(1) == [host.items(1)[0].title] == ["Export: 50%"]
    with pytest.raises(ZeroDivisionError):
        host.call("update", 1, "k", data={"of": 0})
    assert host.items(1)[0].body == "b"


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    "bad", [{"key": None}, {"title": None}, {"title": ""}, {"url": "javascript:x"}, {"data": [1]}]
)
def test_bad_input_raises_at_the_call(host, bad):
    with host.app.app_context(), pytest.raises(InvalidNotification, match=next(iter(bad))):
        host.notifier.update(1, **{"key": "k", **bad})
