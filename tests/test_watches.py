"""Who watches a subject. The nearest rule wins, and a browser watches only what it may see."""

import json
import random
import re
from datetime import datetime, timedelta, timezone

import pytest
from flask import abort, render_template_string, request

from notifications import ConfigurationError, InvalidNotification, Subject

from .support.away import Recorder, run_in

pytestmark = pytest.mark.long_on_postgres

TOPIC = "project:3/topic:7"


@pytest.fixture
def host(make_host):
    host = make_host(background=False)
    host.visible = {"1": {"project:3", TOPIC}}
    host.notifier.locale_loader(lambda: request.args.get("in"))

    @host.notifier.subject_loader
    def load(user_id, subject):
        if subject == "gone":
            abort(404)
        name = {"project": "Apollo", "topic": "<b>Launch</b>"}[re.findall(r"\w+(?=:)", subject)[-1]]
        is_visible = subject in host.visible.get(user_id, ())
        return is_visible and Subject(f"{name} {request.args.get('in', '')}".strip(), f"/{subject}")

    return host


def post(host, route, user=1, **body):
    client = host.app.test_client()
    return client.post(f"/notifications/me/{route}", json=body, headers={"X-User": str(user)})


def get(host, route, user=1, **query):
    client, headers = host.app.test_client(), {"X-User": str(user)}
    return client.get(f"/notifications/me/{route}", query_string=query, headers=headers)


def button(host, subject, user="1"):
    with host.app.test_request_context(headers={"X-User": user} if user else {}):
        return render_template_string("{{ notification_watch_button(subject) }}", subject=subject)


def test_watchers_are_those_of_the_subject_or_above_each_once_and_as_text(host):
    for user, subject in [(1, "project:3"), (1, TOPIC), (2, TOPIC), (2, TOPIC), (3, f"{TOPIC}/p")]:
        assert host.call("watch", user, subject) is None
    for user, subject in [(4, "project:33"), (5, "project:3/topic:"), (6, "Project:3"), (7, "%")]:
        host.call("watch", user, subject)
    assert host.call("watchers", TOPIC) == ["1", "2"]
    assert host.call("watchers", "project:3") == ["1"] and host.call("watchers", "other") == []


def test_on_one_subject_a_mute_beats_a_watch_and_neither_erases_the_other(host):
    for first, second in [("watch", "mute"), ("mute", "watch")]:
        host.call(first, first, TOPIC)
        host.call(second, first, TOPIC)
        assert host.call("is_muted", first, TOPIC) and not host.call("is_watching", first, TOPIC)
    assert host.call("watchers", TOPIC) == []
    host.call("unmute", "watch", TOPIC)
    host.call("unwatch", "mute", TOPIC)
    assert host.call("watchers", TOPIC) == ["watch"] and host.call("is_muted", "mute", TOPIC)


def test_nearest_rule_wins_for_every_mix_of_rules_and_every_way_to_store(host):
    path = ["a", "a/b", "a/b/c"]
    choices = [(), ("watch",), ("mute",), ("watch", "mute")]
    users = {f"{x}{y}{z}": (x, y, z) for x in range(4) for y in range(4) for z in range(4)}
    host.notifier.add_type("reply", group=True)
    with host.app.app_context():
        for user, picks in users.items():
            host.notifier.watch(user, "a/b/c/d/e")  # which is below, and so decides nothing
            for subject, pick in zip(path, picks, strict=True):
                for method in choices[pick]:
                    getattr(host.notifier, method)(user, subject)
        host.db.session.commit()
    nearest = {u: next((choices[p][-1] for p in ps[::-1] if p), None) for u, ps in users.items()}
    soon = datetime.now(timezone.utc) + timedelta(minutes=1)
    for options in ({}, {"type": "reply"}, {"key": "k", "replace": True}, {"deliver_at": soon}):
        host.call("notify_many", users, "t", subject="a/b/c/d", **options)
    run_in(host, 120)
    assert host.call("watchers", "a/b/c/d") == [u for u in users if nearest[u] == "watch"]
    for user, rule in nearest.items():
        assert len(host.titles(user)) == (0 if rule == "mute" else 4), user
        assert host.call("is_muted", user, "a/b/c/d") == (rule == "mute")
        assert host.call("is_watching", user, "a/b/c/d") == (rule == "watch")


