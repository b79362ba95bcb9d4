"""The manual's how-tos for sending, groups, languages, buttons, mutes and reminders."""

import json
import re
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace as Thing
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa
from babel.messages.pofile import read_po, write_po
from flask import render_template, render_template_string
from flask_login import login_required

from notifications import Actor
from notifications.testing import read_stream, run_due

from .support.examples import commands, run_flask, use_templates
from .support.manual import find
from .support.reader import ANN, BO, CY, POST, TOPIC
from .support.terminal import Terminal

example = pytest.mark.example
ORDER = Thing(id=7, owner_id=1)


@example("how-to/send.md#top", "how-to/send.md#to-many-users")
def test_to_one_user_and_to_all(project, blocks):
    project.start().in_a_view(*blocks, order=ORDER)
    assert [(item.title, item.body, item.url) for item in project.items(1)] == [
        ("Your invoice is ready", None, None),
        ("Your order shipped", "It arrives on Friday.", "/orders/7"),
    ]
    assert project.titles(2) == project.titles(3) == ["Your invoice is ready"]


@example("how-to/send.md#only-once-or-in-place-of-an-earlier-one")
def test_replacing(project, blocks):
    project.start().in_a_view(*blocks, order=ORDER)
    assert project.titles(1) == ["Order shipped"]


@example("how-to/send.md#from-a-job-or-a-script")
def test_retried_job_notifies_once(project, blocks):
    project.follow(*blocks, build_export=lambda id: Thing(user_id=2)).start()
    for export_id in (5, 5, 6):
        project.names["export"](export_id)
    assert [item.key for item in project.items(2)] == ["export:6", "export:5"]


@example("how-to/send.md#from-a-model-event")
def test_model_event(project, blocks):
    db = project.db

    class Comment(db.Model):
        id = db.Column(db.Integer, primary_key=True)
        post_author_id = 2

    project.app.add_url_rule("/comments/<int:id>", "comment")
    project.follow(*blocks, event=sa.event, Comment=Comment).start()
    with project.app.test_request_context():
        db.session.add(Comment())
        db.session.commit()
    assert [(item.title, item.url) for item in project.items(2)] == [("New comment", "/comments/1")]


@example("how-to/group-replies-and-likes.md")
def test_forum(project, blocks):
    call = project.follow(*blocks).start().call

    def inboxes():
        return [project.titles(user.id) for user in (ANN, BO, CY)]

    call("mute", BO.id, "topic:7")
    call("mentioned", [BO.id], POST)
    call("unmute", BO.id, "topic:7")
    call("replied", ANN, TOPIC, POST)
    call("replied", BO, TOPIC, Thing(id=13, url="/posts/13"))
    for user in (ANN, BO, BO, CY):
        call("liked", user, POST)
    assert inboxes() == [
        ["Cy and Bo liked your post", "Bo replied to Tea"],
        ["You were mentioned"],
        ["Bo and Ann replied to Tea"],
    ]
    call("unliked", CY, POST)
    assert project.titles(ANN.id)[0] == "Bo liked your post"
    call("visited", ANN, TOPIC)
    assert [call("unread_count", user.id) for user in (ANN, CY)] == [0, 1]
    call("mentioned", [CY.id], POST)  # by an edit
    assert project.titles(CY.id) == ["You were mentioned", "Bo replied to Tea"]
    call("post_deleted", POST)
    assert inboxes() == [["Bo replied to Tea"], [], ["Bo replied to Tea"]]
    call("mute", BO.id, "topic:7")
    call("topic_deleted", TOPIC)
    assert inboxes() == [[], [], []] and not call("is_muted", BO.id, "topic:7")


@example("how-to/let-users-watch.md")
def test_watching(project, blocks):
    code, button, losing_access = blocks
    topic = Thing(id=7, project_id=3, title="Tea", url="/topics/7")
    members, subject = {"1", "2"}, "project:3/topic:7"
    project.follow(code, losing_access, find_visible=lambda id, _: topic if id in members else None)
    use_templates(project.app, {"topic.html": button})
    project.app.add_url_rule("/t", "topic", lambda: render_template("topic.html", topic=topic))
    project.start()
    for name, may in [("bo", True), ("cy", False)]:
        client = project.client(name)
        assert (subject in client.get("/t").text) == may
        client.post("/notifications/me/watch", json={"subject": subject})
    project.call("watch", CY.id, "project:3")
    project.call("replied", ANN, topic)
    assert [project.titles(user.id) for user in (ANN, BO, CY)] == [[], ["New reply"], []]
    project.call("left_project", BO, Thing(id=3))
    assert project.call("watchers", subject) == ["1", "3"] and project.titles(BO.id) == []


