"""``flask notifications work``."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click
from flask.cli import with_appcontext

from ..features.schedule.chore import ScheduleChore
from ..runner import Runner
from ..state import current_state
from .errors import plain_errors
from .terminal import say

if TYPE_CHECKING:
    from ..features.outbox.chore import OutboxChore


@click.command()
@click.option("--once", is_flag=True, help="Deliver what is due, and exit. For cron.")
@with_appcontext
@plain_errors()
def work(once: bool) -> None:
    """Deliver scheduled notifications, and send on the channels, until stopped.

    Any number may run at once. Ctrl-C and SIGTERM let it record what it has sent.
    """
    from ..features.outbox.wiring import outbox_chore, require_ready

    state = current_state()
    chore = ScheduleChore(state.database, state.meter)
    channels = state.callbacks.channels
    outbox = outbox_chore(state) if channels else None
    # A broken set-up ends the command here. Later failures are outages, and it waits for those.
    for channel in channels.values():
        require_ready(state, channel)
    while not chore.run_once():
        pass
    if once:
        plural = "" if chore.delivered == 1 else "s"
        say(f"{chore.delivered:,} scheduled notification{plural} came due.")
        if outbox:
            _drain(outbox, list(channels))
        return
    sender = outbox and Runner(outbox, state.database.context, state.meter)
    with _sigterm_as_ctrl_c(), suppress(KeyboardInterrupt):
        if sender:
            sender.start()
        say(f"Running {', '.join(['the schedule', *channels])}. Press Ctrl-C to stop.", aside=True)
        Runner(chore, state.database.context, state.meter).run()
    if sender:
        sender.stop()


def _drain(outbox: OutboxChore, channels: list[str]) -> None:
    try:
        with _sigterm_as_ctrl_c():
            while not outbox.run_once():
                pass
    finally:
        outbox.finish()
    for name in channels:
        say(f"{name}: {outbox.sent[name]:,} sent, {outbox.failed[name]:,} to be tried again.")
        if count := outbox.undeliverable[name]:
            say(
                f"{name}: {count:,} refused or unreachable. 'flask notifications explain' says why."
            )


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
