"""``flask notifications test`` and ``flask notifications vapid``."""

from __future__ import annotations

from datetime import datetime, timezone

import click
from flask import current_app
from flask.cli import with_appcontext

from ..db.access import PoolAccess
from ..errors import ConfigurationError, NotificationsError
from ..features.timing import stored
from ..item import CONTENT_COLUMNS, row_of
from ..state import current_state
from ..tenants import has_own_tables
from . import sentences
from .errors import plain_errors
from .tenants import stored_id, with_a_tenant
from .terminal import printable, say

_TEST = {
    **dict.fromkeys(CONTENT_COLUMNS),
    "type": "sse-notifications-test",
    "title": "A test notification",
    "body": "If you can read this, the channel works.",
    "data": "{}",
}


@click.command()
@click.argument("channel")
@click.argument("user")
@with_appcontext
@with_a_tenant
@plain_errors()
def test(channel: str, user: str) -> None:
    """Send a test message on CHANNEL to the user whose id is USER, now.

    It stores nothing. It heeds none of their settings, but says which would stop a real one.
    """
    from ..features.outbox.courier import NO_RECIPIENT, Courier
    from ..features.outbox.reasons import reason
    from ..features.outbox.wiring import require_ready

    state, user_id = current_state(), stored_id(user)
    if (chosen := state.callbacks.channels.get(channel)) is None:
        added = ", ".join(state.callbacks.channels) or "none. Call notifier.add_channel()"
        raise click.UsageError(printable(f"There is no channel {channel!r}. There are: {added}."))
    require_ready(state, chosen)
    if has_own_tables(state.tenants.current()):
        raise click.UsageError("A tenant with tables of its own has no channels.")
    if chosen._is_suppressed(current_app):
        raise click.ClickException("Not sent, as MAIL_SUPPRESS_SEND or TESTING is set.")
    courier = Courier(state, PoolAccess(state.database), state.database.context)
    with state.database.reading() as reader:
        times = stored.of_user(reader, channel, user_id)
    attempt = None
    try:
        recipient = courier.load_recipient(chosen, user_id)
        if recipient is None:
            raise NotificationsError(NO_RECIPIENT)
        attempt = courier.new_attempt(user_id, recipient, datetime.now(timezone.utc), times)
        courier.hand_over(chosen, recipient, [attempt.language.item(row_of(_TEST, None))], attempt)
    except Exception as error:
        if not (attempt and attempt.faults):
            raise click.ClickException(printable(f"Not sent. {reason(error)}")) from None
    finally:
        chosen._rest()
        for line in attempt.report if attempt else ():
            say(line)
    if attempt.faults:
        raise click.ClickException(f"Not sent to {len(attempt.faults)} of their devices.")
    obstacles = sentences.obstacles(state, user_id, channel)
    say(f"Sent to user {user} by {channel}{', but only as it is a test' if obstacles else ''}.")
    for sentence in [*obstacles, *sentences.timing(state, user_id, channel, only_if_set=True)]:
        say(sentence)


@click.command()
def vapid() -> None:
    """Print a new key for NOTIFICATIONS_VAPID_KEY, which signs pushes."""
    from ..channels.push import keys

    try:
        keys.require_extra()
    except ConfigurationError as error:
        raise click.ClickException(str(error)) from None
    say(keys.new_key())
    say("Set NOTIFICATIONS_VAPID_KEY to this, in every process. Keep it secret.", aside=True)
