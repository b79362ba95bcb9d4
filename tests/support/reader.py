"""The application that a reader of the manual already has, around its examples."""

import os
import time
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import flask
import flask_login
from flask_sqlalchemy import SQLAlchemy

from notifications import Notifications

from .apps import bare_app
from .examples import run_python
from .host import close_app
from .system import free_port

TOPIC = SimpleNamespace(id=7, title="Tea", follower_ids=[1, 2, 3])
POST = SimpleNamespace(id=12, topic_id=7, author_id=1, url="/posts/12")
ANN, BO, CY = (
    SimpleNamespace(id=id, name=name, avatar_url=None)
    for id, name in enumerate(["Ann", "Bo", "Cy"], 1)
)


class Project:
    """Flask-Login, three users and a page for orders. `names` are its module's globals."""

    def __init__(self, url="sqlite://"):
        # Under TESTING nothing is mailed. If that broke, nothing listens on this port.
        self.app = app = bare_app(url, TESTING=True, MAIL_PORT=free_port())
        self.db = db = SQLAlchemy(app)

        class User(db.Model, flask_login.UserMixin):
            id = db.Column(db.Integer, primary_key=True)
            name = db.Column(db.String(20))
            locale = db.Column(db.String(5))
            timezone = "Asia/Tokyo"
            email = property(lambda self: f"{self.name}@example.com")

        flask_login.LoginManager(app).user_loader(lambda id: db.session.get(User, int(id)))
        app.add_url_rule("/orders/<int:id>", "order", lambda id: "")

        @app.post("/login")
        def login():
            flask_login.login_user(User.query.filter_by(name=flask.request.form["name"]).one())
            return ""

        self.names = {**vars(flask), "__name__": "app", "app": app, "db": db, "User": User}
        self.names |= {"current_user": flask_login.current_user, "os": os, "time": time}
        self.names |= {"datetime": datetime, "timedelta": timedelta, "timezone": timezone}

    @property
    def notifier(self):
        """The one that an example made, or else one that `start` will give the application."""
        if "notifier" not in self.names:
            self.names["notifier"] = Notifications(db=self.db)
        return self.names["notifier"]

    def follow(self, *blocks, **names):
        self.names |= names
        for block in blocks:
            if "= Notifications(" not in block.text:
                self.names["notifier"] = self.notifier
            run_python(block, self.names)
        return self

    def start(self):
        if "sse_notifications" not in self.app.extensions:
            self.notifier.init_app(self.app)
        with self.app.app_context():
            self.db.create_all()
            for name, locale in [("ann", "en"), ("bo", "de"), ("cy", None)]:
                self.db.session.add(self.names["User"](name=name, locale=locale))
            self.db.session.commit()
        return self

    def in_a_view(self, *blocks, **names):
        with self.app.test_request_context():
            self.follow(*blocks, **names)

    def call(self, name, *args, **kwargs):
        """Calls a function of an example, or else of the notifier, and commits."""
        with self.app.test_request_context():
            result = (self.names.get(name) or getattr(self.notifier, name))(*args, **kwargs)
            self.db.session.commit()
            return result

    def client(self, name="ann"):
        client = self.app.test_client()
        assert client.post("/login", data={"name": name}).status_code == 200
        return client

    def items(self, user_id):
        """Newest first."""
        return self.call("inbox", user_id).items

    def titles(self, user_id):
        return [item.title for item in self.items(user_id)]

    def close(self):
        if "sse_notifications" in self.app.extensions:
            close_app(self.app)
