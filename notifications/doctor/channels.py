"""Checks on the channels, and on what waits to go out on them. They send nothing."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import urlsplit

from flask import current_app
from werkzeug.exceptions import HTTPException

from ..declared import INBOX
from ..errors import ConfigurationError
from ..features.devices import stored as devices
from ..state import State
from .database import OVERDUE_SECONDS
from .findings import Finding, fail, from_error, ok, warn
from .visit import run_hooks

RUN_OF_REFUSALS = 5  # users
_PRIVATE_ENDINGS = {"localhost", "localdomain", "local", "internal", "invalid", "test"}


def settings(state: State) -> Iterator[Finding]:
    from ..channels import EmailDigest
    from ..features.outbox.wiring import require_ready

    added, listed = state.callbacks.channels, state.callbacks.types.channels
    for name in listed:
        if name != INBOX and name not in added:
            yield warn(
                f"A type lists {name!r}, but this process has no such channel, so its items wait.",
                "Add it with notifier.add_channel(), or take it out of the type's channels.",
            )
    for name, channel in added.items():
        try:
            require_ready(state, channel)
        except ConfigurationError as error:
            yield from_error(error)
            continue
        if name not in listed:
            yield warn(
                f"No type lists {name!r}, so nothing is sent on it.",
                f"Declare one with notifier.add_type(..., channels=[{name!r}]).",
            )
        elif channel._is_suppressed(current_app):
            yield warn(
                f"MAIL_SUPPRESS_SEND or TESTING is set, so what is due on {name!r} is dropped.",
                "Set MAIL_SUPPRESS_SEND to false where mail should go out.",
            )
        elif isinstance(channel, EmailDigest) and (status := _stops_unsubscribing(state)):
            yield warn(
                f"A before_request function answers the link to unsubscribe with {status}.",
                "Have it skip requests whose request.endpoint is 'sse_notifications.unsubscribe'.",
            )
        elif channel is state.callbacks.push and _is_local(str(state.settings.vapid_contact)):
            yield fail(
                "NOTIFICATIONS_VAPID_CONTACT is no public address, so Apple refuses every push.",
                "Set it to a real address of yours, such as mailto:admin@example.com.",
            )
        else:
            yield ok(f"{name} is set up. Try it with 'flask notifications test {name} USER'.")


def _is_local(contact: str) -> bool:
    host = urlsplit(contact).hostname or contact.rpartition("@")[2].lower()
    *domain, ending = host.rstrip(".").split(".")
    return not domain or ending.isdigit() or ending in _PRIVATE_ENDINGS


def _stops_unsubscribing(state: State) -> int | None:
    """A mail provider posts with no cookie."""
    path = f"{state.settings.url_prefix}/email/unsubscribe/token"
    with current_app.test_request_context(path, state.settings.base_url, method="POST"):
        try:
            reply = run_hooks()
        except HTTPException as error:
            reply = error.get_response()
        return None if reply is None else current_app.make_response(reply).status_code


def outbox(state: State) -> Iterator[Finding]:
    from ..features.outbox import backlog

    all_delays = [backlog.Delays.of(channel) for channel in state.callbacks.channels.values()]
    if not all_delays:
        return
    with state.database.home.store().borrow() as reader:
        waits = backlog.outlook(reader, all_delays).waits
        refusals = {each: backlog.refusals_in_a_row(reader, each.channel) for each in all_delays}
        healths = {delays: backlog.health(reader, delays.channel) for delays in all_delays}
        failing_devices, why = devices.failing(reader) if state.callbacks.push else (0, None)
    if failing_devices:
        yield warn(
            f"{failing_devices:,} device(s) did not take their last push. {why}",
            "Run 'flask notifications test push USER', which reports each device.",
        )
    runner = "a web worker" if state.background else "'flask notifications work'"
    for delays, health in healths.items():
        name, overdue = delays.channel, -waits.get(delays, 0)
        refused, answer = refusals[delays]
        if refused >= RUN_OF_REFUSALS:
            yield warn(
                f"{name}: the latest deliveries, to {refused:,} users, were all refused. {answer}",
                f"The fault may be yours. Run 'flask notifications test {name} USER'.",
            )
        waiting = f"{name}: {health.waiting:,} waiting"
        if health.failing:
            yield warn(
                f"{waiting}, and it has failed for {health.failing:,}. {health.failure or ''}",
                f"Run 'flask notifications test {name} USER'. Each is retried for a day.",
            )
        if overdue > OVERDUE_SECONDS:
            late = f"{waiting}, and the oldest is {timedelta(seconds=round(overdue))} overdue."
            if health.is_being_sent:
                yield warn(f"{late} It is being sent.", "If this lasts, add more runners.")
            else:
                yield warn(
                    f"{late} No runner is at work.",
                    f"See that {runner} is running, and read its log.",
                )
        elif not health.failing:
            yield ok(f"{waiting}, and nothing is overdue.")
