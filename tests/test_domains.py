"""With subdomains or several hosts, the bell stays on the origin of its page."""

import pytest
from flask import Blueprint, Flask, g, render_template_string, request, url_for
from flask_sqlalchemy import SQLAlchemy

from notifications import Notifications

from .support.host import close_app

PAGE = (
    "{{ notification_options().url }} {{ url_for('sse_notifications.static', filename='bell.js') }}"
)
# The application's arguments, and the keyword of a rule for each of three kinds of domain.
MODES = {
    "subdomains": ({"subdomain_matching": True}, "subdomain", ["", "admin", "<team>"]),
    "hosts": (
        {"host_matching": True, "static_host": "example.test"},
        "host",
        ["example.test", "admin.example.test", "<team>.example.test"],
    ),
}


@pytest.fixture(params=MODES)
def site(request, stack):
    options, keyword, domains = MODES[request.param]
    app = Flask(__name__, **options)
    # Before Flask 3.1, SERVER_NAME makes host matching ignore the request's host.
    name = "example.test" if keyword == "subdomain" else None
    app.config.update(SQLALCHEMY_DATABASE_URI="sqlite://", SERVER_NAME=name)
    db = SQLAlchemy(app)
    notifier = Notifications(app, db=db)
    stack.callback(close_app, app)
    notifier.user_loader(lambda: f"{g.team}:1")
    app.url_value_preprocessor(lambda _, values: setattr(g, "team", (values or {}).pop("team", "")))
    for number, domain in enumerate(domains):  # a page at any path, which must not take ours
        app.add_url_rule(
            "/<path:path>",
            f"page{number}",
            lambda path: render_template_string(PAGE),
            **{keyword: domain},
        )
    app.on_teams = {keyword: domains[-1]}
    with app.app_context():
        db.create_all()
        notifier.notify_many([":1", "red:1"], "hello")
        db.session.commit()
    return app


@pytest.mark.parametrize(("domain", "unread"), [("", 1), ("admin.", 1), ("red.", 1), ("blue.", 0)])
def test_bell_uses_the_routes_of_its_own_origin(site, domain, unread):
    client, origin = site.test_client(), f"http://{domain}example.test"
    # The worker's very first request is one of ours.
    assert client.get(f"{origin}/notifications/badge").json == {"unread": unread}
    stream, script = client.get(f"{origin}/any/page").text.split()
    assert stream == "/notifications/subscribe" and script.startswith("/notifications/static/")
    assert client.get(origin + script).mimetype == "text/javascript"
    with client.get(origin + stream) as reply:
        assert b'{"unread":%d}' % unread in next(iter(reply.response))
    assert client.post(f"{origin}/notifications/read", json={"up_to": 2**53}).json == {"unread": 0}


def test_hosts_own_route_on_a_team_keeps_its_requests(site):
    site.add_url_rule("/notifications/items", "own", lambda: request.endpoint, **site.on_teams)
    client = site.test_client()
    assert client.get("http://red.example.test/notifications/items").text == "own"
    assert client.get("http://example.test/notifications/items").json["unread"] == 1


@pytest.mark.parametrize("site", ["subdomains"], indirect=True)
def test_outside_a_request_links_go_to_the_bare_domain(site):
    for _ in ("before any request", "and after one"):
        with site.app_context():
            assert url_for("sse_notifications.items") == "http://example.test/notifications/items"
        site.test_client().get("http://red.example.test/page")


@pytest.mark.parametrize("site", ["hosts"], indirect=True)
def test_no_host_is_served_that_the_application_does_not_serve(site):
    assert site.test_client().get("http://other.test/notifications/badge").status_code == 404


@pytest.mark.parametrize("other_pages", [False, True])
@pytest.mark.not_on_lowest
def test_blueprint_that_makes_up_a_domain_chooses_its_tenant(caplog, other_pages):
    app = Flask(__name__, subdomain_matching=True)
    app.config.update(SQLALCHEMY_DATABASE_URI="sqlite://", SERVER_NAME="example.test")
    db, steps = SQLAlchemy(app), []
    Notifications(app, db=db).user_loader(lambda: steps.append("login"))
    teams, wiki = Blueprint("teams", __name__, subdomain="<team>"), Blueprint("wiki", __name__)
    teams.url_value_preprocessor(lambda _, values: steps.append(values.pop("team")))
    teams.before_request(lambda: ("closed", 403) if "closed" in steps else steps.append("before"))
    teams.teardown_request(lambda error: steps.append("teardown"))
    wiki.add_url_rule("/wiki", "page", lambda: "")
    teams.register_blueprint(wiki)
    app.register_blueprint(teams)
    if other_pages:
        app.add_url_rule("/about", "about", lambda team: "", subdomain="<team>")
    client = app.test_client()
    client.get("http://red.example.test/notifications/badge")
    client.get("http://example.test/notifications/badge")
    assert ("blueprint 'teams' don't run" in caplog.text) == other_pages
    if other_pages:
        assert steps == ["login", "login"]
    else:
        assert steps == ["red", "before", "login", "teardown", "login"]
        assert client.get("http://closed.example.test/notifications/badge").status_code == 403
