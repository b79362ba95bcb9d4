"""``flask notifications work``."""

from __future__ import annotations

from contextlib import suppress

import click
from flask.cli import with_appcontext

from ..background.runner import Runner
from ..background.schedule import ScheduleChore
from ..state import current_state
from .errors import plain_errors
from .terminal import say


@click.command()
@click.option("--once", is_flag=True, help="Deliver what is due, and exit. For cron.")
@with_appcontext
@plain_errors()
def work(once: bool) -> None:
    """Deliver scheduled notifications as they come due, until stopped.

    Any number may run at once, and any may be killed.
    """
    state = current_state()
    chore = ScheduleChore(state.store, state.callbacks.types, state.meter)
    # A broken set-up ends the command here. Later failures are outages, and it waits for those.
    while not chore.run_once():
        pass
    if once:
        plural = "" if chore.delivered == 1 else "s"
        say(f"{chore.delivered:,} scheduled notification{plural} came due.")
        return
    say("Running the schedule. Press Ctrl-C to stop.", aside=True)
    with suppress(KeyboardInterrupt):
        Runner(chore, state.storage.context, state.meter).run()
