"""Helpers for an application's own tests.

They read through ``db.session`` and start no thread, so they work on in-memory SQLite and inside
a transaction that the test rolls back.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from email.message import EmailMessage
from typing import Any

from flask import Flask, current_app, has_app_context
from flask.testing import FlaskClient
from sqlalchemy.engine import Connection
from werkzeug.datastructures import Headers

from . import validate
from .channels.attempt import Attempt
from .channels.base import Channel
from .channels.email import message
from .db import ids
from .db.access import SessionAccess
from .db.changes import Lock
from .db.pending import Applied
from .errors import NotificationsError
from .features.announcements import announcing
from .features.outbox import backlog
from .features.outbox.backlog import Delays
from .features.outbox.courier import Courier
from .features.outbox.leases import Claim
from .features.outbox.results import Record
from .features.outbox.sweep import next_to_clear
from .features.outbox.wiring import require_ready
from .features.schedule.due import find_due
from .host import sessions
from .inbox.read import with_users
from .inbox.selection import Selection
from .inbox.shared import EVERYONE
from .item import Item, Row, SharedRow
from .recipient import Recipient
from .rendering import Language
from .state import NAME, State, current_state
from .stream import frames
from .stream.routes import OPENING_ONLY
from .stream.signals import Sync
from .tenants import Tenant, chosen, fixed

__all__ = [
    "Captured",
    "Delivery",
    "Event",
    "SentItem",
    "SentSync",
    "capture",
    "read_stream",
    "run_due",
]


class SentItem(Item):
    """An item, and whom it went to. The user's id and the tenant's key are text."""

    user_id: str
    tenant: str | None


@dataclass(frozen=True)
class SentSync:
    user_id: str
    type: str
    data: dict[str, Any]
    tenant: str | None = None


@dataclass(frozen=True)
class Delivery:
    """One ``deliver`` that succeeded. ``message`` is that of an ``EmailDigest``."""

    channel: str
    recipient: Recipient
    items: list[Item]
    message: EmailMessage | None
    tenant: str | None = None

    @property
    def user_id(self) -> str:
        return self.recipient.user_id


@dataclass
class Captured:
    """What was committed, oldest first."""

    notifications: list[SentItem] = field(default_factory=list)
    syncs: list[SentSync] = field(default_factory=list)
    removed: list[SentItem] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    announcements: list[SentItem] = field(default_factory=list)  # their user_id is empty


@dataclass(frozen=True)
class Event:
    name: str
    data: dict[str, Any]
    id: str | None


@contextmanager
def capture(app: Flask | None = None) -> Iterator[Captured]:
    """Collect what ``app``, or the current application, commits inside the block.

    A call that is rolled back, never committed, or skipped for its ``key`` is not collected.
    """
    with _context(app):
        state = current_state()
        database, language = state.database, Language.default(state.renderer)
        with fixed(None), database.reading() as reader:
            # By the tenant whose own tables they are, or None for the shared ones.
            last_ids: dict[Tenant | None, int | None] = {None: ids.highest(reader)}
    captured = Captured()

    def split(stored_id: str, part: Applied) -> tuple[Tenant | None, str]:
        own = part.store.tenant
        return (own, stored_id) if own else state.tenants.split(stored_id)

    def sent(stored_id: str, row: Row, part: Applied) -> SentItem:
        tenant, user_id = split(stored_id, part)
        with chosen(tenant):
            rendered = language.item(row)
        item = SentItem(rendered)
        vars(item).update(vars(rendered), user_id=user_id, tenant=_key_of(tenant))
        return item

    def collect(connection: Connection, part: Applied) -> None:
        own = part.store.tenant
        above = last_ids.setdefault(own, part.newest_id) or 0
        reader = part.store.reader(connection)
        for user_id, row in with_users(reader, Selection(None), above):
            if user_id == EVERYONE:
                prefix = announcing.prefixes(reader)[row.id]
                captured.announcements.append(sent(prefix, SharedRow(*row), part))
            else:
                captured.notifications.append(sent(user_id, row, part))
            last_ids[own] = row.id
        captured.removed += [sent(user_id, row, part) for user_id, row in part.removed]
        for change in part.changes:
            if isinstance(change, Sync):
                tenant, user_id = split(change.user_id, part)
                data = json.loads(change.data)
                captured.syncs.append(SentSync(user_id, change.type, data, _key_of(tenant)))

    def note(channel: Channel, recipient: Recipient, items: list[Item], attempt: Attempt) -> None:
        mail = None if attempt.mail is None else message.parse(attempt.mail)
        tenant = _key_of(state.tenants.current())
        captured.deliveries.append(Delivery(channel.name, recipient, items, mail, tenant))

    database.observers.append(collect)
    state.delivery_observers.append(note)
    try:
        yield captured
    finally:
        database.observers.remove(collect)
        state.delivery_observers.remove(note)


def _key_of(tenant: Tenant | None) -> str | None:
    return None if tenant is None else str(tenant.key)


def run_due(app: Flask | None = None, at: datetime | None = None) -> None:
    """Deliver what is scheduled or snoozed, and send what is due, through ``db.session``.

    It heeds each user's timing, and commits. A channel's exception is not raised: it is logged,
    and retried at a later time.

    :param app: by default, the current application.
    :param at: an aware datetime to take for now.
    """
    moment = None if at is None else validate.moment("at", at)
    with _context(app):
        state = current_state()
        _run_schedule(state, moment)
        for channel in state.callbacks.channels.values():
            _run_channel(state, channel, moment)
        if state.callbacks.channels:
            _sweep(state, moment)


def _run_schedule(state: State, moment: datetime | None) -> None:
    database, session = state.database, state.database.host.session
    while True:
        sessions.begin(session)
        session.commit()  # the last batch, or at first what the test has scheduled
        with database.reading() as reader:
            changes = find_due(reader, moment)
        if not changes:
            return
        sessions.begin(session)
        for change in changes:
            database.add(change)


def _run_channel(state: State, channel: Channel, moment: datetime | None) -> None:
    access, delays = SessionAccess(state.database), Delays.of(channel)
    courier = Courier(state, access, nullcontext)
    access.commit(Lock())  # any commit shares the types
    while True:
        with access.reading() as reader:
            user_ids = backlog.due_users(reader, delays, reader.clock(moment), urgent=False)
        if not user_ids:
            return channel._rest()
        require_ready(state, channel)
        access.commit(claim := Claim(delays, moment, user_ids))
        if results := [courier.attempt(channel, lease) for lease in claim.won]:
            access.commit(Record(delays, moment, results))


def _sweep(state: State, moment: datetime | None) -> None:
    access = SessionAccess(state.database)
    while True:
        with access.reading() as reader:
            change = next_to_clear(reader, moment)
        if change is None:
            return
        access.commit(change)


def _context(app: Flask | None) -> AbstractContextManager[object]:
    # A second context would end with db.session.remove(), under the test that has one open.
    if app is None or (has_app_context() and current_app == app):
        return nullcontext()
    return app.app_context()


def read_stream(
    client: FlaskClient, last_event_id: int | str | None = "start", **options: Any
) -> list[Event]:
    """Connect as the client's signed-in user, and return the events that open the stream.

    By default those include the whole inbox. Pass an event's id for what came after it, or None
    for a first connection. ``options``, such as ``headers``, go to ``client.get``.
    """
    headers = Headers(options.pop("headers", None))
    if last_event_id is not None:
        headers["Last-Event-ID"] = str(last_event_id)
    prefix = client.application.extensions[NAME].settings.url_prefix
    environ = {**options.pop("environ_overrides", {}), OPENING_ONLY: True}
    reply = client.get(f"{prefix}/subscribe", headers=headers, environ_overrides=environ, **options)
    if reply.mimetype != "text/event-stream":
        raise NotificationsError(f"The stream answered {reply.status}: {reply.text[:200]}")
    events = [
        Event(fields["event"], json.loads(fields["data"]), fields.get("id"))
        for fields in frames.parse(reply.data)
        if "event" in fields
    ]
    if not events:
        raise NotificationsError("The stream could not read the database. The log has the cause.")
    return events
