"""``flask notifications explain``, for someone who has a user's id and a complaint."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import click
from flask import current_app
from flask.cli import with_appcontext

from .. import zones
from ..errors import ConfigurationError
from ..features.devices import stored as devices
from ..features.mutes import listing
from ..features.outbox import backlog, deliveries, outcomes, recipients
from ..features.outbox.backlog import Delays
from ..features.outbox.reasons import reason
from ..features.preferences import switches
from ..inbox import read
from ..inbox.selection import Selection
from ..state import State, current_state
from ..tenants import has_own_tables
from . import sentences
from .errors import plain_errors
from .tenants import stored_id, with_a_tenant
from .terminal import say

if TYPE_CHECKING:
    from ..channels.base import Channel

MUTES_SHOWN = 10
# A runner looks every five seconds.
NO_RUNNER_SECONDS = 15
_WHAT_BECAME = {
    outcomes.WAITING: "has not gone out by {} yet.",
    outcomes.SENT: "was sent by {}.",
    outcomes.READ_FIRST: "needed no {}, as they saw it first.",
    outcomes.REMOVED: "needed no {}, as it was removed or replaced first.",
    outcomes.TURNED_OFF: "was not sent by {}, as they had that turned off.",
    outcomes.MUTED: "was not sent by {}, as they muted its subject.",
    outcomes.UNREACHABLE: "could not be sent by {}.",
    outcomes.REFUSED: "was refused when sent by {}, and is not tried again.",
    outcomes.GAVE_UP: "failed by {} for a whole day, and was given up.",
}


@click.command()
@click.argument("user")
@click.option(
    "--limit",
    type=click.IntRange(1, deliveries.MOST),
    default=20,
    show_default=True,
    help="How many deliveries to list.",
)
@with_appcontext
@with_a_tenant
@plain_errors()
def explain(user: str, limit: int) -> None:
    """Say why the user whose id is USER did, or did not, get an email or a push."""
    state, user_id = current_state(), stored_id(user)
    channels = {} if has_own_tables(state.tenants.current()) else state.callbacks.channels
    _section(f"User {user}", _inbox(state, user_id))
    for name, channel in channels.items():
        _section(f"The channel {name}", _channel(state, user_id, channel))
    if channels:
        _section("Deliveries, newest first", _deliveries(state, user_id, limit))
    else:
        say("There is no channel here, so nothing goes out by email or push.")


def _section(heading: str, lines: Iterator[str]) -> None:
    say(heading)
    for line in lines:
        say(f"  {line}")
    say("")


def _inbox(state: State, user_id: str) -> Iterator[str]:
    page = read.page(
        state.database, state.language(), user_id, limit=1, before=None, unread_only=False
    )
    if page.items:
        newest = f"{page.items[0].created_at:%Y-%m-%d %H:%M} UTC"
        yield f"They have {page.unread:,} unread. The newest item in their inbox is from {newest}."
    else:
        yield "Their inbox is empty. If that is a surprise, check that this is their id."
    yield from sentences.inbox_switches(state, user_id)
    found = listing.page(state, user_id, "mutes", None, None)
    if muted := [mute["subject"] for mute in found["muted"]]:
        more = ", and more" if len(muted) > MUTES_SHOWN else ""
        yield (
            f"They have muted {', '.join(muted[:MUTES_SHOWN])}{more}. Nothing about those is "
            "stored or sent, and none of it is in the log, unless they watch something below them "
            "or its type is required."
        )
    else:
        yield "They have muted nothing."


def _channel(state: State, user_id: str, channel: Channel) -> Iterator[str]:
    name = channel.name
    yield from _set_up(state, channel)
    yield from sentences.channel_switches(state, user_id, name) or ["Their switches for it are on."]
    can_be_reached = yield from _reach(state, user_id, channel)
    is_on = switches.is_main_switch_on(state.database, user_id, name)
    yield from sentences.timing(state, user_id, name, only_if_set=not (is_on and can_be_reached))
    with state.database.reading() as reader:
        overdue = -backlog.outlook(reader, [Delays.of(channel)]).waits.get(Delays.of(channel), 0)
        health = backlog.health(reader, name)
        refused, answer = backlog.refusals_in_a_row(reader, name)
    if overdue > NO_RUNNER_SECONDS:
        late = f"Deliveries have waited up to {math.ceil(overdue / 60):,} minute(s) for a runner"
        if health.is_being_sent:
            yield f"{late}, which is working through a backlog."
        else:
            runner = "a web worker" if state.background else "'flask notifications work'"
            yield f"{late}, and no runner is at work, for anyone. See that {runner} is running."
    if health.failing:
        yield (
            f"It is failing for {health.failing:,} of the {health.waiting:,} user(s) who wait, and "
            f"each is retried for a day. The latest answer: {health.failure}"
        )
    if refused > 1:
        yield f"The latest deliveries, to {refused:,} users, were all refused: {answer}"


def _set_up(state: State, channel: Channel) -> Iterator[str]:
    from ..features.outbox.wiring import require_ready  # which a site with no channel never loads

    try:
        require_ready(state, channel)
    except ConfigurationError as error:
        yield f"It can send to nobody. {error}"
    else:
        if channel._is_suppressed(current_app):
            yield "It sends to nobody, as MAIL_SUPPRESS_SEND or TESTING is set."


def _reach(state: State, user_id: str, channel: Channel) -> Generator[str, None, bool]:
    """Say where the channel finds the user, and return whether it does."""
    from ..channels import EmailDigest

    try:
        recipient = recipients.load(state, user_id)
    except Exception as error:
        state.database.host.session.rollback()
        yield f"The recipient loader fails for them, so nothing can be sent: {reason(error)}"
        return False
    if recipient is None:
        yield "The recipient loader returns None for them, so nothing is sent."
        return False
    if recipient.timezone and not zones.find(recipient.timezone):
        yield f"Their Recipient's zone, {recipient.timezone!r}, is not known, and counts as UTC."
    if isinstance(channel, EmailDigest):
        address = str(recipient.email or "").strip()
        yield f"Their address is {address}." if address else "They have no email address."
        return bool(address)
    if channel._needs_device:
        return (yield from _devices(state, user_id))
    return True


def _devices(state: State, user_id: str) -> Generator[str, None, bool]:
    with state.database.reading() as reader:
        found = devices.of_user(reader, user_id)
    if not found:
        yield "They have allowed it in no browser, so nothing is sent."
    for device in found:
        status = "is paused until they sign in there" if device.is_paused else "is on"
        failure = ", but its last push failed" if device.has_failed else ""
        seen = f"It was last seen on {device.seen_at:%Y-%m-%d}."
        yield f"Device {device.id[:8]} {status}{failure}. {seen}"
    return not all(device.is_paused for device in found)


def _deliveries(state: State, user_id: str, limit: int) -> Iterator[str]:
    found = deliveries.of_user(state, user_id, limit)
    if not found:
        yield "There are none in the last 30 days."
    with state.database.reading() as reader:
        chosen = Selection(user_id, ids=[each.item_id for each in found])
        kinds = chosen, replace(chosen, archived=True)
        rows = [row for kind in kinds for row in read.newest_rows(reader, kind, limit)]
    titles = {item.id: f'"{item.title:.60}"' for item in map(state.language().item, rows)}
    for each in found:
        what = titles.get(each.item_id, f"An earlier or deleted item, {each.item_id},")
        became = _WHAT_BECAME[each.outcome].format(each.channel)
        yield f"{each.at:%Y-%m-%d %H:%M} UTC  {what} {became} {each.detail or ''}".rstrip()
