"""A slow job that reports its progress. A real site would run it in its task queue."""

from __future__ import annotations

import secrets
import threading
import time

from flask import Blueprint, current_app, jsonify, url_for
from flask.ctx import AppContext
from flask.typing import ResponseReturnValue
from flask_login import current_user, login_required

from . import notifying
from .models import db
from .notifying import notifier

pages = Blueprint("export", __name__)

STEP_SECONDS = 0.6


@pages.post("/export")
@login_required
def start() -> ResponseReturnValue:
    key = f"export:{secrets.token_hex(8)}"
    notifying.export_started(current_user.id, key)
    db.session.commit()
    job = current_app.app_context(), current_user.id, key, url_for(".download")
    threading.Thread(target=run, args=job, daemon=True).start()
    return "", 204


def run(context: AppContext, user_id: int, key: str, url: str) -> None:
    with context:
        for percent in range(10, 100, 10):
            time.sleep(STEP_SECONDS)
            notifying.export_went_on(user_id, key, percent)
            db.session.commit()
        notifying.export_finished(user_id, key, url)
        db.session.commit()


@pages.get("/export")
@login_required
def download() -> ResponseReturnValue:
    reply = jsonify(notifier.export(current_user.id))
    reply.cache_control.no_store = True
    return reply
