"""The manual's examples of adding the extension to an application, and of its pages."""

import logging

import flask
import pytest
import sqlalchemy as sa

from notifications import Notifications
from notifications.testing import read_stream

from .support.examples import run_python, use_templates
from .support.host import close_app
from .support.postgres import sql

example, only = pytest.mark.example, pytest.mark.databases


def add_page(project, template):
    project.app.add_url_rule("/", "page", lambda: flask.render_template(template))


@example("README.md#top:python", "README.md#top:html")
def test_five_lines(project, blocks):
    code, header = blocks
    use_templates(project.app, {"header.html": header})
    add_page(project, "header.html")
    client = project.follow(code).start().client()
    assert client.post("/orders/7/ship").status_code == 204
    assert read_stream(client)[1].data["url"] == "/orders/7"
    assert 'unread="1"' in client.get("/").text


@example("how-to/show-the-bell.md#top", "how-to/show-the-bell.md#add-an-inbox-page")
def test_bell_and_inbox_page(project, blocks):
    base = '{% include "bell.html" %}{% block content %}{% endblock %}'
    use_templates(project.app, {"bell.html": blocks[0], "base.html": base, "inbox.html": blocks[1]})
    add_page(project, "inbox.html")
    project.start().call("notify", 1, "Hello")
    header, inbox = project.client().get("/").text.split("<notification-inbox")
    assert 'unread="1"' in header and "Hello" in inbox


@example("how-to/add-to-your-app.md#create-the-extension-and-its-tables:python")
@example("how-to/add-to-your-app.md#other-extensions-and-hooks")
def test_our_routes_are_no_sign_of_life(project, blocks):
    with project.follow(*blocks).start().client() as client:
        client.get("/orders/7")
        last_page = flask.session["last_seen"]
        assert client.get("/notifications/badge").json == {"unread": 0}
        assert flask.session["last_seen"] == last_page


@example("how-to/add-to-your-app.md#without-flask-sqlalchemy")
def test_plain_sqlalchemy(database_url, blocks, stack):
    names = {**vars(sa), **vars(sa.orm), "Notifications": Notifications}
    names |= {"app": (app := flask.Flask(__name__)), "DATABASE_URL": database_url}
    run_python(*blocks, names)
    stack.callback(close_app, app)
    names["Base"].metadata.create_all(names["engine"])
    with app.app_context():
        names["notifier"].notify(1, "a")
        names["Session"].commit()
    assert sql(database_url, "SELECT title FROM notifications") == [("a",)]


@example("how-to/build-your-own-interface.md#draw-the-list-on-the-server")
def test_list_pages_and_refuses_a_bad_cursor(project, blocks):
    client = project.follow(*blocks).start().client()
    for title in "ab":
        project.call("notify", 1, title)
    assert client.get("/news?before=").text == "<li>b</li><li>a</li>"
    assert client.get(f"/news?before={project.items(1)[0].id}").text == "<li>a</li>"
    for before in ("-1", "x", "9" * 30):
        assert client.get(f"/news?before={before}").status_code == 400


@example("how-to/troubleshoot.md#see-more-in-the-log")
def test_log_then_shows_replays(project, blocks, caplog, stack):
    logger = logging.getLogger("notifications")
    stack.callback(logger.setLevel, logger.level)
    project.follow(*blocks, logging=logging).start().call("notify", 1, "a")
    read_stream(project.client())
    assert "replay" in caplog.text.lower()
