"""The email channel."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable
from datetime import timedelta, tzinfo
from email.message import EmailMessage
from typing import Any, NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from flask import Flask, current_app

from ... import validate
from ...declared import require_function
from ...errors import ConfigurationError
from ...item import Item, compact
from ...recipient import Recipient
from ...settings import Settings
from ...words import Words
from ..attempt import Attempt, Unreachable, current_attempt
from ..base import Channel
from ..text import shortened
from . import message, sections, templates, unsubscribe
from .smtp import Connections, MailServer

BODY_LENGTH = 400
# Gmail clips HTML of over 102 KB, and the link to unsubscribe with it.
HTML_BYTES = 100_000


class Composed(NamedTuple):
    subject: str
    text: str
    html: str
    unsubscribe_url: str


class EmailDigest(Channel):
    """Mails a user all that they haven't read, in one message.

    :param send: takes the ``EmailMessage``. Without it, Flask-Mail's ``MAIL_*`` settings name the
        SMTP server.
    :param inbox_url: the page that lists a user's items, for those that don't fit the message.
        By default, the front page.
    :param delay: by default, 15 minutes.
    :param min_interval: by default, an hour.
    :param concurrency: the most connections to the mail server, in all processes together.
    """

    name = "email"
    delay = timedelta(minutes=15)
    min_interval = timedelta(hours=1)
    _needs_recipient_loader = True
    _offers_timing = True

    def __init__(
        self,
        send: Callable[[EmailMessage], object] | None = None,
        *,
        inbox_url: str = "",
        delay: timedelta | None = None,
        min_interval: timedelta | None = None,
        concurrency: int | None = None,
    ) -> None:
        super().__init__(delay=delay, min_interval=min_interval, concurrency=concurrency)
        if send is not None:
            require_function("send", send, "message")
        with validate.declaration():
            self._inbox_url = validate.url("inbox_url", inbox_url, validate.URL_LENGTH)
        self._send = send
        self._connections = Connections()

    def deliver(self, recipient: Recipient, items: list[Item]) -> None:
        attempt, app = current_attempt(), current_app
        self._require_settings(app, attempt.settings)
        if not (address := str(recipient.email or "").strip()):
            raise Unreachable("The recipient has no email address.")
        address, sender = message.bare_address(address), message.sender(app.config)
        mail, domain = self._compose(recipient, items), _domain(attempt)
        attempt.mail = message.build(
            sender=sender,
            to=address,
            id=f"{_fingerprint(self.name, attempt.stored_id, items)}@{message.literal(domain)}",
            **mail._asdict(),
        )
        if self._send is not None:
            self._send(message.parse(attempt.mail))
        elif sender and not (server := MailServer.of(app)).is_suppressed:
            self._connections.send(server, domain, sender.address, address, attempt.mail)
        else:
            attempt.caveat = "No server was given it, as MAIL_SUPPRESS_SEND or TESTING is set."

    def _compose(self, recipient: Recipient, items: list[Item]) -> Composed:
        attempt, app = current_attempt(), current_app
        base_url, words = str(attempt.settings.base_url), attempt.words
        token = unsubscribe.sign(app, unsubscribe.Link(self.name, attempt.stored_id, words.locale))
        unsubscribe_url = f"{base_url}{attempt.settings.url_prefix}{unsubscribe.PATH}/{token}"
        counts = Counter(item.type for item in items) + Counter(attempt.others)
        labels = sections.labels(counts, attempt.language)

        def showing(some: list[Item]) -> dict[str, Any]:
            return {
                "recipient": recipient,
                "every": attempt.every,
                "items": some,
                "sections": sections.by_type(some, counts, labels),
                "count": counts.total(),
                "more": counts.total() - len(some),
                "inbox_url": _link(base_url, self._inbox_url),
                "site": message.site_name(app.config, _domain(attempt)),
                "base_url": base_url,
                "unsubscribe_url": unsubscribe_url,
                "link": lambda item: _link(base_url, item.url),
                "when": lambda item: _when(item, attempt.zone, words),
                "excerpt": lambda item: shortened(item.body or "", BODY_LENGTH),
            }

        fitting, html = _html_that_fits(words, items, showing)
        if len(fitting["items"]) < len(items):
            attempt.caveat = (
                f"The mail had room for {len(fitting['items'])} items, and counted the rest."
            )
        subject = templates.render("subject.txt", words, showing(items))
        return Composed(
            subject, templates.render("digest.txt", words, fitting), html, unsubscribe_url
        )

    def _require_links(self, app: Flask, settings: Settings) -> None:
        if settings.base_url is None:
            raise ConfigurationError(
                "An email's links need NOTIFICATIONS_BASE_URL.",
                fix="Set it to the site's address, such as https://example.com.",
            )
        if not app.secret_key:
            raise ConfigurationError("The link to unsubscribe is signed.", fix="Set SECRET_KEY.")

    def _require_settings(self, app: Flask, settings: Settings) -> None:
        self._require_links(app, settings)
        sender = message.sender(app.config)
        if self._send is None:
            MailServer.of(app)
            if sender is None:
                raise ConfigurationError(
                    "An email needs a sender.",
                    fix="Set MAIL_DEFAULT_SENDER, such as 'Example <hello@example.com>'.",
                )

    def _is_suppressed(self, app: Flask) -> bool:
        return self._send is None and MailServer.of(app).is_suppressed

    def _rest(self) -> None:
        self._connections.close()


def _domain(attempt: Attempt) -> str:
    return urlsplit(str(attempt.settings.base_url)).hostname or ""


def _html_that_fits(
    words: Words, items: list[Item], showing: Callable[[list[Item]], dict[str, Any]]
) -> tuple[dict[str, Any], str]:
    """Leaves out the oldest items until it does. Returns the values that are left, too."""
    while True:
        html = templates.render("digest.html", words, values := showing(items))
        size = message.size_of(html)
        if size <= HTML_BYTES or len(items) == 1:
            return values, html
        items = items[-max(1, len(items) * HTML_BYTES // size) :]


def _fingerprint(channel: str, stored_id: str, items: list[Item]) -> str:
    """The same for a retry, so that a mailbox can drop the repeat."""
    parts = [channel, stored_id, [(item.id, item["created_at"]) for item in items]]
    return hashlib.sha256(compact(parts).encode()).hexdigest()[:32]


def _link(base_url: str, target: str | None) -> str:
    try:
        url = urljoin(f"{base_url}/", target or "")
    except ValueError:  # such as http://[
        url = base_url
    return quote(url, safe="%/:?#[]@!$&'()*+,;=")


def _when(item: Item, zone: tzinfo, words: Words) -> str:
    time = item.created_at.astimezone(zone)
    months = words.gettext("Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec").split("|")
    return words.gettext("{month} {day}, {time}").format(
        month=months[time.month - 1], day=time.day, time=f"{time:%H:%M %Z}".strip()
    )
