"""``flask notifications doctor``."""

from __future__ import annotations

import sys

import click
from flask.cli import with_appcontext

from ..doctor import Level, Site, examine
from ..state import current_state
from .terminal import printable, say

_COLOURS = {Level.OK: "green", Level.SKIP: None, Level.WARN: "yellow", Level.FAIL: "red"}


@click.command()
@click.argument("url", required=False)
@click.option("--url", "url_option", hidden=True)
@click.option(
    "--header",
    "-H",
    "headers",
    metavar="'NAME: VALUE'",
    multiple=True,
    help="Send this to URL, to pass a login that guards the whole site.",
)
@with_appcontext
def doctor(url: str | None, url_option: str | None, headers: tuple[str, ...]) -> None:
    """Check the installation, and the running site at URL if one is given.

    The exit status is 1 if a check fails. Warnings leave it 0.
    """
    state, url = current_state(), url_option if url is None else url
    try:
        site = None if url is None else Site.parse(url, state.settings.url_prefix, headers)
    except ValueError as error:
        raise click.UsageError(printable(str(error))) from None
    levels = []
    for check, finding in examine(state, site):
        levels.append(finding.level)
        label = click.style(f"{finding.level.value:<5}", fg=_COLOURS[finding.level])
        click.echo(f"{label} {check:<12} {printable(finding.text)}")
        if finding.fix:
            say(f"{'':<18} Fix: {finding.fix}")
    say(f"{levels.count(Level.FAIL)} failed, {levels.count(Level.WARN)} to look at.")
    if Level.FAIL in levels:
        sys.exit(1)
