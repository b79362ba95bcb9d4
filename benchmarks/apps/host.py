"""A host application for this project. It uses the public API only."""

import importlib
import os
from typing import Any

import sqlalchemy as sa
from flask import Flask, request
from flask_sqlalchemy import SQLAlchemy

from notifications import Notifications

db = SQLAlchemy()
notifier = Notifications(db=db)
notifier.user_loader(lambda: request.args.get("user"))


class Order(db.Model):  # type: ignore[misc, name-defined]
    __tablename__ = "orders"

    id = db.Column(db.Integer, primary_key=True)
    note = db.Column(db.String(50))


def send() -> str:
    if user := request.args.get("user"):
        notifier.notify(user, **request.get_json())
    elif "announce" in request.args:
        notifier.announce(**request.get_json())
    else:
        notifier.notify_many(range(int(request.args["all"])), **request.get_json())
    db.session.commit()
    return ""


def change(method: str) -> str:
    """Such as /change/retract?key=k."""
    getattr(notifier, method)(**request.args)
    db.session.commit()
    return "done"


def create_app(url: str | None = None) -> Flask:
    app = Flask(__name__)
    app.config.from_prefixed_env("BENCH")
    app.config["SQLALCHEMY_DATABASE_URI"] = url or os.environ["BENCH_STORE"]
    db.init_app(app)
    notifier.init_app(app)
    app.post("/send")(send)
    app.get("/change/<method>")(change)
    if seconds := app.config.get("CHANNEL_SECONDS"):
        importlib.import_module(".away", __package__).add_channel(seconds)
    if path := app.config.get("SQLITE_TRACE"):

        def record(statement: str) -> None:
            with open(path, "a") as trace:
                trace.write(statement + "\0")

        def trace_statements(connection: Any, _: object) -> None:
            connection.set_trace_callback(record)

        with app.app_context():
            sa.event.listen(db.engine, "connect", trace_statements)
    return app
