"""The demo has no mail server, so this page shows each email, and what became of every item."""

from __future__ import annotations

import email.policy
from email.message import EmailMessage

import sqlalchemy as sa
from flask import Blueprint, Response, current_app, render_template
from flask.typing import ResponseReturnValue
from flask_babel import lazy_gettext as _l
from flask_login import current_user, login_required

from .models import Mail, db
from .notifying import notifier

pages = Blueprint("mail", __name__)

OUTCOMES = {
    "waiting": _l("Waiting"),
    "sent": _l("Sent"),
    "read_first": _l("Read first"),
    "removed": _l("Removed"),
    "turned_off": _l("Turned off"),
    "muted": _l("Muted"),
    "unreachable": _l("Unreachable"),
    "refused": _l("Refused"),
    "gave_up": _l("Given up"),
}


def parsed(mail: Mail) -> EmailMessage:
    return email.message_from_bytes(mail.source, policy=email.policy.default)


@pages.get("/mail")
@login_required
def page() -> ResponseReturnValue:
    newest = sa.select(Mail).filter_by(address=current_user.email).order_by(Mail.id.desc()).limit(5)
    mails = {mail.id: parsed(mail) for mail in db.session.scalars(newest)}
    log = notifier.deliveries(current_user.id, limit=20)
    items = notifier.inbox(current_user.id, limit=100).items
    titles = {item.id: item.title for item in items}
    return render_template("mail.html", mails=mails, log=log, titles=titles, outcomes=OUTCOMES)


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
