"""The host's own login decides who is asking."""

from contextlib import closing
from datetime import timedelta

import httpx
import pytest
import sqlalchemy as sa
from flask import g, redirect, request, session
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user
from flask_sqlalchemy import SQLAlchemy

from notifications import ConfigurationError, Notifications
from notifications.testing import read_stream

from .support.apps import bare_app
from .support.host import close_app
from .support.postgres import sql

STREAM = "/notifications/subscribe"
BADGE = "/notifications/badge"


@pytest.fixture
def site(database_url, stack):
    app = bare_app(database_url, REMEMBER_COOKIE_REFRESH_EACH_REQUEST=True)
    app.permanent_session_lifetime = timedelta(minutes=20)
    app.db = db = SQLAlchemy(app)
    app.notifier = Notifications(app, db=db)
    login = LoginManager(app)
    login.login_view = "sign_in"

    class User(UserMixin, db.Model):
        __tablename__ = "users"
        id = db.Column(db.Integer, primary_key=True)
        visits = db.Column(db.Integer, default=0)

        def get_id(self):
            return f"token-{self.id}"

    login.user_loader(lambda token: db.session.get(User, int(token.removeprefix("token-"))))

    @app.get("/in/<int:id>")
    def sign_in(id):
        session.permanent = True
        login_user(db.session.get(User, id), remember=True)
        return ""

    @app.get("/out")
    def sign_out():
        db.session.execute(sa.update(User).values(visits=99))  # never committed
        logout_user()
        return redirect("/")

    @app.get("/")
    def index():
        return ""

    with app.app_context():
        db.create_all()
        db.session.add_all([User(id=1), User(id=2)])
        app.notifier.notify(1, "for 1")
        db.session.commit()
    stack.callback(close_app, app)
    return app


def browser(server, user):
    with closing(httpx.Client(base_url=server.url, verify=False)) as client:
        client.get(f"/in/{user}")
        return {"Cookie": "; ".join(f"{name}={value}" for name, value in client.cookies.items())}


def test_flask_login_needs_no_loader_and_uses_id_not_the_token(site):
    client = site.test_client()
    assert client.get(BADGE).status_code == 401
    client.get("/in/1")
    assert read_stream(client)[1].data["title"] == "for 1"
    client.get("/in/2")
    assert client.get(BADGE).json == {"unread": 0}


def test_logout_ends_that_users_streams_and_commits_nothing_of_the_hosts(site, serve, database_url):
    server = serve(site)
    cookies = browser(server, 1)
    mine = server.live_stream(None, headers=cookies)
    theirs = server.live_stream(None, headers=browser(server, 2))
    assert server.http.get("/out", headers=cookies).status_code == 302
    assert mine.rest() == []
    assert sql(database_url, "SELECT max(visits) FROM users") == [(0,)]
    with site.app_context():
        site.notifier.notify(2, "still here")
        site.db.session.commit()
    assert theirs.titles(1) == ["still here"]


@pytest.mark.parametrize("kept", ["in the session", "in the session, by []", "in g"])
def test_logout_never_takes_the_bare_id_for_what_the_loader_gives(site, serve, caplog, kept):
    @site.notifier.user_loader
    def load_user():
        if "as" in request.args:
            return request.args["as"]
        tenant = (
            session["tenant"] if "[]" in kept else (g if "g" in kept else session).get("tenant")
        )
        return tenant and f"{tenant}:{current_user.id}"

    @site.before_request
    def choose():
        if request.endpoint == "sign_in":
            session["tenant"] = "acme"

    @site.get("/clear-and-out")
    def clear_and_sign_out():
        assert current_user.is_authenticated
        session.clear()
        logout_user()
        return {"left": sorted(session)}

    server = serve(site)
    theirs, anothers = (server.live_stream(None, path=f"{STREAM}?as={id}") for id in ("acme:1", 1))
    reply = server.http.get("/clear-and-out", headers=browser(server, 1))
    assert reply.json() == {"left": ["_remember"]}
    if "g" in kept:
        assert "named nobody at a logout" in caplog.text
    else:
        assert theirs.rest() == []
    with site.app_context():
        for title in ("still", "here"):
            site.notifier.notify(1, title)
            site.db.session.commit()
            assert anothers.titles(1) == [title]


