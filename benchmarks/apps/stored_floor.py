"""The stored floor: the bare floor, with one INSERT and a commit before it sends.

It keeps a row for each recipient, with the one index that an inbox can't do without. It orders
nothing, tells no other process, and reads nothing when a stream opens.
"""

import os

import sqlalchemy as sa
from flask import request
from flask_sqlalchemy import SQLAlchemy

from .floor import app, send

app.config["SQLALCHEMY_DATABASE_URI"] = os.environ["BENCH_STORE"]
db = SQLAlchemy(app)
messages = db.Table(
    "messages",
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("user_id", sa.String(255), nullable=False),
    sa.Column("title", sa.String(255), nullable=False),
    sa.Column("body", sa.Text),
    sa.Column("url", sa.Text),
    sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
    sa.Index("messages_user", "user_id", "id"),
)
TO_MANY = sa.text(
    "INSERT INTO messages (user_id, title, body, url) "
    "SELECT unnest(CAST(:users AS text[])), :title, :body, :url"
)

with app.app_context():
    db.create_all()


def store_and_send() -> str:
    if user := request.args.get("user"):
        db.session.execute(messages.insert(), {"user_id": user, **request.get_json()})
    else:
        users = [str(number) for number in range(int(request.args["all"]))]
        db.session.execute(TO_MANY, {"users": users, **request.get_json()})
    db.session.commit()
    return send()


app.view_functions["send"] = store_and_send
