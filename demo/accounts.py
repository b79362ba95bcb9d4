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
    return session.get("language") or request.accept_languages.best_match(LANGUAGES)


def typed_name(field: str) -> str:
    name = " ".join(unicodedata.normalize("NFKC", request.form.get(field, "")).lower().split())
    # Persian and Indic words need the invisible joiners. Elsewhere they only disguise a name.
    visible = re.sub(r"(?<=[\u0600-\u0dff])[\u200c\u200d]", "", name)
    return name if len(name) <= 40 and visible.isprintable() else ""


def find_user(name: str) -> User | None:
    return db.session.scalar(sa.select(User).where(User.name == name))


@pages.get("/login")
@pages.get("/logout")
@pages.get("/send")
def to_front_page() -> ResponseReturnValue:
    """A form's address is also reached from the address bar, and from the history."""
    return redirect(url_for("forum.home"))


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
    login_user(user)
    return to_front_page()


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
        session["language"] = request.form["language"]
        if current_user.is_authenticated:
            current_user.language = session["language"]
            db.session.commit()
    return redirect(request.referrer or url_for("forum.home"))


@pages.app_errorhandler(CSRFError)
def form_is_from_an_ended_session(error: CSRFError) -> ResponseReturnValue:
    flash(_("That page was out of date. Please try again."))
    return to_front_page()
