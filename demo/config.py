"""The demo's settings: its database, its secret keys and its logging."""

from __future__ import annotations

import base64
import hashlib
import logging
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from flask import Flask

from .models import db


def load(app: Flask, overrides: dict[str, Any]) -> None:
    app.config.update(
        SQLALCHEMY_DATABASE_URI=database_url(),
        SESSION_COOKIE_SAMESITE="Lax",
        # A page with a live bell stays open for hours, so its forms last as long as the session.
        WTF_CSRF_TIME_LIMIT=None,
        BABEL_TRANSLATION_DIRECTORIES="demo/translations",
        MAIL_DEFAULT_SENDER="Demo forum <forum@example.com>",
        NOTIFICATIONS_BASE_URL="http://localhost:8000",
        NOTIFICATIONS_VAPID_CONTACT="mailto:forum@example.com",
    )
    app.config.update({k: v for k, v in os.environ.items() if k.startswith("NOTIFICATIONS_")})
    app.config.update(overrides)
    app.secret_key = app.secret_key or os.environ.get("SECRET_KEY") or stored_secret(app)
    app.config.setdefault("NOTIFICATIONS_VAPID_KEY", push_key(app))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("notifications").setLevel(logging.INFO)


def database_url() -> sa.URL:
    url = sa.make_url(os.environ.get("DATABASE_URL", "").strip() or "sqlite:///demo.db")
    # SQLAlchemy refuses the first spelling, and gives the second to psycopg 3.
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg2")
    return url


def tune_sqlite(app: Flask) -> None:
    with app.app_context():
        if db.engine.name == "sqlite":
            sa.event.listen(db.engine, "first_connect", use_write_ahead_log)


def use_write_ahead_log(connection: Any, record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")


def push_key(app: Flask) -> str:
    """So that there is nothing to set. A real site runs 'flask notifications vapid' once."""
    digest = hashlib.sha256(f"push {app.secret_key!r}".encode()).digest()
    return base64.urlsafe_b64encode(digest).decode()


def stored_secret(app: Flask) -> str:
    path = Path(app.instance_path, "secret_key")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        # Linked into place, so that workers which start together all read the same whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(secrets.token_hex(32), end="", file=draft, flush=True)
            os.link(draft.name, path)
    return path.read_text()
