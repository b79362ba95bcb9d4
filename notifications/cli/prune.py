"""``flask notifications prune``."""

from __future__ import annotations

import re
import sys
from datetime import datetime, timedelta, timezone

import click
from flask.cli import with_appcontext

from ..inbox.prune import Pruner
from ..state import current_state
from ..tenants import prefix_of
from .errors import plain_errors
from .tenants import with_a_tenant
from .terminal import say


def _age_option(context: click.Context, option: click.Parameter, text: str) -> timedelta:
    match = re.fullmatch(r"([0-9]{1,5}) *(|d|days?|h|hours?|w|weeks?)", text.strip().lower())
    if match is None:
        raise click.BadParameter("must be a number of days, or an age such as 12h, 30d or 8w.")
    return timedelta(hours=int(match[1]) * {"h": 1, "w": 7 * 24}.get(match[2][:1], 24))


@click.command()
@click.option(
    "--older-than",
    "age",
    metavar="AGE",
    default="90d",
    show_default=True,
    callback=_age_option,
    help="Time since creation, in days or as 12h, 30d or 8w.",
)
@click.option("--include-unread", is_flag=True, help="Delete unread notifications too.")
@click.option("--dry-run", is_flag=True, help="Count, and delete nothing.")
@click.option(
    "--batch-size",
    type=click.IntRange(1, 100_000),
    default=1000,
    show_default=True,
    help="The most rows in one transaction.",
)
@with_appcontext
@with_a_tenant
@plain_errors()
def prune(age: timedelta, include_unread: bool, dry_run: bool, batch_size: int) -> None:
    """Delete old notifications that have been read, of every tenant unless one is named."""
    cutoff = datetime.now(timezone.utc) - age
    state = current_state()
    store, prefix = state.database.current_store(), prefix_of(state.tenants.current())
    pruner = Pruner(store, cutoff, batch_size, include_unread=include_unread, prefix=prefix)
    pruned = 0
    try:
        with click.progressbar(length=pruner.ids_to_pass, label="Scanning", file=sys.stderr) as bar:
            for batch in pruner.batches(dry_run=dry_run):
                pruned += batch.pruned
                bar.update(batch.ids_passed)
    finally:  # what an interrupted run has deleted stays deleted
        say(
            f"{'Would delete' if dry_run else 'Deleted'} {pruned:,} "
            f"{'' if include_unread else 'read '}notification{'' if pruned == 1 else 's'} "
            f"created before {cutoff:%Y-%m-%d %H:%M} UTC."
        )
