"""``flask notifications upgrade``."""

from __future__ import annotations

import click
from flask.cli import with_appcontext

from ..db import upgrade as upgrading
from ..state import current_state
from .errors import plain_errors
from .tenants import with_a_tenant
from .terminal import say


@click.command()
@click.option("--sql", "only_print", is_flag=True, help="Print the statements, and run none.")
@with_appcontext
@with_a_tenant
@plain_errors()
def upgrade(only_print: bool) -> None:
    """Bring the tables to this release's format.

    It can be run again after an interruption.
    """
    database, count = current_state().database, 0
    for statement in upgrading.steps_left(database) if only_print else upgrading.upgrade(database):
        say(f"{statement};")
        count += 1
    if not count:
        say("The database is up to date.", aside=only_print)
    elif not only_print:
        say("The database is upgraded.")
