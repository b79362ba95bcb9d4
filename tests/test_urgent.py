"""An urgent item goes out at once and by itself, and can be found however many follow it."""

import pytest

from notifications import ConfigurationError

from .support.away import Recorder, run_in, waiting, with_channels
from .support.commands import run

only = pytest.mark.databases


@pytest.fixture
def chat():
    return Recorder(delay=600, min_interval=3600)


@pytest.fixture
def host(make_host, chat):
    host = with_channels(make_host(background=False), chat)
    host.notifier.add_type("alarm", channels=["chat"], urgent=True)
    return host


def test_it_goes_at_once_and_the_others_keep_their_delay(host, chat):
    host.send(1, "before")
    host.send(1, "fire", type="alarm")
    host.send(1, "after")
    run_in(host, 0)
    assert chat.take() == {"1": [["fire"]]}
    run_in(host, 590)
    assert chat.take() == {}
    run_in(host, 601)
    assert chat.take() == {"1": [["before", "after"]]} and not waiting(host)


def test_it_breaks_into_the_min_interval_which_still_holds_for_the_others(host, chat):
    host.send(1, "first")
    run_in(host, 601)
    host.send(1, "second")
    for seconds, title in [(700, "fire"), (701, "flood")]:
        host.send(1, title, type="alarm")
        run_in(host, seconds)
    run_in(host, 4190)
    assert chat.take() == {"1": [["first"], ["fire"], ["flood"]]}
    run_in(host, 4210)
    assert chat.take() == {"1": [["second"]]}


def test_one_that_comes_during_a_delivery_follows_it_at_once(host, chat):
    def alarm(recipient, items):
        if items[0].type == "info":
            host.notifier.notify(1, "fire", type="alarm")
            host.db.session.commit()

    chat.before = alarm
    host.send(1, "first")
    run_in(host, 601)
    assert chat.take() == {"1": [["first"], ["fire"]]}


def test_failure_is_retried_soon_and_takes_no_other_item_along(host, chat):
    chat.before = lambda recipient, items: 1 / 0
    host.send(1, "ordinary")
    host.send(1, "fire", type="alarm")
    run_in(host, 0)
    chat.before = None
    run_in(host, 10)
    assert chat.take() == {}
    run_in(host, 30)
    assert chat.take() == {"1": [["fire"]]}
    run_in(host, 601)
    assert chat.take() == {"1": [["ordinary"]]}


def test_failure_neither_ends_the_min_interval_nor_waits_for_it(host, chat):
    host.send(1, "first")
    run_in(host, 601)
    host.send(1, "second")
    host.send(1, "fire", type="alarm")
    chat.before = lambda recipient, items: 1 / 0
    for seconds in (700, 723):
        run_in(host, seconds)
    chat.before = None
    for seconds in (739, 790, 900, 4190):
        run_in(host, seconds)
    assert chat.take() == {"1": [["first"], ["fire"]]}
    run_in(host, 4210)
    assert chat.take() == {"1": [["second"]]}


def test_it_still_heeds_reading_and_the_users_switches(host, chat):
    host.call("mark_read", 1, host.send(1, "read", type="alarm"))
    host.call("set_preference", 2, "alarm", "chat", False)
    host.send(2, "turned off", type="alarm")
    run_in(host, 0)
    assert chat.take() == {}


def test_job_that_never_declared_the_type_sends_it_at_once_too(host, make_host, chat):
    run_in(host, 0)
    make_host().send(1, "fire", type="alarm")
    run_in(host, 0)
    assert chat.take() == {"1": [["fire"]]}


@only("sqlite")
def test_doctor_does_not_take_a_new_one_for_overdue(host):
    host.send(1, "fire", type="alarm")
    assert "chat: 1 waiting, and nothing is overdue" in run(host.app, "doctor").output


def test_route_lists_the_urgent_types_together(host):
    host.notifier.add_type("outage", urgent=True)
    for title, type in [("a", "alarm"), ("b", "outage"), ("c", "alarm"), ("read", "outage")]:
        ids = host.send(1, title, type=type)
    host.call("mark_read", 1, ids)
    host.send(1, *"ordinary")

    def listed(**query):
        query = {"urgent": "true", "unread_only": "true", **query}
        client = host.app.test_client()
        page = client.get("/notifications/items", query_string=query, headers={"X-User": "1"}).json
        return [item["title"] for item in page["items"]], page["next_before"]

    titles, before = listed(limit=2)
    assert titles == ["c", "b"] and listed(before=before) == (["a"], None)
    assert listed(type="outage") == (["b"], None) and listed(type="info") == ([], None)


@only("sqlite")
@pytest.mark.parametrize("icon", ["javascript:x", 7, "/a\nb"])
def test_bad_icon_is_refused(host, icon):
    with pytest.raises(ConfigurationError, match="icon"):
        host.notifier.add_type("other", icon=icon)
