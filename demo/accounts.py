"""Signing in and out, and the choice of language."""

from __future__ import annotations

import re
import unicodedata

import sqlalchemy as sa
from flask import Blueprint, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_login import current_user, login_user, logout_user
from flask_wtf.csrf import CSRFError
from werkzeug.security import check_password_hash, generate_password_hash

from . import bots
from .models import User, db

pages = Blueprint("accounts", __name__)

LANGUAGES = {"en": "English", "de": "Deutsch", "ar": "العربية"}


def chosen_language() -> str | None:
    """An account has one language, for the site and for its mail. The session holds a visitor's."""
    chosen = current_user.language if current_user.is_authenticated else session.get("language")
    return chosen or request.accept_languages.best_match(LANGUAGES)


def is_another_accounts_page() -> bool:
    """Tabs share one cookie, which may no longer be that of the account on a form's page."""
    return request.form.get("account") != (current_user.get_id() or "")


@pages.before_app_request
def refuse_forms_of_another_account() -> ResponseReturnValue | None:
    is_a_form = request.method == "POST" and request.blueprint not in ("sse_notifications", "wire")
    if not is_a_form or request.endpoint == "accounts.sign_in" or not is_another_accounts_page():
        return None
    if current_user.is_authenticated or request.endpoint != "accounts.sign_out":
        flash(_("Nothing was done, as that page's account is no longer signed in."))
    return to_front_page()


def typed_name(field: str) -> str:
    name = " ".join(unicodedata.normalize("NFKC", request.form.get(field, "")).lower().split())
    # Persian and Indic words need the invisible joiners. Elsewhere they only disguise a name.
    visible = re.sub(r"(?<=[\u0600-\u0dff])[\u200c\u200d]", "", name)
    return name if len(name) <= 40 and visible.isprintable() else ""


def find_user(name: str) -> User | None:
    return db.session.scalar(sa.select(User).where(User.name == name))


@pages.get("/logout")
@pages.get("/send")
def to_front_page() -> ResponseReturnValue:
    """A form's address is also reached from the address bar, and from the history."""
    return redirect(url_for("forum.home"))


def to_sign_in() -> ResponseReturnValue:
    wanted = request.full_path.rstrip("?") if request.method == "GET" else None
    return redirect(url_for("accounts.sign_in_page", next=wanted))


def to_the_wanted_page() -> ResponseReturnValue:
    wanted = request.args.get("next", "")
    is_on_this_site = re.fullmatch(r"/(?!/)[^\\\s]*", wanted) and wanted.isprintable()
    return redirect(wanted) if is_on_this_site else to_front_page()


@pages.get("/login")
def sign_in_page() -> ResponseReturnValue:
    return (
        to_the_wanted_page() if current_user.is_authenticated else render_template("sign_in.html")
    )


@pages.post("/login")
def sign_in() -> ResponseReturnValue:
    name, password = typed_name("name"), request.form.get("password", "")
    if not name or not password:
        flash(_("Give a name of up to 40 characters, and a password."))
        return render_template("sign_in.html"), 400
    user = find_user(name) or sign_up(name, password)
    if user is None or not check_password_hash(user.password_hash, password):
        flash(_("That name is taken, and this is not its password."))
        return render_template("sign_in.html"), 401
    if "language" in session:  # they have just chosen it, on this page
        user.language = session.pop("language")
        db.session.commit()
    login_user(user)
    return to_the_wanted_page()


def sign_up(name: str, password: str) -> User | None:
    user = User(name=name, password_hash=generate_password_hash(password))
    user.language = chosen_language()
    try:
        db.session.add(user)
        db.session.flush()
        bots.welcome(user)
        db.session.commit()
    except sa.exc.IntegrityError:  # someone else took the name just now
        db.session.rollback()
    return find_user(name)


@pages.post("/logout")
def sign_out() -> ResponseReturnValue:
    logout_user()
    return to_front_page()


@pages.post("/language")
def choose_language() -> ResponseReturnValue:
    if request.form["language"] in LANGUAGES:
        if current_user.is_authenticated:
            current_user.language = request.form["language"]
            db.session.commit()
        else:
            session["language"] = request.form["language"]
    return redirect(request.referrer or url_for("forum.home"))


@pages.app_errorhandler(CSRFError)
def form_is_from_an_ended_session(error: CSRFError) -> ResponseReturnValue:
    flash(_("That page was out of date. Please try again."))
    return to_front_page()
