"""The page that shows the stream's frames, and sends a plain notification to anyone."""

from __future__ import annotations

import sqlalchemy as sa
from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from flask_login import current_user, login_required
from flask_wtf.csrf import CSRFError

from notifications import InvalidNotification

from .accounts import is_another_accounts_page, typed_name
from .models import User, db
from .notifying import notifier

pages = Blueprint("wire", __name__)

SIGNED_OUT = "Not sent: this page's account is no longer signed in. Reload the page."


@pages.get("/wire")
@login_required
def page() -> ResponseReturnValue:
    names = sa.select(User.name).where(~User.is_bot).order_by(User.id.desc()).limit(50)
    return render_template("wire.html", names=db.session.scalars(names).all())


@pages.post("/send")
def send() -> ResponseReturnValue:
    form = request.form
    if not current_user.is_authenticated or is_another_accounts_page():
        return {"message": SIGNED_OUT}, 401
    recipients = sa.select(User.id).where(~User.is_bot)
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
    return {"message": SIGNED_OUT}, 400
