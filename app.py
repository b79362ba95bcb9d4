"""The demo: a small application with accounts, wired up as a user's would be."""

from __future__ import annotations

import logging
import os
import re
import secrets
import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Flask, Response, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import (
    LoginManager,
    UserMixin,
    current_user,
    login_user,
    logout_user,
)
from flask_migrate import Migrate
from flask_sqlalchemy import SQLAlchemy
from flask_wtf.csrf import CSRFError, CSRFProtect
from sqlalchemy.orm import Mapped, mapped_column
from werkzeug.security import check_password_hash, generate_password_hash

from notifications import InvalidNotification, Notifications

db = SQLAlchemy()
notifier = Notifications(db=db)
pages = Blueprint("pages", __name__)

SIGNED_OUT = "Not sent: this page's account is no longer signed in. Reload the page."


class User(UserMixin, db.Model):  # type: ignore[misc, name-defined]
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(sa.String(40), unique=True)
    password_hash: Mapped[str] = mapped_column(sa.String(255))


def create_app(config: dict[str, Any] | None = None) -> Flask:
    app = Flask(__name__, template_folder="demo/templates", static_folder="demo/static")
    app.config.update(SQLALCHEMY_DATABASE_URI=database_url(), SESSION_COOKIE_SAMESITE="Lax")
    # A page with a live bell stays open for hours, so its forms last as long as the session.
    app.config.update(WTF_CSRF_TIME_LIMIT=None)
    app.config.update({k: v for k, v in os.environ.items() if k.startswith("NOTIFICATIONS_")})
    app.config.update(config or {})
    app.secret_key = app.secret_key or os.environ.get("SECRET_KEY") or stored_secret(app)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("notifications").setLevel(logging.INFO)

    db.init_app(app)
    with app.app_context():
        if db.engine.name == "sqlite":
            sa.event.listen(db.engine, "first_connect", use_write_ahead_log)
    Migrate(app, db, directory=os.path.join(app.root_path, "migrations"))
    CSRFProtect(app)
    login = LoginManager(app)
    login.user_loader(lambda id: db.session.get(User, int(id)))
    notifier.init_app(app)
    app.register_blueprint(pages)
    return app


def database_url() -> sa.URL:
    url = sa.make_url(os.environ.get("DATABASE_URL", "").strip() or "sqlite:///demo.db")
    # SQLAlchemy refuses the first spelling, and gives the second to psycopg 3.
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg2")
    return url


def use_write_ahead_log(connection: Any, record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")


def stored_secret(app: Flask) -> str:
    path = Path(app.instance_path, "secret_key")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        # Linked into place, so that workers which start together all read the same whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(secrets.token_hex(32), end="", file=draft, flush=True)
            os.link(draft.name, path)
    return path.read_text()


def typed_name(field: str) -> str:
    name = " ".join(unicodedata.normalize("NFKC", request.form.get(field, "")).lower().split())
    # Persian and Indic words need the invisible joiners. Elsewhere they only disguise a name.
    visible = re.sub(r"(?<=[\u0600-\u0dff])[\u200c\u200d]", "", name)
    return name if len(name) <= 40 and visible.isprintable() else ""


def find_user(name: str) -> User | None:
    return db.session.scalar(sa.select(User).where(User.name == name))


@pages.get("/")
def index() -> ResponseReturnValue:
    if not current_user.is_authenticated:
        return render_template("sign_in.html")
    names = db.session.scalars(sa.select(User.name).order_by(User.id.desc()).limit(50)).all()
    return render_template("index.html", names=names)


@pages.get("/login")
@pages.get("/logout")
@pages.get("/send")
def back_to_index() -> ResponseReturnValue:
    """A form's address is also reached from the address bar, and from the history."""
    return redirect(url_for(".index"))


@pages.post("/login")
def sign_in() -> ResponseReturnValue:
    name, password = typed_name("name"), request.form.get("password", "")
    if not name or not password:
        flash("Give a name of up to 40 characters, and a password.")
        return render_template("sign_in.html"), 400
    user = find_user(name)
    if user is None:
        db.session.add(User(name=name, password_hash=generate_password_hash(password)))
        try:
            db.session.commit()
        except sa.exc.IntegrityError:  # someone else took the name just now
            db.session.rollback()
        user = find_user(name)
    if user is None or not check_password_hash(user.password_hash, password):
        flash("That name is taken, and this is not its password.")
        return render_template("sign_in.html"), 401
    login_user(user)
    return redirect(url_for(".index"))


@pages.post("/logout")
def sign_out() -> ResponseReturnValue:
    logout_user()
    return redirect(url_for(".index"))


@pages.post("/send")
def send() -> ResponseReturnValue:
    form = request.form
    # Tabs share one cookie, so it may no longer be that of the account at the top of the page.
    if not current_user.is_authenticated or form.get("sender") != current_user.get_id():
        return {"message": SIGNED_OUT}, 401
    recipients = sa.select(User.id)
    if not form.get("everyone"):
        recipients = recipients.where(User.name == typed_name("to"))
    user_ids = db.session.scalars(recipients).all()
    if not user_ids:
        return {"message": "Nobody has that name."}, 400
    try:
        notifier.notify_many(
            user_ids,
            form.get("title", ""),
            form.get("body") or None,
            url=form.get("url") or None,
            data={"from": current_user.name},
            # The page repeats its key when it got no answer, and a repeated key sends nothing.
            key=f"{current_user.id}:{form['key']}" if form.get("key") else None,
        )
    except InvalidNotification as error:
        return {"message": str(error)}, 400
    db.session.commit()
    return {"message": "Sent." if len(user_ids) == 1 else f"Sent to {len(user_ids)} people."}


@pages.errorhandler(CSRFError)
def form_is_from_an_ended_session(error: CSRFError) -> ResponseReturnValue:
    if request.endpoint == "pages.send":
        return {"message": SIGNED_OUT}, 400
    flash("That page was out of date. Please try again.")
    return redirect(url_for(".index"))


@pages.after_request
def protect_page(response: Response) -> Response:
    response.headers["Cache-Control"] = "no-store"  # or Back would show it after a sign-out
    response.headers["Content-Security-Policy"] = "default-src 'self'; frame-ancestors 'none'"
    return response