@example("how-to/announce.md")
def test_announcing(project, blocks):
    code, command, retracting = blocks
    project.start()
    for announce in (lambda: project.in_a_view(code), lambda: run_flask(command, project.app)):
        announce()
        assert project.titles(99) == ["Maintenance on Sunday"]
        project.in_a_view(retracting)
        assert project.titles(99) == []


@example("how-to/show-a-workspace.md")
def test_workspaces(project, blocks):
    teams = [Thing(id=id, name="Team", url="/") for id in (3, 4)]
    use_templates(project.app, {"team.html": blocks[1]})
    project.app.add_url_rule(
        "/t", "team", lambda: render_template("team.html", team=teams[0], teams=teams)
    )
    project.start().in_a_view(blocks[0], user=ANN, team=teams[1], file=Thing(id=1))
    assert re.findall(r' unread="(.)"', project.client().get("/t").text) == ["0", "0", "1"]


@example("how-to/translate.md")
def test_each_reader_gets_their_language(project, blocks, tmp_path):
    code, (extract, init, compile) = blocks[0], commands(blocks[1])
    (tmp_path / "app.py").write_text(code.text)
    with Terminal(tmp_path) as terminal:
        terminal.run_command(extract)
        terminal.run_command(init)
        with (tmp_path / "translations/de/LC_MESSAGES/messages.po").open("r+b") as file:
            catalogue = read_po(file)
            catalogue["Replies"].string = "Antworten"
            catalogue["%(names)s has replied to %(topic)s"].string = [
                f"%(names)s {verb} auf %(topic)s geantwortet" for verb in ("hat", "haben")
            ]
            file.seek(file.truncate(0))
            write_po(file, catalogue)
        terminal.run_command(compile)

    project.app.root_path = str(tmp_path)
    project.follow(code).start()
    for name in ("Di", "Ed"):
        about = {"type": "reply", "actor": Actor(name, name), "data": {"topic": "Tea"}}
        project.call("notify_many", [1, 2, 3], **about)
    assert [read_stream(project.client(name))[1].data["title"] for name in ("ann", "bo", "cy")] == [
        "Ed and Di have replied to Tea",
        "Ed und Di haben auf Tea geantwortet",
        "Ed and Di have replied to Tea",
    ]
    [reply] = project.client("bo").get("/notifications/me/preferences").json["types"]
    assert reply["label"] == "Antworten"


@example("how-to/add-buttons.md")
def test_invitation(project, blocks):
    db, mailed = project.db, []

    class Invitation(db.Model):
        id = db.Column(db.Integer, primary_key=True)
        accepted = db.Column(db.Boolean)
        guest_id, team_name = BO.id, "tea"

    project.follow(*blocks, Invitation=Invitation, send_welcome_mail=mailed.append).start()
    with project.app.app_context():
        db.session.add_all([Invitation(id=1), Invitation(id=2)])
        db.session.commit()
    for id in (1, 2, 3):
        project.call("invited", Invitation(id=id))
    client, oldest_first = project.client("bo"), project.items(BO.id)[::-1]
    replies = [
        client.post("/notifications/items/act", json={"id": item.id, "action": action}).json
        for item, action in zip(oldest_first, ["accept", "decline", "accept"], strict=True)
    ]
    assert [reply.get("url", reply.get("message")) for reply in replies] == [
        "/teams/tea",
        None,
        "This invitation was withdrawn.",
    ]
    with project.app.app_context():
        assert [(each.id, each.accepted) for each in Invitation.query] == [(1, True)]
    assert mailed == ["2"]


