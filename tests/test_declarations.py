"""A job that declares less than the site still does what the site would."""

from datetime import datetime, timedelta, timezone

import pytest

from notifications.testing import run_due

from .support.away import Recorder, run_in, with_channels


@pytest.fixture
def site(make_host):
    return make_host(background=False)


@pytest.fixture
def job(make_host):
    return make_host(background=False)


def test_job_that_lists_a_channel_and_has_not_added_it_is_sent_by_the_site(site, job):
    with_channels(site, chat := Recorder())
    job.notifier.add_type("info", channels=["chat"])
    job.send(1, "a")
    run_due(site.app)
    assert chat.take() == {"1": [["a"]]}


def test_job_that_declares_nothing_follows_the_sites_types(site, job):
    with_channels(site, chat := Recorder())
    site.notifier.add_type("like", group=True, render=lambda item, _: f"{item.count} likes")
    site.notifier.add_type("warning", required=True)
    site.call("set_preference", 2, "info", "inbox", False)
    site.call("set_preference", 3, None, "inbox", False)
    site.call("mute", 4, "s")
    for type in ("info", "like", "like", "warning", "not declared"):
        job.call("notify_many", range(1, 5), type, type=type, subject="s")
    assert [[item.title for item in site.items(user)][::-1] for user in range(1, 5)] == [
        ["info", "2 likes", "warning", "not declared"],
        ["2 likes", "warning", "not declared"],
        ["warning", "not declared"],
        ["warning"],
    ]
    run_due(site.app)
    assert chat.take() == {"1": [["info"]]}


def test_runner_tells_of_its_types_before_anything_else_has_happened(site, job):
    with_channels(site, chat := Recorder())
    run_due(site.app)
    job.call("notify", 1, "later", deliver_at=datetime.now(timezone.utc) + timedelta(seconds=9))
    run_in(job, 10)
    run_in(site, 11)
    assert chat.take() == {"1": [["later"]]}


def test_job_that_is_older_than_the_type_heeds_its_switch_at_once_and_the_rest_soon(
    site, job, tune
):
    job.send(1, "before")
    site.notifier.add_type("info")
    site.call("set_preference", 1, "info", "inbox", False)
    site.call("set_preference", 2, None, "inbox", False)
    job.call("notify", 1, "turned off")
    tune({"types' reread": 0})
    job.call("notify", 2, "turned off")
    assert (job.titles(1), job.titles(2)) == (["before"], [])


def test_type_that_the_site_no_longer_declares_is_plain_again(site, job, make_host):
    site.notifier.add_type("like", group=True)
    site.send(1, "grouped", type="like")
    changed = make_host()
    changed.app.test_client().get("/notifications/badge")
    changed.send(1, "plain", type="like")
    job.send(1, "also plain", type="like")
    assert job.titles(1) == ["grouped", "plain", "also plain"]


def test_shorter_declaration_or_another_application_takes_nothing_from_the_site(site, make_host):
    with_channels(site, chat := Recorder())
    run_due(site.app)
    shorter, other = make_host(), make_host(name="admin")
    shorter.notifier.add_type("info")
    shorter.send(1, "a")
    other.app.test_client().get("/notifications/badge")
    other.send(1, "b")
    make_host().send(1, "c")
    run_due(site.app)
    assert chat.take() == {"1": [["a", "b", "c"]]}


@pytest.mark.databases("psycopg2")
def test_storing_a_new_type_fails_no_commit_that_has_an_old_snapshot(make_host):
    first, second = (make_host(engine={"isolation_level": "REPEATABLE READ"}) for _ in range(2))
    for host in (first, second):
        host.app.test_client().get("/notifications/badge")
        host.notifier.add_type("info")
    with first.app.app_context():
        first.notifier.unread_count(1)
        second.send(2, "b")
        first.notifier.notify(1, "a")
        first.db.session.commit()
    assert first.titles(1) == ["a"]
