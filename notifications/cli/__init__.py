"""The ``flask notifications`` commands."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime, timedelta, timezone
from typing import Any

import click
from flask import Flask
from flask.cli import with_appcontext

from ..doctor import Level, Site, examine
from ..inbox.prune import Pruner
from ..inbox.read import head
from ..item import compact
from ..state import current_state
from ..stream import frames
from ..tenants import prefix_of
from . import send
from .channels import test, vapid
from .errors import plain_errors
from .explain import explain
from .preview import preview
from .tenants import stored_id, with_a_tenant
from .terminal import printable, say
from .upgrade import upgrade
from .watch import watch
from .work import work


def install(app: Flask, notify: Callable[..., None]) -> None:
    commands = [send.command(notify), send.announce, tail, work, test, explain, preview]
    commands += [vapid, prune, upgrade, doctor]
    help = "Send, watch and prune notifications, and check or upgrade their set-up."
    # The application may have, or later add, a command of its own with the short name.
    taken = "notifications" in app.cli.commands
    app.cli.add_command(click.Group("sse-notifications", commands, help=help, hidden=not taken))
    if not taken:
        app.cli.add_command(click.Group("notifications", commands, help=help))


def _cursor_option(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    cursor = 0 if text == "0" else frames.parse_cursor(text and text.removeprefix("#"))
    if text is not None and cursor is None:
        raise click.BadParameter("must be a notification's id, or 'start'.")
    return cursor


@click.command()
@click.argument("user")
@click.option(
    "--after",
    metavar="ID",
    callback=_cursor_option,
    help="First show what came after this id. 'start' shows everything.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each item as a line of JSON.")
@with_appcontext
@with_a_tenant
@plain_errors()
def tail(user: str, after: int | None, as_json: bool) -> None:
    """Show USER's notifications as they arrive, until Ctrl-C."""
    state, user_id = current_state(), stored_id(user)
    # A stream would retry a broken set-up for ever.
    with state.database.reading() as reader:
        head(reader, user_id)
    greeted = False
    with suppress(KeyboardInterrupt), closing(watch(state, user_id, after)) as events:
        for name, data in events:
            if name == "notification":
                say(compact(data) if as_json else _describe(data))
            elif name in ("silent-sync", "resync"):
                say(f"{name} {compact(data)}", aside=True)
            elif name == "connect" and not greeted:
                say(f"Watching user {user}, who has {data['unread']} unread.", aside=True)
                greeted = True


def _describe(item: dict[str, Any]) -> str:
    rest = (
        item["title"].strip(),
        item["body"],
        item["url"],
        item["data"] and compact(item["data"]),
    )
    text = " | ".join(filter(None, rest)) or "(no text)"
    return f"{item['created_at']} #{item['id']} [{item['type']}] {text}"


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
