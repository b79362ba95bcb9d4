"""The smallest application with live notifications.

    flask --app examples/smallest_host run

Open /login/ada, and then press the button, or send from another terminal:

    flask --app examples/smallest_host notifications send ada "Hello"

It has no passwords and a known secret key, so keep it on your own machine.
"""

from flask import Flask, abort, redirect, render_template_string, session, url_for
from flask.typing import ResponseReturnValue
from flask_sqlalchemy import SQLAlchemy

from notifications import Notifications

app = Flask(__name__)
app.config.update(SECRET_KEY="example", SQLALCHEMY_DATABASE_URI="sqlite:///example.db")
app.config.from_prefixed_env()
db = SQLAlchemy(app)
notifier = Notifications(app, db=db)

with app.app_context():
    db.create_all()

PAGE = """<!doctype html>
<html lang="en">
<title>Notifications</title>
{{ notification_bell() }}
{% if session.user %}
  <form method="post" action="/ping"><button>Notify me</button></form>
{% else %}
  <a href="/login/ada">Sign in as ada</a>
{% endif %}
"""


@notifier.user_loader
def current_user_id() -> str | None:
    return session.get("user")


@app.get("/")
def index() -> ResponseReturnValue:
    return render_template_string(PAGE)


@app.get("/login/<string(maxlength=40):name>")
def login(name: str) -> ResponseReturnValue:
    session["user"] = name
    return redirect("/")


@app.post("/ping")
def ping() -> ResponseReturnValue:
    notifier.notify(current_user_id() or abort(401), "You pressed the button", url=url_for("index"))
    db.session.commit()
    return "", 204  # the browser stays on the page
