"""The demo: a small forum, wired up as your application would be. Start at demo/notifying.py."""

from __future__ import annotations

import os
from typing import Any

from flask import Flask, Response
from flask_babel import Babel, get_locale
from flask_login import LoginManager
from flask_migrate import Migrate
from flask_wtf.csrf import CSRFProtect

from demo import accounts, bots, config, export, forum, mail, wire
from demo.models import SECTIONS, User, db
from demo.notifying import notifier


def create_app(overrides: dict[str, Any] | None = None) -> Flask:
    app = Flask(__name__, template_folder="demo/templates", static_folder="demo/static")
    config.load(app, overrides or {})

    db.init_app(app)
    config.tune_sqlite(app)
    Migrate(app, db, directory=os.path.join(app.root_path, "migrations"))
    CSRFProtect(app)
    Babel(app, locale_selector=accounts.chosen_language)
    login = LoginManager(app)
    login.user_loader(lambda id: db.session.get(User, int(id)))
    login.unauthorized_handler(accounts.to_sign_in)
    notifier.init_app(app)

    for module in (accounts, forum, bots, export, mail, wire):
        app.register_blueprint(module.pages)
    app.jinja_env.globals.update(
        get_locale=get_locale, languages=accounts.LANGUAGES, sections=SECTIONS
    )
    app.after_request(protect_page)
    return app


def protect_page(response: Response) -> Response:
    if response.mimetype == "text/html":
        response.headers["Cache-Control"] = "no-store"  # or Back would show it after a sign-out
        policy = "default-src 'self'; frame-ancestors 'none'"
        response.headers.setdefault("Content-Security-Policy", policy)
    return response
