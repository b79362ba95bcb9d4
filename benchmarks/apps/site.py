"""A server-rendered site, whose login reads the user's row in every request."""

import os

from flask import Flask, Request, render_template
from flask_login import LoginManager, UserMixin
from flask_sqlalchemy import SQLAlchemy
from jinja2 import DictLoader

from notifications import Notifications

USERS = 100

app = Flask(__name__)
app.config.update(SECRET_KEY="bench", SQLALCHEMY_DATABASE_URI=os.environ["BENCH_STORE"])
app.jinja_loader = DictLoader(
    {
        "plain.html": "<header>{{ current_user.id }}</header><footer>",
        "bell.html": "<header>{{ current_user.id }}{{ notification_bell() }}</header><footer>",
    }
)
db = SQLAlchemy(app)
login = LoginManager(app)
notifier = Notifications(app, db=db)


class User(UserMixin, db.Model):  # type: ignore[misc, name-defined]
    __tablename__ = "users"

    id = db.Column(db.Integer, primary_key=True)


@login.request_loader  # type: ignore[untyped-decorator]
def load_user(request: Request) -> User | None:
    return db.session.get(User, int(request.args["user"]))


@app.get("/pages/<name>")
def page(name: str) -> str:
    return render_template(f"{name}.html")


with app.app_context():
    db.create_all()
    for user_id in range(USERS):
        db.session.add(User(id=user_id))
        for number in range(20):
            notifier.notify(user_id, f"Order {number} shipped")
    db.session.commit()