@example("how-to/let-users-opt-out.md")
def test_opting_out(project, blocks):
    page, code = blocks
    use_templates(project.app, {"settings.html": page})
    project.app.get("/settings")(lambda: render_template("settings.html"))
    project.notifier.add_type("like")
    project.start().in_a_view(code, user=ANN, topic=TOPIC)
    project.call("notify_many", [1, 2], "liked", type="like")
    project.call("notify_many", [1, 2], "replied", subject="topic:7/post:12")
    assert (project.titles(1), project.titles(2)) == ([], ["replied", "liked"])
    assert "<notification-preferences" in project.client().get("/settings").text


@example("how-to/send-later.md")
def test_reminder(project, blocks):
    project.app.config["NOTIFICATIONS_BACKGROUND"] = True
    call, noon = project.follow(*blocks).start().call, datetime(2999, 1, 1, 12, tzinfo=timezone.utc)
    call("remind", Thing(id=1, name="Lunch", guest_ids=[1, 2], starts_at=noon))
    call("guest_left", Thing(id=1), 2)
    call("remind", Thing(id=1, name="Lunch", guest_ids=[1], starts_at=noon + timedelta(hours=2)))
    run_due(project.app, noon)
    assert project.titles(1) == []
    run_due(project.app, noon + timedelta(hours=1))
    assert (project.titles(1), project.titles(2)) == (["Lunch starts in an hour"], [])


@pytest.mark.parametrize("night", [(2037, 3, 29, 3, 30), (2037, 10, 25, 3, 30)])
def test_reminder_gives_an_hours_notice_when_the_clocks_change(project, night):
    project.app.config["NOTIFICATIONS_BACKGROUND"] = True
    call = project.follow(*find("how-to/send-later.md")).start().call
    start = datetime(*night, tzinfo=ZoneInfo("Europe/Berlin"))
    call("remind", Thing(id=1, name="Lunch", guest_ids=[1], starts_at=start))
    for minutes, titles in [(61, []), (59, ["Lunch starts in an hour"])]:
        run_due(project.app, start.astimezone(timezone.utc) - timedelta(minutes=minutes))
        assert project.titles(1) == titles


@example("how-to/send.md#show-progress-in-place")
def test_progress(project, blocks):
    call, export = project.follow(*blocks).start().call, Thing(id=5, user_id=1)
    seen = []
    for percent in (0, 40, 100):
        call("report", export, percent)
        seen += project.items(1)
    assert [item.body or item.title for item in seen] == [
        "Exporting",
        "40% done",
        "Your export is ready",
    ]
    assert seen[0].id == seen[1].id < seen[2].id


@example("how-to/send.md#give-a-type-an-icon-or-make-it-urgent")
def test_icon_and_urgency_reach_the_page(project, blocks):
    project.follow(*blocks)
    project.app.get("/options")(
        lambda: render_template_string("{{ notification_options()|tojson }}")
    )
    options = json.loads(project.start().client().get("/options").text)
    assert (options["urgent"], options["icons"]) == (["outage"], [["outage", "/static/outage.svg"]])


@example("how-to/send.md#import-history")
def test_import_that_is_run_twice(project, blocks):
    sent = datetime(2019, 1, 1, tzinfo=timezone.utc)
    rows = [Thing(id=n, user_id=1, text="t", sent=sent, seen=(n and sent) or None) for n in (0, 1)]
    project.follow(*blocks).start()
    for _ in range(2):
        project.call("import_history", rows)
    assert [(i.created_at, i.read_at) for i in project.items(1)] == [(sent, sent), (sent, None)]


@example("how-to/archive-and-export.md")
def test_archiving_snoozing_and_exporting(project, blocks):
    project.app.config["NOTIFICATIONS_BACKGROUND"] = False
    project.follow(*blocks, login_required=login_required).start()
    tomorrow = datetime.now(timezone.utc) + timedelta(days=1)
    for id, until in [(1, None), (2, tomorrow)]:
        project.call("notify", 1, f"ticket {id}", subject=f"ticket:{id}")
        project.call("tidy_up", ANN, Thing(id=id), until)
    run_due(project.app, tomorrow)
    found = project.client().get("/account/notifications.json").json
    titles = [[record["title"] for record in found[part]] for part in ("notifications", "archived")]
    assert titles == [["ticket 2"], ["ticket 1"]]