def test_logout_leaves_no_transaction_that_the_view_did_not_begin(site):
    @site.get("/out-and-note")
    def sign_out_and_note():
        user = current_user._get_current_object()
        site.db.session.close()
        logout_user()
        with site.db.session.begin():
            return {"was": user.id}

    client = site.test_client()
    client.get("/in/1")
    assert client.get("/out-and-note").json == {"was": 1}


def test_logout_works_for_a_visitor_and_with_the_tables_missing(site, database_url, caplog):
    client = site.test_client()
    assert client.get("/out").status_code == 302
    client.get("/in/1")
    sql(database_url, "DROP TABLE notifications")
    sql(database_url, "DROP TABLE notifications_doorbell")
    assert client.get("/out").status_code == 302
    assert client.get(BADGE).status_code == 401
    assert "Could not end" in caplog.text


@pytest.mark.databases("psycopg2")
def test_logout_hides_no_error_that_aborts_the_views_transaction(site):
    client = site.test_client()
    client.get("/in/1")
    site.notifier.user_loader(lambda: site.db.session.scalar(sa.text("SELECT id FROM gone")))
    assert client.get("/out").status_code == 500
    site.notifier.user_loader(lambda: current_user.get_id())
    assert client.get(BADGE).status_code == 401


def test_background_reads_do_not_keep_an_idle_login_alive(site):
    client = site.test_client()
    client.get("/in/1")
    assert len(client.get("/").headers.getlist("Set-Cookie")) == 2
    for path in ("subscribe", "items", "badge"):
        with client.get(f"/notifications/{path}") as reply:
            assert reply.status_code == 200 and "Set-Cookie" not in reply.headers


def test_hosts_request_hooks_still_see_their_user(site):
    @site.after_request
    def count_visit(response):
        if request.endpoint == "sse_notifications.subscribe":
            current_user.visits += 1
            site.db.session.commit()
            response.headers["X-Visits"] = current_user.visits
        return response

    client = site.test_client()
    client.get("/in/1")
    with client.get("/notifications/subscribe") as reply:
        assert reply.headers["X-Visits"] == "1"


def test_request_that_the_host_turns_away_gives_back_its_turn(site, tune):
    tune({"admission": 0.1})
    site.before_request(lambda: ("maintenance", 503))
    replies = [site.test_client().get("/notifications/subscribe").text for _ in range(10)]
    assert replies == ["maintenance"] * 10


def test_loader_for_bearer_tokens(site):
    @site.notifier.user_loader
    def by_token():
        return {"Bearer abc": 1}.get(request.headers.get("Authorization"))

    client = site.test_client()
    assert len(read_stream(client, headers={"Authorization": "Bearer abc"})) == 2
    assert client.get(BADGE, headers={"Authorization": "Bearer xyz"}).status_code == 401


def test_loader_for_sessions_may_return_zero(site):
    site.notifier.user_loader(lambda: session.get("user_id"))
    client = site.test_client()
    with client.session_transaction() as stored:
        stored["user_id"] = 0
    assert client.get(BADGE).json == {"unread": 0}


def test_page_of_another_account_is_refused(site):
    client = site.test_client()
    client.get("/in/1")
    assert client.get(f"{BADGE}?account=0123456789abcdef").status_code == 401


@pytest.mark.parametrize(
    ("loader", "advice"), [(None, "user_loader"), (lambda: False, "not bool.*Return None")]
)
def test_missing_or_wrong_loader_says_so(stack, loader, advice):
    app = bare_app(TESTING=True)
    Notifications(app, db=SQLAlchemy(app)).user_loader(loader)
    with pytest.raises(ConfigurationError, match=advice):
        app.test_client().get(BADGE)