def test_mute_of_a_project_leaves_the_mail_of_its_watched_topic(host):
    host.notifier.add_channel(chat := Recorder(delay=60))
    host.notifier.add_type("reply", channels=["chat"])
    for user in (1, 2):
        host.call("watch", user, TOPIC)
        for subject in (TOPIC, f"{TOPIC}/post:1", f"{TOPIC}7", "project:3"):
            host.call("notify", user, subject, type="reply", subject=subject)
        host.call("mute", user, "project:3")
    host.call("unwatch", 2, TOPIC)
    run_in(host, 61)
    assert chat.take() == {"1": [[TOPIC, f"{TOPIC}/post:1"]]}


def test_unwatch_is_of_one_subject_or_also_of_all_below_it_and_of_one_user(host):
    for user in (1, 2):
        for subject in ("project:3", TOPIC, "project:33"):
            host.call("watch", user, subject)
    host.call("mute", 1, "project:3/topic:8")
    host.call("unwatch", 1, "project:3")
    assert host.call("watchers", TOPIC) == ["1", "2"]
    host.call("unwatch", 1, "project:3", below=True)
    assert host.call("watchers", TOPIC) == ["2"] and host.call("is_watching", 1, "project:33")
    assert host.call("is_muted", 1, "project:3/topic:8")


def test_watchers_heeds_what_its_transaction_has_changed_so_far(host):
    """So that someone who has just lost access is not told of what follows in the same commit."""
    rng, subjects = random.Random(24), ["p", "p/t", "p/t/x", "q"]
    for _ in range(12):
        with host.app.app_context():
            for _ in range(8):
                user, subject = rng.randrange(3), rng.choice(subjects)
                method = rng.choice(["watch"] * 4 + ["unwatch", "mute", "unmute", "below", "gone"])
                if method == "below":
                    host.notifier.unwatch(user, subject, below=True)
                elif method == "gone":
                    host.notifier.forget_subject(subject) if user else host.notifier.forget(1)
                else:
                    getattr(host.notifier, method)(user, subject)
            before = [host.notifier.watchers(subject) for subject in subjects]
            host.db.session.commit()
            assert before == [host.notifier.watchers(subject) for subject in subjects]


def test_rollback_discards_a_watch(host):
    with host.app.app_context():
        host.notifier.watch(1, TOPIC)
        host.db.session.rollback()
        assert host.notifier.watchers(TOPIC) == []
        host.db.session.commit()
    assert not host.call("is_watching", 1, TOPIC)


def test_thing_that_gets_a_forgotten_subjects_id_starts_with_nothing(host, server):
    for user in (1, 2):
        host.call("notify", user, "old", subject=f"{TOPIC}/post:1")
        host.call("notify", user, "stays", subject=f"{TOPIC}7")
    for method, subject in [("watch", TOPIC), ("watch", f"{TOPIC}/p"), ("watch", f"{TOPIC}7")]:
        host.call(method, 3, subject)
    host.call("mute", 1, TOPIC)
    host.call("mute", 2, "project:3")
    watching = server.live_stream(3)
    host.call("forget_subject", TOPIC)
    assert watching.next().data["type"] == "inbox"
    assert host.titles(1) == host.titles(2) == ["stays"]
    assert host.call("watchers", f"{TOPIC}/p") == [] and not host.call("is_muted", 1, TOPIC)
    assert host.call("watchers", f"{TOPIC}7") == ["3"] and host.call("is_muted", 2, TOPIC)


