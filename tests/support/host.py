"""A small host application. Tests use it in their own process, and under gunicorn."""

import importlib.util
import json
import logging
import os
import sys
import threading

import sqlalchemy as sa
from flask import Flask, request

from notifications import Notifications

from .internals import Internals, set_constants
from .plain import PlainSQLAlchemy

# Without it installed, every test of a `Host` runs on plain SQLAlchemy.
HAS_FLASK_SQLALCHEMY = importlib.util.find_spec("flask_sqlalchemy") is not None


class Host:
    """Settings are given without their prefix: `Host(url, stream_seconds=1)`."""

    def __init__(self, url, engine=None, config=None, plain=not HAS_FLASK_SQLALCHEMY, **settings):
        self.url = url
        self.app = app = Flask(__name__)
        app.name = settings.pop("name", app.name)
        app.config.update(SECRET_KEY="test", SQLALCHEMY_DATABASE_URI=url, **(config or {}))
        app.config["SQLALCHEMY_ENGINE_OPTIONS"] = options = dict(engine or {})
        if "pool_size" in options and url.startswith("sqlite"):  # SQLAlchemy 1.4 has no pool there
            options["poolclass"] = sa.pool.QueuePool
            options.setdefault("connect_args", {})["check_same_thread"] = False
        app.config.update({f"NOTIFICATIONS_{k.upper()}": v for k, v in settings.items()})
        if plain:
            db = PlainSQLAlchemy(app)
            notifier = Notifications(app, session=db.session, metadata=db.metadata)
        else:
            db = importlib.import_module("flask_sqlalchemy").SQLAlchemy(app)
            notifier = Notifications(app, db=db)
        self.db, self.notifier = db, notifier
        self.internals = Internals(app)

        class Order(db.Model):
            __tablename__ = "orders"
            id = sa.Column(sa.Integer, primary_key=True)
            note = sa.Column(sa.String(50))

        self.Order = Order

        @notifier.user_loader
        def load_user():
            db.session.execute(sa.text("SELECT 1"))  # as a real login would
            self.logins += 1
            return request.headers.get("X-User")

        @app.get("/page")
        def page():
            return {"orders": db.session.scalar(sa.select(sa.func.count(Order.id)))}

        @app.post("/call")
        def call():
            method, args, kwargs = request.json
            getattr(notifier, method)(*args, **kwargs)
            db.session.commit()
            return {}

        @app.post("/sql")
        def run_sql():
            return {"value": db.session.scalar(sa.text(request.json))}

        @app.get("/process")
        def process():
            return {
                "pid": os.getpid(),
                "streams": self.streams(),
                "threads": threading.active_count(),
                "descriptors": len(os.listdir("/dev/fd")),
                "logins": self.logins,
                "most_checked_out": self.most_checked_out,
            }

        @app.after_request
        def name_worker(response):
            response.headers["X-Worker"] = os.getpid()
            return response

        self.logins = self.most_checked_out = 0
        with app.app_context():
            self.engine = db.engine
        if isinstance(self.engine.pool, sa.pool.QueuePool):
            sa.event.listen(self.engine, "checkout", self._note_checkout)

    def _note_checkout(self, *args):
        self.most_checked_out = max(self.most_checked_out, self.engine.pool.checkedout())

    def wrap_requests(self):
        """Run each in one transaction, which adds an order after the view unless ?plain."""
        dispatch, session = self.app.full_dispatch_request, self.db.session

        def in_a_transaction():
            with session.begin():
                reply = dispatch()
                if "plain" not in request.args:
                    session.add(self.Order())
                    session.flush()
                if "fail" in request.args:
                    raise RuntimeError
                return reply

        self.app.full_dispatch_request = in_a_transaction

    def let_streams_share_a_read(self):
        """They do where nothing has to be asked of their request's session."""
        self.notifier.user_loader(lambda: request.headers.get("X-User"))
        self.call("unread_count", "nobody")
        self.internals.forget_copies()

    def table_names(self):
        return list(self.db.metadata.tables)

    def streams(self):
        return len(self.internals.subscriptions())

    def create_tables(self):
        with self.app.app_context():
            self.db.create_all()
        return self

    def call(self, method, *args, **kwargs):
        """Call the notifier in a context of its own, and commit."""
        with self.app.app_context():
            result = getattr(self.notifier, method)(*args, **kwargs)
            self.db.session.commit()
            return result

    def send(self, user, *titles, **options):
        """Commit one notification for each title, and return their ids."""
        with self.app.app_context():
            for title in titles:
                self.notifier.notify(user, title, **options)
            self.db.session.commit()
        return self.ids(user)[-len(titles) :]

    def items(self, user, **options):
        """Newest first."""
        return self.call("inbox", user, **options).items

    def ids(self, user):
        return [row.id for row in self.rows(user)]

    def titles(self, user):
        return [row.title for row in self.rows(user)]

    def rows(self, user):
        query = sa.text("SELECT id, title FROM notifications WHERE user_id = :user ORDER BY id")
        with self.engine.connect() as connection:
            return connection.execute(query, {"user": str(user)}).all()

    def close(self):
        close_app(self.app)


def close_app(app):
    """Stop an application's background threads, and close its connections."""
    Internals(app).stop()
    Internals(app).engine().dispose()


def host_environment(url, **settings):
    """The variables by which `from_environment` builds this host in another process."""
    return {
        "FLASK_APP": "tests.support.host:from_environment()",
        "TEST_HOST": json.dumps({"url": url, **settings}),
    }


def from_environment():
    """gunicorn's entry point. TEST_HOST holds the arguments of `Host`, as JSON."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
    options = json.loads(os.environ["TEST_HOST"])
    # Shorter waits, so that a test needn't sit through the real ones.
    set_constants(options.pop("constants", {}))
    host = Host(**options)
    if "--preload" in sys.argv:
        host.create_tables()  # as many applications do, leaving a connection in the master's pool
    return host.app
