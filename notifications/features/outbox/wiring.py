"""Puts a runner's parts together, for a site, a command or a test."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from flask import current_app

from ...channels.base import Channel
from ...db.access import PoolAccess
from ...errors import ConfigurationError, log
from ...state import State
from .chore import OutboxChore
from .courier import Courier, require_loader


def outbox_chore(state: State) -> OutboxChore:
    state.database.declarations.is_the_site = True
    access = PoolAccess(state.database)
    courier = Courier(state, access, partial(_context_of_an_attempt, state))
    return OutboxChore(state.callbacks.channels, access, courier, state.meter)


def outbox_chore_for_a_site(state: State) -> OutboxChore:
    for channel in state.callbacks.channels.values():
        try:
            require_ready(state, channel)
        except ConfigurationError as error:  # which is no reason to take the site down
            log.error("The channel %r can send nothing. %s", channel.name, error)
    return outbox_chore(state)


def require_ready(state: State, channel: Channel) -> None:
    """Raise ``ConfigurationError`` for what would fail every delivery."""
    channel._require_settings(current_app, state.settings)
    require_loader(channel, state.callbacks.recipient_loader)


@contextmanager
def _context_of_an_attempt(state: State) -> Iterator[None]:
    with state.database.context():
        try:
            yield
        finally:
            state.database.host.end_threads_session()
