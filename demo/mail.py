"""The demo has no mail server, so it keeps each email and shows it on a page."""

from __future__ import annotations

import email.policy
from email.message import EmailMessage

import sqlalchemy as sa
from flask import Blueprint, Response, current_app, render_template
from flask.typing import ResponseReturnValue
from flask_login import current_user, login_required

from .models import Mail, db

pages = Blueprint("mail", __name__)


def keep(message: EmailMessage) -> None:
    db.session.add(Mail(address=str(message["To"]), source=message.as_bytes()))
    db.session.commit()


def parsed(mail: Mail) -> EmailMessage:
    return email.message_from_bytes(mail.source, policy=email.policy.default)


@pages.get("/mail")
@login_required
def page() -> ResponseReturnValue:
    newest = sa.select(Mail).filter_by(address=current_user.email).order_by(Mail.id.desc()).limit(5)
    mails = {mail.id: parsed(mail) for mail in db.session.scalars(newest)}
    return render_template("mail.html", mails=mails)


@pages.get("/mail/<int(max=999999999):id>")
@login_required
def body(id: int) -> ResponseReturnValue:
    """For a frame. Its links lead out of that, to the demo at whatever address it has."""
    mail = db.first_or_404(sa.select(Mail).filter_by(id=id, address=current_user.email))
    *_, html = parsed(mail).iter_parts()
    base_url = current_app.config["NOTIFICATIONS_BASE_URL"]
    text = html.get_content().replace(f'href="{base_url}', 'target="_top" href="')
    policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'"
    return Response(text, headers={"Content-Security-Policy": policy})