def test_forget_erases_the_watches_that_export_gives(host):
    host.call("watch", 1, TOPIC)
    host.call("watch", 2, TOPIC)
    assert [each["subject"] for each in host.call("export", 1)["watches"]] == [TOPIC]
    host.call("forget", 1)
    assert host.call("watchers", TOPIC) == ["2"]


def test_watch_past_the_limit_is_refused_at_the_call(host, tune):
    tune({"mutes": 2})
    host.call("mute", 1, "m")
    with host.app.app_context():
        for subject in ("a", "a/b", "a"):
            host.notifier.watch(1, subject)
        with pytest.raises(InvalidNotification, match="watch at most 2 subjects"):
            host.notifier.watch(1, "c")
        host.notifier.unwatch(1, "a", below=True)
        for subject in "cd":
            host.notifier.watch(1, subject)
        host.db.session.commit()
    assert post(host, "watch", subject=TOPIC).status_code == 400


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("bad", [None, "", "a//b", "x" * 256, "a\0", 7])
def test_bad_subjects_are_refused(host, bad):
    for method in ("watch", "unwatch", "is_watching", "watchers", "forget_subject"):
        user = [] if method in ("watchers", "forget_subject") else [1]
        with pytest.raises(InvalidNotification, match="subject"):
            host.call(method, *user, bad)
    for route in ("watch", "unwatch"):
        assert post(host, route, subject=bad).status_code == 400
    assert get(host, "subjects", subjects=json.dumps([bad])).status_code == 400


@pytest.mark.databases("sqlite")
def test_bad_options_and_loaders_are_refused(host):
    with pytest.raises(InvalidNotification, match="below"):
        host.call("unwatch", 1, "a", below="no")
    with pytest.raises(ConfigurationError, match=r"\(user_id, subject\)"):
        host.notifier.subject_loader(lambda subject: None)
    assert post(host, "watch", subject=TOPIC, unmute="yes").status_code == 400
    for bad in ("", "a", '"a"', "[" * 5000, json.dumps(["a"] * 51)):
        assert get(host, "subjects", subjects=bad).status_code == 400
    assert get(host, "watches", before="nonsense").status_code == 400


def test_browser_can_watch_only_what_its_user_may_see(host, caplog):
    assert post(host, "watch", subject=TOPIC).status_code == 200
    refusals = [post(host, "watch", user=2, subject=s) for s in (TOPIC, "topic:9", "gone", "odd")]
    assert {(reply.status_code, reply.data) for reply in refusals} == {(404, refusals[0].data)}
    assert "The subject loader failed" in caplog.text
    assert host.call("watchers", TOPIC) == ["1"] and host.call("export", 2)["watches"] == []


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("result", [True, "Title", Subject(None), Subject("t", "javascript:x")])
def test_loader_that_returns_something_else_allows_nothing(host, caplog, result):
    host.notifier.subject_loader(lambda user_id, subject: result)
    assert post(host, "watch", subject=TOPIC).status_code == 404
    assert "Subject" in caplog.text


def test_after_access_is_lost_a_user_can_unwatch_and_learns_no_name(host):
    post(host, "watch", subject="project:3")
    host.visible.clear()
    assert post(host, "watch", subject=TOPIC).status_code == 404 and button(host, TOPIC) == ""
    assert get(host, "watches").json["watched"] == [{"subject": "project:3", "label": None}]
    assert b"Apollo" not in get(host, "subjects", subjects=json.dumps([TOPIC])).data
    post(host, "unwatch", user=2, subject="project:3")
    assert host.call("watchers", TOPIC) == ["1"]
    post(host, "unwatch", subject="project:3")
    assert host.call("watchers", TOPIC) == []


@pytest.mark.databases("sqlite")
def test_with_no_loader_a_browser_can_watch_nothing(make_host, caplog):
    host = make_host()
    assert post(host, "watch", subject=TOPIC).status_code == 404
    assert re.search(r'part="choice watch"[^>]* hidden', button(host, TOPIC))
    assert "subject_loader" in caplog.text


