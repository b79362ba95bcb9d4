"""``flask notifications work``."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import click
from flask.cli import with_appcontext

from ..background.runner import Runner
from ..background.schedule import ScheduleChore
from ..state import current_state
from .errors import plain_errors
from .terminal import say

if TYPE_CHECKING:
    from ..background.outbox import OutboxChore


@click.command()
@click.option("--once", is_flag=True, help="Deliver what is due, and exit. For cron.")
@with_appcontext
@plain_errors()
def work(once: bool) -> None:
    """Deliver scheduled notifications, and send on the channels, until stopped.

    Any number may run at once, and any may be killed.
    """
    state = current_state()
    chore = ScheduleChore(state.store, state.meter)
    channels = state.callbacks.channels
    outbox = state.outbox_chore() if channels else None
    # A broken set-up ends the command here. Later failures are outages, and it waits for those.
    for channel in channels.values():
        state.require_ready(channel)
    while not chore.run_once():
        pass
    if once:
        plural = "" if chore.delivered == 1 else "s"
        say(f"{chore.delivered:,} scheduled notification{plural} came due.")
        if outbox:
            _drain(outbox, list(channels))
        return
    if outbox:
        Runner(outbox, state.storage.context, state.meter).start()
    say(f"Running {', '.join(['the schedule', *channels])}. Press Ctrl-C to stop.", aside=True)
    with suppress(KeyboardInterrupt):
        Runner(chore, state.storage.context, state.meter).run()


def _drain(outbox: OutboxChore, channels: list[str]) -> None:
    while not outbox.run_once():
        pass
    for name in channels:
        say(f"{name}: {outbox.sent[name]:,} sent, {outbox.failed[name]:,} to be tried again.")
