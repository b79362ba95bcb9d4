"""What a user has turned off or muted is never stored for them."""

from datetime import datetime, timedelta, timezone

import pytest

from notifications import InvalidNotification

from .support.away import run_in

pytestmark = pytest.mark.long_on_postgres

only = pytest.mark.databases
AS_1 = {"X-User": "1"}


@pytest.fixture
def host(host):
    host.notifier.add_type("reply", label="Replies", channels={"email": True, "push": False})
    host.notifier.add_type("like", group=True)
    host.notifier.add_type("mention", required=True, channels=["email"])
    return host


def send_each_type(host, users, **options):
    with host.app.app_context():
        for type in ("reply", "like", "mention", "undeclared"):
            host.notifier.notify_many(users, type, type=type, **options)
        host.db.session.commit()


def post(host, path, **body):
    return host.app.test_client().post(f"/notifications/me/{path}", json=body, headers=AS_1)


def described(host, user="1"):
    return (
        host.app.test_client().get("/notifications/me/preferences", headers={"X-User": user}).json
    )


def test_switches_are_enforced_for_one_recipient_and_for_many(host):
    host.call("set_preference", 1, "reply", "inbox", False)
    host.call("set_preference", 2, "like", "inbox", False)
    host.call("set_preference", 3, None, "inbox", False)
    host.call("set_preference", 4, "reply", "email", False)
    for enabled in (False, True):
        host.call("set_preference", 4, "like", "inbox", enabled)
    send_each_type(host, [1, 2, 3, 4])
    assert [host.titles(user) for user in (1, 2, 3, 4)] == [
        ["like", "mention", "undeclared"],
        ["reply", "mention", "undeclared"],
        ["mention", "undeclared"],
        ["reply", "like", "mention", "undeclared"],
    ]
    host.call("notify", 1, "alone", type="reply")
    assert "alone" not in host.titles(1)


def test_mute_covers_what_is_below_it_except_for_required_types(host):
    host.call("mute", 1, "topic:7")
    host.call("mute", 2, "topic:7/post:1/like")
    host.call("mute", 3, "topic:70")
    send_each_type(host, [1, 2, 3], subject="topic:7/post:1")
    assert [len(host.titles(user)) for user in (1, 2, 3)] == [1, 4, 4]
    assert host.titles(1) == ["mention"]
    host.call("unmute", 1, "topic:7/post:1")
    assert host.call("is_muted", 1, "topic:7/post:1") and not host.call("is_muted", 2, "topic:7")
    host.call("unmute", 1, "topic:7")
    host.call("notify", 1, "again", subject="topic:7")
    assert host.titles(1) == ["mention", "again"]


def test_they_apply_in_the_order_called_and_go_with_a_rollback(host):
    notifier = host.notifier
    with host.app.app_context():
        notifier.mute(1, "other")
        host.db.session.rollback()
        notifier.notify(1, "before", subject="s")
        notifier.mute(1, "s")
        notifier.notify(1, "muted", subject="s")
        notifier.notify(1, "other", subject="other")
        host.db.session.commit()
    assert host.titles(1) == ["before", "other"]


def test_statements_do_not_grow_with_the_recipients(host, statements):
    counts = []
    for users in (range(2), range(2, 4), range(4, 900)):
        with statements(host) as seen:
            send_each_type(host, users, subject="s", key="k")
        counts.append(len(seen))
    assert counts[2] <= counts[1] + 1


@only("sqlite")
def test_preferences_are_as_in_effect_and_the_route_gives_each_switch_as_set(host):
    assert host.call("preferences", 1) == {
        "reply": {"inbox": True, "email": True, "push": False},
        "like": {"inbox": True},
        "mention": {"inbox": True, "email": True},
    }
    for type, channel, enabled in [("reply", "push", True), (None, "email", False)]:
        assert post(host, "preferences", type=type, channel=channel, enabled=enabled).json == {
            "unread": 0
        }
    assert host.call("preferences", 1)["reply"] == {"inbox": True, "email": False, "push": True}
    host.call("set_preference", 1, None, "inbox", False)
    assert host.call("preferences", 1)["reply"] == {"inbox": False, "email": False, "push": False}
    assert host.call("preferences", 1)["mention"] == {"inbox": True, "email": False}
    page = described(host)
    on = {"inbox": True, "email": True, "push": True}
    assert page["types"][0] == {
        "name": "reply",
        "label": "Replies",
        "required": False,
        "channels": on,
    }
    assert [(each["name"], each["enabled"]) for each in page["channels"]] == [
        ("inbox", False),
        ("email", False),
        ("push", True),
    ]
    assert all(each["enabled"] for each in described(host, "2")["channels"])