def test_button_that_watches_a_muted_subject_unmutes_it_or_else_does_neither(host):
    for user in (1, 2):
        host.call("mute", user, TOPIC)
        post(host, "watch", user=user, subject=TOPIC, unmute=True)
    assert host.call("watchers", TOPIC) == ["1"] and host.call("is_muted", 2, TOPIC)


def test_lists_are_named_by_the_loader_in_the_readers_language_or_by_the_stored_label(host):
    host.call("mute", 1, "topic:9", label="A private one")
    host.call("mute", 1, TOPIC, label="Ann likes your post")
    host.call("watch", 1, "project:3")
    named = {"subject": TOPIC, "label": "<b>Launch</b> de", "url": f"/{TOPIC}"}
    for route in ("mutes", "preferences"):
        muted = get(host, route, named="true", **{"in": "de"}).json["muted"]
        assert muted == [named, {"subject": "topic:9", "label": "A private one"}]
    assert get(host, "watches").json == {
        "watched": [{"subject": "project:3", "label": "Apollo", "url": "/project:3"}],
        "next_before": None,
    }
    assert get(host, "watches", user=2).json["watched"] == []


def test_watches_come_in_pages_newest_first(host):
    with host.app.app_context():
        for n in range(130):
            host.notifier.watch(1, f"topic:{n:03}")
        host.db.session.commit()
    first = get(host, "watches").json
    second = get(host, "watches", before=first["next_before"]).json
    listed = [each["subject"] for each in first["watched"] + second["watched"]]
    assert listed == [f"topic:{n:03}" for n in range(129, -1, -1)] and not second["next_before"]


def test_state_says_what_is_the_users_own_and_what_is_inherited(host):
    host.call("mute", 1, "project:3")
    host.call("watch", 1, TOPIC)
    above = {"subject": "project:3", "muted": True, "label": "Apollo", "url": "/project:3"}
    subjects = json.dumps([TOPIC, "project:3"])
    assert get(host, "subjects", subjects=subjects).json["subjects"] == [
        {"subject": TOPIC, "watched": True, "muted": False, "inherited": above},
        {"subject": "project:3", "watched": False, "muted": True, "inherited": None},
    ]
    others = get(host, "subjects", user=2, subjects=subjects).json["subjects"]
    assert not any(each["watched"] or each["muted"] or each["inherited"] for each in others)


@pytest.mark.databases("sqlite")
def test_button_is_drawn_with_its_state_and_names_stay_text(host):
    host.visible["1"].add(post := f"{TOPIC}/topic:'\"")
    host.call("watch", 1, TOPIC)
    html = button(host, post)
    assert "Watched as part of <bdi" in html and "<b>" not in html and "topic:'\"" not in html
    assert 'aria-pressed="true"' in button(host, TOPIC) and 'aria-pressed="true"' not in html
    assert button(host, TOPIC, user=None) == button(host, TOPIC, user="2") == ""


def test_watching_again_tells_no_tab(host, server):
    stream = server.live_stream(1)
    for _ in range(2):
        host.call("watch", 1, TOPIC)
    host.send(1, "next")
    assert [event.name for event in stream.until("notification")] == ["silent-sync", "notification"]


def test_subject_that_fails_the_loaders_query_breaks_no_page(host):
    def load(user_id, subject):
        found = host.db.session.get(host.Order, subject.partition(":")[2])
        return found and Subject("An order")

    host.notifier.subject_loader(load)
    for method in ("mute", "watch"):
        host.call(method, 1, "tag:python")
        host.call(method, 1, "tag:99999999999999999999")
    assert len(get(host, "preferences", named="true").json["muted"]) == 2
    assert len(get(host, "watches").json["watched"]) == 2
    assert post(host, "watch", subject="tag:x").status_code == 404
    with host.app.test_request_context(headers={"X-User": "1"}):
        host.notifier.notify(1, "after the tag")
        assert render_template_string("{{ notification_watch_button('tag:x') }}") == ""
        host.db.session.commit()
    assert host.titles(1) == ["after the tag"]
