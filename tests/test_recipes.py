"""The manual's whole features, run as they are printed."""

from datetime import datetime, timedelta, timezone
from types import SimpleNamespace as Thing

import flask
import pytest
from flask_babel import Babel

from notifications.testing import run_due

from .support.manual import blocks

pytestmark = pytest.mark.databases("sqlite")
ANN, BO, CY = (
    Thing(id=n, name=name, avatar_url=None) for n, name in enumerate(["Ann", "Bo", "Cy"], 1)
)
TOPIC = Thing(id=7, title="Tea", follower_ids=[1, 2, 3])
POST = Thing(id=12, topic_id=7, author_id=1, url="/posts/12")


@pytest.fixture
def host(make_host):
    host = make_host(background=False)
    Babel(host.app)
    return host


@pytest.fixture
def recipe(host):
    """Runs some sections, and returns a function that calls one of theirs and commits."""

    def load(*headings, **names):
        names |= {
            "db": host.db,
            "notifier": host.notifier,
            "abort": flask.abort,
            "timedelta": timedelta,
        }
        for heading in (None, *headings):
            exec(*blocks("recipes.md", heading), names)

        def call(name, *args):
            with host.app.app_context():
                names[name](*args)
                host.db.session.commit()

        return call

    return load


def titles(host, user):
    return [item.title for item in host.items(user.id)]


def test_likes(host, recipe):
    call = recipe("Likes, with unlike")
    for user in (ANN, BO, BO, CY):
        call("liked", user, POST)
    assert titles(host, ANN) == ["Cy and Bo like your post"]
    call("unliked", CY, POST)
    assert titles(host, ANN) == ["Bo likes your post"]


def test_replies(host, recipe):
    call = recipe("Likes, with unlike", "Replies, with mentions")
    later = Thing(id=13, url="/posts/13")
    call("replied", ANN, TOPIC, POST, [BO.id])
    host.call("mute", ANN.id, "topic:7/post:99")
    call("replied", BO, TOPIC, later, [])
    call("liked", BO, POST)
    assert [titles(host, user) for user in (ANN, BO, CY)] == [
        ["Bo likes your post", "Bo replied to Tea"],
        ["Ann mentioned you"],
        ["Bo and Ann replied to Tea"],
    ]
    call("visited", ANN, TOPIC)
    assert host.call("unread_count", ANN.id) == 0
    call("post_deleted", POST)
    assert [titles(host, user) for user in (ANN, BO, CY)] == [
        ["Bo replied to Tea"],
        [],
        ["Bo replied to Tea"],
    ]
    call("topic_deleted", TOPIC)
    assert titles(host, ANN) == titles(host, CY) == []


def test_invitation(host, recipe):
    db, mailed = host.db, []

    class Invitation(db.Model):
        id = db.Column(db.Integer, primary_key=True)
        guest_id = db.Column(db.Integer)
        accepted = db.Column(db.Boolean)
        team_name = "tea"

    call = recipe("An invitation", Invitation=Invitation, send_welcome_mail=mailed.append)
    with host.create_tables().app.app_context():
        db.session.add_all([Invitation(id=id, guest_id=BO.id) for id in (1, 2)])
        db.session.commit()
    for id in (1, 2, 3):
        call("invited", ANN, Invitation(id=id, guest_id=BO.id))
    replies = [
        host.app.test_client()
        .post(
            "/notifications/items/act", json={"id": id, "action": action}, headers={"X-User": "2"}
        )
        .json
        for id, action in zip(host.ids(BO.id), ["accept", "decline", "accept"], strict=True)
    ]
    assert [reply.get("url", reply.get("message")) for reply in replies] == [
        "/teams/tea",
        None,
        "This invitation was withdrawn.",
    ]
    with host.app.app_context():
        assert [(each.id, each.accepted) for each in Invitation.query] == [(1, True)]
    assert mailed == ["2"]


def test_reminder(host, recipe):
    call, noon = (
        recipe("A reminder whose date moves"),
        datetime(2999, 1, 1, 12, tzinfo=timezone.utc),
    )
    call("remind", Thing(id=1, name="Lunch", guest_ids=[1, 2], starts_at=noon))
    call("remind", Thing(id=1, name="Lunch", guest_ids=[1], starts_at=noon + timedelta(hours=2)))
    run_due(host.app, noon)
    assert titles(host, ANN) == []
    run_due(host.app, noon + timedelta(hours=1))
    assert (titles(host, ANN), titles(host, BO)) == (["Lunch starts in an hour"], [])