def test_mutes_over_http_are_the_users_own_and_reach_their_other_tabs(host, server):
    host.send(1, "unread")
    stream = server.live_stream(1)
    assert post(host, "mute", subject="s", label="<b>Topic</b>", user_id=2).json == {"unread": 1}
    assert stream.next().data == {"type": "inbox", "unread": 1}
    post(host, "mute", subject="s")
    assert described(host)["muted"] == [{"subject": "s", "label": "<b>Topic</b>"}]
    assert described(host, "2")["muted"] == []
    host.call("mute", 2, "s")
    assert post(host, "unmute", subject="s").json == {"unread": 1}
    assert described(host)["muted"] == [] and host.call("is_muted", 2, "s")


@only("sqlite")
def test_bad_choices_name_their_cause_and_change_nothing(host):
    before = described(host)
    for type, channel, enabled, message in [
        ("reply", "sms", False, "inbox, email, push, not 'sms'"),
        ("like", "email", False, "one of inbox, not"),
        ("undeclared", "inbox", False, "add_type"),
        ("mention", "inbox", False, "required"),
        ("reply", "inbox", "false", "enabled"),
        ("", "inbox", False, "type"),
    ]:
        with pytest.raises(InvalidNotification, match=message):
            host.call("set_preference", 1, type, channel, enabled)
        reply = post(host, "preferences", type=type, channel=channel, enabled=enabled)
        assert reply.status_code == 400 and message in reply.json["message"]
    assert post(host, "preferences", channel="inbox", enabled=False).status_code == 400
    assert post(host, "mute", label="no subject").status_code == 400
    assert post(host, "mute", subject="s", label="l" * 501).status_code == 400
    assert described(host) == before


def test_mute_past_the_limit_is_refused_and_loses_nothing(host, tune):
    tune({"mutes": 3})
    host.call("mute", 1, "a")
    host.call("mute", 2, "z")
    with host.app.app_context():
        for subject in "bcca":
            host.notifier.mute(1, subject)
        with pytest.raises(InvalidNotification, match="at most 3"):
            host.notifier.mute(1, "d")
        host.notifier.unmute(1, "a")
        host.notifier.mute(1, "d")
        host.db.session.commit()
    assert post(host, "mute", subject="e").status_code == 400
    assert sorted(mute["subject"] for mute in described(host)["muted"]) == ["b", "c", "d"]


@pytest.mark.parametrize("later", [False, True], ids=["now", "scheduled"])
def test_replace_leaves_what_a_user_has_who_has_since_opted_out(make_host, later):
    host, users = make_host(background=False), range(1, 6)
    host.notifier.add_type("info")
    host.call("notify_many", users, "old", key="k", subject="topic:7")
    host.call("mute", 1, "topic:7")
    host.call("set_preference", 2, "info", "inbox", False)
    host.call("set_preference", 3, None, "inbox", False)
    host.call("mute", 4, "topic:7")
    when = datetime.now(timezone.utc) + timedelta(hours=1) if later else None
    host.call(
        "notify_many", users, "new", key="k", subject="topic:7", replace=True, deliver_at=when
    )
    assert [host.titles(user) for user in range(1, 5)] == [["old"]] * 4
    host.call("unmute", 4, "topic:7")
    run_in(host, 3601)
    fourth = ["new"] if later else ["old"]
    assert [host.titles(user) for user in users] == [*[["old"]] * 3, fourth, ["new"]]


def test_mutes_come_in_pages_that_miss_none(host):
    def get(route, user="1", **query):
        path = f"/notifications/me/{route}"
        return host.app.test_client().get(path, query_string=query, headers={"X-User": user})

    subjects = [f"{n:03} {'😀' * 250}" for n in range(250)]
    [id] = host.send(1, "t", subject="old/post:1")
    with host.app.app_context():
        for subject in ["old", *subjects]:
            host.notifier.mute(1, subject, "😀" * 500)
        host.db.session.commit()
    reply = get("preferences")
    assert len(reply.data) < 1_000_000 and len(reply.json["next_before"]) < 2000
    listed = reply.json["muted"]
    host.call("unmute", 1, listed[-1]["subject"])  # as the page is being read
    while before := reply.json["next_before"]:
        reply = get("mutes", before=before)
        listed = listed + reply.json["muted"]
    assert sorted(mute["subject"] for mute in listed) == [*subjects, "old"]
    assert get("mutes/covering", ids=f"{id},1").json == {"subjects": ["old"], "watched": []}
    host.call("mute", 2, "old")
    assert get("mutes/covering", user="2", ids=id).json == {"subjects": [], "watched": []}
    for bad in ("x", "é", "MjAyNg==", "MDAwMS0wMS0wMVQwMDowMDowMCsyMzowMCBz"):
        assert get("mutes", before=bad).status_code == 400
    for bad in ("", "x", "1," * 100 + "1"):
        assert get("mutes/covering", ids=bad).status_code == 400
